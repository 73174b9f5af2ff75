"""The figures that compare robust models: certified accuracy, accuracy by radius, the frontier."""

import itertools
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from advsimple.methods.base import Evidence
from advsimple.reporting.accuracy import accuracy_beyond, accuracy_row, trivial_accuracy
from advsimple.reporting.results import (
    NORM_NAMES,
    Attacks,
    Result,
    at_first_radii,
    by_dataset,
    on_common_images,
    read_results,
    threat_name,
)
from advsimple.reporting.style import COLOURS, Plot, legend_below, new_figure, panels, plain
from advsimple.reporting.table import read_csv
from advsimple.studies.robust_kernels.study import ComparisonView, RecordsView
from advsimple.theory.finite import efficient_frontier

_LARGEST_RADIUS = 1.5  # times the data set's own
_FEWEST_MODELS = 3
_BAR_HEIGHT, _PANEL_MARGIN = 0.165, 0.27  # inches
# Yellow is too faint for a line, so darker colours of Paul Tol's follow ours.
_PALETTE = (*COLOURS[:6], COLOURS[7], "#882255", "#332288", "#999933", "#44AA99", "#777777")
_MARKERS = "os^vP*X<>hp"
_CONSTANT: dict[str, Any] = {"color": "0.3", "ls": ":", "lw": 0.8, "label": "Best constant"}
_MODEL_BARS: dict[str, tuple[str, str]] = {
    Evidence.NATURAL: ("Trained on clean images", COLOURS[4]),
    Evidence.SECTION_4_6: ("Trained on the thesis's losses", COLOURS[2]),
    Evidence.BEYOND_THESIS: ("Ours, a classical kernel", COLOURS[5]),
    Evidence.CURVED: ("Ours, with the pixel curve", COLOURS[0]),
}
_BARS = _MODEL_BARS | {
    "constant": ("Always one answer", "0.75"),
    "deterministic": ("Published, always holds", COLOURS[1]),
    "probabilistic": ("Published, holds with high probability", COLOURS[3]),
}
# A model's colour and marker, by its label.
Looks = dict[str, dict[str, Any]]


class Bar(NamedTuple):
    value: float
    label: str
    kind: str
    ends: tuple[float, float] | None = None


def figure_certified(options: RecordsView, attacks: Attacks, published: Path) -> Plot:
    """Proven robustness of kernel classifiers.

    A bar is the share of test images on which a model is proven to be right, under every change
    within the radius. Each panel shows this run's best model of each kind, and whiskers are 95%
    intervals.
    """
    tasks, notes, records = {}, [], read_csv(published)
    for group in by_dataset(read_results(options, attacks, every_radius=True)):
        rows, first = [accuracy_row(result) for result in on_common_images(group)], group[0]
        has_records = first.dataset in options.ten_class_mnist and first.norm == "l2"
        for eps in dict.fromkeys(row["eps"] for row in rows):
            bars = _best_bars([row for row in rows if row["eps"] == eps])
            for record in records if has_records else []:
                if math.isclose(record["eps"], eps):
                    bars.append(Bar(record["certified"], record["label"], record["guarantee"]))
            tasks[f"{first.dataset_label}, {threat_name(first.norm, eps)}"] = bars
        classes = first.runs[0]["label"].nunique()
        notes.append(
            f"{first.dataset_label}: {rows[0]['all_n']:,} test images in {classes} classes."
        )
    heights = [len(bars) for bars in tasks.values()]
    height = _BAR_HEIGHT * sum(heights) + _PANEL_MARGIN * len(tasks) + 0.9
    figure, axes = new_figure(len(tasks), 1, height=height, sharex=True, height_ratios=heights)
    for panel, (title, bars) in zip(axes.flat, tasks.items(), strict=True):
        _draw_bars(panel, sorted(bars, reverse=True, key=lambda bar: bar.value))
        panel.set_title(plain(title))
    axes[-1, 0].set(xlabel="Certified accuracy (%)", xlim=(0, 100))
    legend_below(figure, columns=3)
    kinds = {bar.kind for bars in tasks.values() for bar in bars}
    if kinds & {record["guarantee"] for record in records}:
        notes.append("The table “Certified accuracy on ten-class MNIST” cites the published work.")
    if Evidence.CURVED in kinds:
        notes.append("The pixel curve is a fixed change of contrast, applied before the kernel.")
    return Plot(figure, " ".join(notes))


