"""Accuracy against radius, and the natural-robust frontier."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from study import ROOT

from advsimple.reporting.results import Result
from advsimple.studies.robust_kernels import figures
from advsimple.studies.robust_kernels.figures import plot_accuracy_radius, plot_frontier
from advsimple.studies.robust_kernels.study import ComparisonView, RecordsView


def result(dataset, model, group, distances):
    """Four images at radius 1. Distance 0 is an error, and half of each distance is proven."""
    distance = np.array(distances)
    run = pd.DataFrame({"distance": distance, "label": [1, 1, 1, -1], "correct": distance > 0})
    run = run.assign(robust=distance > 1, pgd_robust=distance > 1, score=[1, -1, 1, -1])
    run = run.assign(attacked=True, searched=True, stalled=False, unfinished=False)
    if group != "network":
        run["certified"] = distance / 2
    return Result(dataset, dataset.title(), model, model.title(), group, [run], 1, {})


RESULTS = [
    result("first", "robust", "beyond", [0, 0.4, 1.2, 2.4]),
    result("first", "accurate", "natural", [0.1, 0.1, 0.1, 1.2]),
    result("first", "poor", "natural", [0, 0, 0.1, 0.1]),
    result("first", "net", "network", [2, 2, 2, 2]),
    result("second", "robust", "beyond", [0, 0, 0, 4]),
]


def view(**keys):
    return ComparisonView(preset="quick", rows={}, **keys)


def series(panel):
    return {line.get_label(): line.get_xydata() for line in panel.lines if len(line.get_xydata())}


def names(panel):
    """Return the place of each model's marker."""
    labels = {each.label for each in RESULTS} | {"Mine"}
    return {name: tuple(points[0]) for name, points in series(panel).items() if name in labels}


def test_accuracy_falls_with_the_radius_between_its_two_bounds():
    attacked, certified, second, _ = plot_accuracy_radius(RESULTS, view()).axes
    assert attacked.get_title() == "First: under attack, 4 images"
    assert second.get_title() == "Second: under attack, 4 images"
    assert set(names(attacked)) == {"Robust", "Accurate", "Net"}
    upper, lower = (next(iter(series(panel).values())) for panel in (attacked, certified))
    radii = [0.1, 0.3, 0.5, 1, 1.4]
    assert np.interp(radii, *upper.T) == pytest.approx([75, 75, 50, 50, 25])
    assert np.interp(radii, *lower.T) == pytest.approx([75, 50, 50, 25, 0])
    assert series(attacked)["Best constant"][0, 1] == 75


def test_a_small_sample_of_distances_changes_neither_the_certified_curve_nor_the_markers():
    sampled = result("first", "robust", "beyond", [9, 0, 0, 4])
    sampled.runs[0]["searched"] = [True, False, False, False]
    attacked, certified = plot_accuracy_radius([sampled], view()).axes
    assert [next(iter(series(panel).values()))[0, 1] for panel in (attacked, certified)] == [
        100,
        50,
    ]
    assert names(attacked) == names(certified) == {"Robust": (1, 50)}


def test_the_frontier_names_the_best_of_each_kind_and_joins_the_undominated_kernels():
    (panel,) = plot_frontier(RESULTS, view()).axes
    assert panel.get_title() == "First\nL2 radius 1, 4 images"
    assert names(panel) == {"Robust": (75, 50), "Accurate": (100, 25), "Net": (100, 100)}
    assert series(panel)["Other models"].tolist() == [[50, 0]]
    assert series(panel)["Best without networks"].tolist() == [
        [100, 0],
        [100, 25],
        [75, 50],
        [0, 50],
    ]


def test_models_are_compared_on_the_images_that_all_of_them_have():
    fewer = result("first", "fewer", "natural", [0, 0, 0, 0])
    fewer.runs[0].loc[3, "attacked"] = False
    (panel,) = plot_frontier([*RESULTS, fewer], view()).axes
    assert panel.get_title().endswith("3 images")
    assert series(panel)["Best constant"][0, 1] == 100
    assert names(panel)["Robust"] == pytest.approx((200 / 3, 100 / 3))


def test_a_stand_in_has_the_thesiss_network_beside_it():
    results = [replace(each, printed=(96, 85)) if each.model == "net" else each for each in RESULTS]
    for plot, points in ((plot_frontier, [[96, 85]]), (plot_accuracy_radius, [[0, 96], [1, 85]])):
        assert points in [each.tolist() for each in series(plot(results, view()).axes[0]).values()]


def test_the_lead_figure_ranks_the_best_of_each_kind_with_the_published_figures(monkeypatch):
    results = [replace(each, runs=[each.runs[0].assign(searched=False)]) for each in RESULTS]
    results[-1] = replace(results[-1], eps=1.58)
    monkeypatch.setattr(figures, "read_results", lambda *_, **__: results)
    shown = RecordsView(preset="quick", rows={}, ten_class_mnist=["second"])
    plot = figures.figure_certified(shown, {}, ROOT / "config/published_mnist.csv")
    first, second = (
        [
            (name.get_text(), bar.get_width())
            for name, bar in zip(p.get_yticklabels(), p.patches, strict=True)
        ]
        for p in plot.figure.axes
    )
    assert first == [("Best constant", 75), ("Robust", 25), ("Accurate", 0)]
    assert [value for _, value in second] == [79.8, 75, 73, 62.8, 25]


@pytest.mark.parametrize("plot", [plot_accuracy_radius, plot_frontier])
def test_the_users_own_models_are_named_however_poor_or_else_those_chosen(plot):
    assert {"Poor", "Net"} < set(names(plot(RESULTS, view(own=["poor"])).axes[0]))
    figure = plot(RESULTS, view(own=["poor"], chosen=["accurate", "net"]))
    assert set(names(figure.axes[0])) == {"Accurate", "Net"}


def test_a_data_set_with_only_the_users_model_gets_a_panel():
    alone = result("third", "mine", "network", [0, 1, 2, 3])
    assert set(names(plot_frontier([*RESULTS, alone], view(own=["mine"])).axes[-1])) == {"Mine"}
    assert len(plot_accuracy_radius([alone], view()).axes) == 1


def test_each_of_many_models_has_its_own_look_in_the_legend():
    models = [result("d", f"model {i}", "network", [0, 1, 2, i]) for i in range(20)]
    (legend,) = plot_frontier(models, view(own=[each.model for each in models])).legends
    assert [text.get_text() for text in legend.get_texts()][:20] == [m.label for m in models]
    assert len({(mark.get_color(), mark.get_marker()) for mark in legend.legend_handles[:20]}) == 20
