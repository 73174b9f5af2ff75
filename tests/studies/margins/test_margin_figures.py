"""Figures 4.4.1 and 4.5.1, and the companions on margins."""

import numpy as np
import pandas as pd
import pytest

from advsimple.storage.frames import write_frame
from advsimple.studies.margins import show as margin_scatter
from advsimple.studies.margins.claims import Margins
from advsimple.studies.margins.show import figure_4_4_1, plot_margin_study
from advsimple.studies.replication.measure import margin_bounds

GEOMETRIC = np.array([-0.1, 0.2, 0.3, 0.5])


def series(panel):
    return {line.get_label(): line.get_xydata() for line in panel.lines}


def line(slope, x=GEOMETRIC):
    return pytest.approx(np.c_[x, slope * x])


def margins(label, slope):
    size = abs(GEOMETRIC)
    columns = {
        "geometric": GEOMETRIC,
        "label": [1, 1, -1, 1],
        "data_free": slope * GEOMETRIC,
        "data_box": 2 * slope * GEOMETRIC,
        "theorem_4_4_4": 2 * size,
        "first_order": 4 * size,
        "convex": 3 * size,
    }
    return Margins(label, label, slope / 10, {}, pd.DataFrame(columns), {"sigma": 1})


SLOPES = {"First": 10, "Second": 20}
DATASETS = [margins(*entry) for entry in SLOPES.items()]


def test_figure_4_4_1_draws_every_radial_kernel(tmp_path):
    bounds = margin_bounds(["rbf", "laplace", "linear"])
    third = bounds[bounds["kernel"] == "RBF"].assign(kernel="Third")
    write_frame(tmp_path / "bounds", pd.concat([bounds, third]), {})
    (panel,) = figure_4_4_1(tmp_path / "bounds").figure.axes
    curves = series(panel)
    for kernel, power in (("RBF", 2), ("Laplace", 1), ("Third", 2)):
        geometric, bound = curves[rf"{kernel}, $\sigma$ = 1"].T
        assert geometric == pytest.approx(np.sqrt(2 - 2 * np.exp(-(bound**power))))
    assert curves[r"Asymptote at $\sqrt{2}$"][:, 0] == pytest.approx(np.sqrt(2))
    assert "geometric" in panel.get_xlabel()
    assert "data margin" in panel.get_ylabel()


def test_figure_4_5_1_is_a_joint_plot_without_the_box():
    panels = margin_scatter.plot_margins(DATASETS).axes
    for panel, (label, slope) in zip(panels, SLOPES.items(), strict=True):
        assert (panel.get_xlabel(), panel.get_ylabel()) == ("Geometric margin", "Data margin (L2)")
        assert panel.lines[0].get_xydata() == line(slope)
        assert series(panel)["Theorem 4.4.4"] == line(2, np.sort(np.r_[GEOMETRIC, -GEOMETRIC]))
        top, side = panel.child_axes
        assert top.get_title() == f"{label}\nslope {slope}, correlation 1.0000"
        assert top.dataLim.intervalx == pytest.approx([-0.1, 0.5])
        assert side.dataLim.intervaly == pytest.approx([-0.1 * slope, 0.5 * slope])
        assert sum(bar.get_height() for bar in top.patches) == 4
        assert sum(bar.get_width() for bar in side.patches) == 4
        assert (top.get_xlim(), side.get_ylim()) == (panel.get_xlim(), panel.get_ylim())


@pytest.mark.parametrize("missing", [1, 4])
def test_images_with_no_margin_are_counted_and_not_drawn(missing):
    measured = margins("Data", 10)
    measured.frame.loc[: missing - 1, "data_free"] = np.inf
    (panel,) = margin_scatter.plot_margins([measured]).axes
    assert panel.lines[0].get_xydata() == line(10, GEOMETRIC[missing:])
    assert f"{missing} have no error" in margin_scatter.describe_margins([measured], "data_free")


def test_the_boxed_companion_separates_the_predicted_classes():
    panels = margin_scatter.plot_box(DATASETS).axes
    expected = [
        (f"{label}, {setting} the pixel box", factor * slope, slope / 10)
        for label, slope in SLOPES.items()
        for setting, factor in (("without", 1), ("in", 2))
    ]
    for panel, (title, slope, eps) in zip(panels, expected, strict=True):
        drawn = series(panel)
        assert panel.get_title().startswith(title)
        assert drawn["Classified as +1"] == line(slope, GEOMETRIC[[1, 3]])
        assert drawn["Classified as -1"] == line(slope, GEOMETRIC[[0, 2]])
        assert drawn["Theorem 4.4.4"] == line(2)
        assert drawn["The attack's radius"][:, 1] == pytest.approx(eps)


def test_certificates_are_drawn_against_the_boxed_distance():
    panels = margin_scatter.plot_certificates(DATASETS).axes[::2]
    radii = {"Theorem 4.4.4": 2, "Convex certificate": 3, "First-order certificate": 4}
    for panel, (label, slope) in zip(panels, SLOPES.items(), strict=True):
        assert panel.get_title() == label
        assert "proven" in panel.get_ylabel()
        for name, factor in radii.items():
            assert series(panel)[name] == line(factor / (2 * slope), 2 * slope * abs(GEOMETRIC))


@pytest.mark.parametrize(("second_order", "best"), [(None, 4), (0, 4), (19, 19)])
def test_the_best_certificate_and_the_attack_bracket_the_data_margin(second_order, best):
    measured = margins("Data", 10)
    if second_order is not None:
        measured.frame["second_order"] = second_order * abs(GEOMETRIC)
    radii, brackets = margin_scatter.plot_certificates([measured]).axes
    assert ("Second-order certificate" in series(radii)) == bool(second_order)
    lower, upper = np.array(brackets.collections[0].get_segments()).transpose(1, 0, 2)
    assert lower == line(best) and upper == line(20)
    assert brackets.get_title() == f"Data: median segment {100 - 5 * best}% of the distance"


def test_the_margin_study_has_a_panel_for_each_family_and_one_for_the_slopes():
    def model(family, bandwidth, slope):
        columns = {"functional": 6 * GEOMETRIC, "weight_norm": 6, "gradient_norm": 6 / slope}
        columns |= {"data_free": 2 * slope * GEOMETRIC, "data_box": 3 * slope * GEOMETRIC}
        return pd.DataFrame(columns).assign(family=family, bandwidth=bandwidth)

    models = [model("rbf", 1, 2), model("rbf", 0.5, 3), model("net", np.nan, 5)]
    families, frame = {"rbf": "RBF", "net": "Net"}, pd.concat(models, ignore_index=True)
    rbf, net, slopes = plot_margin_study([Margins("d", "Data", 1, families, frame, {})]).axes
    assert [rbf.get_title(), net.get_title()] == ["Data\nRBF", "Data\nNet"]
    assert (rbf.get_xlabel(), slopes.get_xlabel()) == ("Geometric margin", "Predicted slope")
    assert series(rbf)["Bandwidth 1"] == line(6)
    assert series(rbf)["Bandwidth 0.5"] == line(9)
    assert net.lines[0].get_xydata() == line(15)
    assert net.lines[1].get_xydata() == line(5, GEOMETRIC[[0, -1]])
    assert series(slopes)["No pixel box"] == line(2, np.array([2, 3, 5]))
    assert series(slopes)["Pixel box"] == line(3, np.array([2, 3, 5]))