def _best_bars(rows: list[dict[str, Any]]) -> list[Bar]:
    """Return the best constant, and the model of each kind that is certified on most images."""
    bars = [Bar(rows[0]["all_trivial"], "Best constant", "constant")]
    for kind in _MODEL_BARS:
        rivals = [row for row in rows if row["group"] == kind and "certified" in row]
        if best := max(rivals, key=lambda row: row["all_certified"], default=None):
            ends = best["all_certified_low"], best["all_certified_high"]
            bars.append(Bar(best["all_certified"], best["label"], kind, ends))
    return bars


def _draw_bars(panel: Axes, bars: list[Bar]) -> None:
    for place, bar in enumerate(bars):
        label, colour = _BARS[bar.kind]
        panel.barh(place, bar.value, color=colour, label=label)
        if bar.ends:
            panel.hlines(place, *bar.ends, color="k", linewidth=0.8)
        end = bar.ends[1] if bar.ends else bar.value
        panel.text(end + 1, place, f"{bar.value:.1f}", va="center_baseline", size=7)
    panel.set_yticks(range(len(bars)), [plain(bar.label) for bar in bars])
    panel.set_ylim(len(bars) - 0.4, -0.6)
    panel.tick_params("y", length=0)


def featured(group: list[Result], view: ComparisonView) -> list[Result]:
    """Return the models to name: those chosen, or else the user's own and the best of each kind."""
    wanted = view.chosen or [*view.own, *_best_of_each_kind(group)]
    shown = [result for result in group if result.model in wanted]
    return shown if shown or view.chosen else group[:1]


def _best_of_each_kind(group: list[Result]) -> list[str]:
    rows = map(accuracy_row, on_common_images(group, "attacked"))
    varying = [row for row in rows if not row["constant"]]

    def best(key: str, kind: Evidence) -> str:
        scores = {row["model"]: row[key] for row in varying if row["group"] == kind and key in row}
        return max(scores, key=scores.__getitem__, default="")

    has_rbf = any(row["model"] == "rbf" for row in varying)
    return [
        best("certified", Evidence.BEYOND_THESIS) or best("robust", Evidence.BEYOND_THESIS),
        best("certified", Evidence.CURVED),
        best("robust", Evidence.NETWORK),
        best("robust", Evidence.SECTION_4_6),
        # The thesis's own RBF SVM stands for the ordinary kernel classifiers.
        "rbf" if has_rbf else best("natural", Evidence.NATURAL),
        "natural_nn",
    ]


def _looks(named: list[list[Result]]) -> Looks:
    """Give each named model one colour and one marker."""
    labels = dict.fromkeys(result.label for group in named for result in group)
    looks = zip(labels, itertools.cycle(_PALETTE), itertools.cycle(_MARKERS))
    return {label: {"color": colour, "marker": marker} for label, colour, marker in looks}


def _mark_printed(panel: Axes, points: list[tuple[float, float]], colour: str) -> None:
    """Show where the thesis's own network lies, in the colour of its stand-in."""
    panel.plot(*zip(*points, strict=True), "D", color=colour, mfc="none", ms=4.5, clip_on=False)
    panel.plot([], [], "D", color="0.3", mfc="none", label="The thesis's own network")


def _describe(results: list[Result]) -> str:
    note = "Unless the config chooses others, the legend names the best model of each kind."
    if any(result.printed for result in results):
        note += (
            " A diamond is what the thesis reports, under its weaker attack, for the network that "
            "our model of that colour stands in for."
        )
    return note


def figure_accuracy_radius(options: ComparisonView, attacks: Attacks) -> Plot:
    """Accuracy against radius.

    Accuracy falls as the attack may make larger changes. Left: accuracy under attack, on the
    sample of images whose nearest error was searched for. Right: certified accuracy, on all test
    images. A small sample can be easier or harder than the whole. So each marker gives the tables'
    own figure, at their radius, and need not lie on a curve at the left.
    """
    results = at_first_radii(read_results(options, attacks, every_radius=True))
    return Plot(plot_accuracy_radius(results, options), _describe(results))


def plot_accuracy_radius(results: list[Result], view: ComparisonView) -> Figure:
    named = [shown for group in by_dataset(results) if (shown := featured(group, view))]
    figure, grid = new_figure(len(named), 2, height=1.9 * len(named) + 0.9, sharey=True)
    looks = _looks(named)
    for (attacked, certified), shown in zip(grid, named, strict=True):
        _draw_curves(attacked, shown, looks, "distance")
        attacked.set_ylabel("Accuracy (%)")
        if proven := [result for result in shown if "certified" in result.runs[0]]:
            _draw_curves(certified, proven, looks, "certified")
        else:
            certified.remove()
    legend_below(figure, columns=3, first=map(plain, looks))
    return figure


