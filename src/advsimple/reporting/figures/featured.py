"""The few models that a comparison names, and the images on which it can compare them."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from advsimple.reporting.results import Result
from advsimple.reporting.style import COLOURS, plain
from advsimple.reporting.tables.accuracy import accuracy_row

# Between two labels, as a share of the panel's height.
_LINE = 0.095


def on_common_images(group: list[Result], measured: str) -> list[Result]:
    """Keep the first n test images, where n is the fewest that any model has `measured`."""
    count = min(int(run[measured].sum()) for result in group for run in result.runs)
    return [replace(result, runs=[run[:count] for run in result.runs]) for result in group]


def featured(group: list[Result]) -> dict[str, str]:
    """Return colours for the best of each kind of model, by name."""
    rows = [
        row for row in map(accuracy_row, on_common_images(group, "attacked")) if not row["constant"]
    ]

    def best(key: str, *kinds: str) -> dict[str, Any] | None:
        rivals = [row for row in rows if row["group"] in kinds and key in row]
        return max(rivals, key=lambda row: row[key], default=None)

    # The thesis's own RBF SVM stands for the plain kernels.
    svm = next((row for row in rows if row["model"] == "rbf"), best("natural", "natural"))
    chosen = (
        (best("certified", "beyond"), COLOURS[0]),
        (best("robust", "network"), COLOURS[1]),
        (best("robust", "section_4_6"), COLOURS[2]),
        (svm, COLOURS[7]),
        (next((row for row in rows if row["model"] == "natural_nn"), None), COLOURS[4]),
    )
    return {row["model"]: colour for row, colour in reversed(chosen) if row}


def label_beside(panel: Axes, labels: list[tuple[float, float, str, str]]) -> None:
    """Name points (x, y, text, colour) to the right of the panel, in order and apart."""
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
