"""The few models that a comparison names, and the images on which it can compare them."""

import itertools
import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from advsimple.pipeline.config.style import Style
from advsimple.pipeline.config.views import ModelsView
from advsimple.reporting.results import Result, on_common_images
from advsimple.reporting.style import COLOURS, plain
from advsimple.reporting.tables.accuracy import accuracy_row

# Between two labels, as a share of the panel's height.
_LINE = 0.095
# The most that labels beside a panel may take of the figure's width.
_SIDE_SHARE = 0.42
# Yellow is too faint for text, so darker colours of Paul Tol's follow ours.
_PALETTE = (*COLOURS[:6], COLOURS[7], "#882255", "#332288", "#999933", "#44AA99", "#777777")
# A point's x and y, its name and its colour.
Label = tuple[float, float, str, str]


def featured(group: list[Result], view: ModelsView) -> dict[str, str]:
    """Return the colour of each model to name: those chosen, or the user's own and the best."""
    models = [result.model for result in group]
    colours = {} if view.chosen else _best_of_each_kind(group)
    spare = itertools.cycle([colour for colour in _PALETTE if colour not in colours.values()])
    for model in view.chosen or view.own:
        if model in models and model not in colours:
            colours[model] = next(spare)
    return colours if colours or view.chosen else {models[0]: COLOURS[7]}


def _best_of_each_kind(group: list[Result]) -> dict[str, str]:
    rows = [
        row for row in map(accuracy_row, on_common_images(group, "attacked")) if not row["constant"]
    ]

    def best(key: str, *kinds: str) -> dict[str, Any] | None:
        rivals = [row for row in rows if row["group"] in kinds and key in row]
        return max(rivals, key=lambda row: row[key], default=None)

    # The thesis's own RBF SVM stands for the plain kernels.
    svm = next((row for row in rows if row["model"] == "rbf"), best("natural", "natural"))
    chosen = (
        (best("certified", "beyond") or best("robust", "beyond"), COLOURS[0]),
        (best("robust", "network"), COLOURS[1]),
        (best("robust", "section_4_6"), COLOURS[2]),
        (svm, COLOURS[7]),
        (next((row for row in rows if row["model"] == "natural_nn"), None), COLOURS[4]),
    )
    return {row["model"]: colour for row, colour in reversed(chosen) if row}


def mark_printed(panel: Axes, points: list[tuple[float, float]], colour: str) -> None:
    """Show where the thesis's own network lies, in the colour of its stand-in."""
    panel.plot(*zip(*points, strict=True), "D", color=colour, mfc="none", ms=4.5, clip_on=False)
    panel.plot([], [], "D", color="0.3", mfc="none", label="The thesis's network, under its attack")


def name_points(panel: Axes, labels: list[Label], style: Style) -> None:
    """Name points beside the panel, or in a legend under it if there is no room there."""
    longest = max(len(text) for _, _, text, _ in labels)
    # A letter is about half as wide as the font's size, which is in 72nds of an inch.
    share = longest * style.font_size / 144 / style.width
    if share < _SIDE_SHARE and _LINE * (len(labels) - 1) <= 1:
        label_beside(panel, labels)
        return
    ranked = sorted(labels, key=lambda label: -label[1])
    letters = int(100 * style.width / style.font_size)
    names = [plain(textwrap.fill(text, letters)) for _, _, text, _ in ranked]
    handles = [Line2D([], [], color=colour, marker="o") for *_, colour in ranked]
    legend = panel.legend(handles, names, loc="upper left", bbox_to_anchor=(0, -0.25))
    figure = panel.get_figure(root=True)
    assert figure is not None
    figure.set_figheight(figure.get_figheight() + legend.get_window_extent().height / figure.dpi)


def label_beside(panel: Axes, labels: list[Label]) -> None:
    """Name points to the right of the panel, in order and apart."""
    low, high = panel.get_ylim()
    labels = sorted(labels, key=lambda label: label[1])
    steps = _LINE * np.arange(len(labels))
    wanted = np.array([(y - low) / (high - low) for _, y, _, _ in labels]) - steps
    heights = np.maximum.accumulate(wanted).clip(max=1 - steps[-1]) + steps
    for (x, y, text, colour), height in zip(labels, heights, strict=True):
        line = {"arrowstyle": "-", "color": colour, "linewidth": 0.4, "relpos": (0, 0.5)}
        panel.annotate(
            plain(text),
            (x, y),
            (1.03, height),
            textcoords="axes fraction",
            color=colour,
            verticalalignment="center",
            arrowprops=line,
            annotation_clip=False,
        )