def _draw_curves(panel: Axes, group: list[Result], looks: Looks, column: str) -> None:
    """Draw the share of images whose `distance` to an error, or `certified` radius, is larger."""
    first, is_proven = group[0], column == "certified"
    radii = np.linspace(0, _LARGEST_RADIUS * first.eps, 301)
    sampled = on_common_images(group, None if is_proven else "searched")
    for result, sample in zip(group, sampled, strict=True):
        look, images = looks[result.label], pd.concat(sample.runs)
        panel.plot(radii, accuracy_beyond(images, column, radii), color=look["color"])
        in_table = accuracy_row(result)["all_certified" if is_proven else "robust"]
        panel.plot(result.eps, in_table, **look, label=plain(result.label), clip_on=False, zorder=3)
        if result.printed and not is_proven:
            points = list(zip((0, result.eps), result.printed, strict=True))
            _mark_printed(panel, points, look["color"])
    labels = sampled[0].runs[0]["label"]
    panel.axhline(trivial_accuracy(labels), **_CONSTANT)
    panel.axvline(first.eps, color="0.7", linewidth=0.6, zorder=0, label="The tables' radius")
    measure = "certified" if is_proven else "under attack"
    panel.set(
        title=f"{plain(first.dataset_label)}: {measure}, {len(labels):,} images",
        xlabel=f"{NORM_NAMES[first.norm]} radius",
        xlim=(0, radii[-1]),
        ylim=(0, 100),
    )


def figure_frontier(options: ComparisonView, attacks: Attacks) -> Plot:
    """Robust against natural accuracy.

    Each marker is a model, and the best would lie at the top right. A model on the dotted line is
    no more robust than one that ignores its input. The grey steps bound what the models other than
    networks reach: none of them lies above or to the right.
    """
    results = at_first_radii(read_results(options, attacks, every_radius=True))
    note = f"Robust accuracy is under our strongest attack. {_describe(results)}"
    return Plot(plot_frontier(results, options), note)


def plot_frontier(results: list[Result], view: ComparisonView) -> Figure:
    groups, wanted = by_dataset(results), set(view.chosen or view.own)
    groups = [
        group
        for group in groups
        if len(group) >= _FEWEST_MODELS or any(result.model in wanted for result in group)
    ] or groups
    figure, axes = panels(len(groups), columns=3, row_height=3, extra_height=0.9, sharey=True)
    named = [featured(group, view) for group in groups]
    looks = _looks(named)
    for panel, group, shown in zip(axes, groups, named, strict=True):
        own_looks = {result.model: looks[result.label] for result in shown}
        _draw_frontier(panel, on_common_images(group, "attacked"), own_looks)
    axes[0].set(ylabel="Robust accuracy (%)", ylim=(-4, 100))
    legend_below(figure, columns=3, first=map(plain, looks))
    return figure


def _draw_frontier(panel: Axes, group: list[Result], named: dict[str, dict[str, Any]]) -> None:
    rows = [accuracy_row(result) for result in group]
    for result, row in zip(group, rows, strict=True):
        look: dict[str, Any] = {"color": "0.7", "marker": "o", "ms": 2.5, "label": "Other models"}
        if result.model in named:
            look = named[result.model] | {"ms": 5, "label": plain(result.label), "zorder": 3}
        panel.plot(row["natural"], row["robust"], linestyle="", **look)
        if result.printed:
            _mark_printed(panel, [result.printed], look["color"])
    if kernels := [[row["natural"], row["robust"]] for row in rows if row["group"] != "network"]:
        # It rises to the most accurate model, climbs to the most robust, and then runs to the left.
        best = -efficient_frontier(-np.array(kernels))
        steps = np.array([[best[0, 0], 0], *best, [0, best[-1, 1]]])
        panel.step(*steps.T, where="post", color="0.8", zorder=0, label="Best without networks")
    panel.axhline(rows[0]["trivial"], **_CONSTANT)
    threat = threat_name(group[0].norm, group[0].eps)
    panel.set(
        title=f"{plain(group[0].dataset_label)}\n{threat}, {rows[0]['n']:,} images",
        xlabel="Natural accuracy (%)",
        xlim=(min(row["natural"] for row in rows) - 3, 101),
    )
