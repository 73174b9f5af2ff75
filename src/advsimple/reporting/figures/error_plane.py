"""The plane of natural against robust error, which the figures of Chapters 2 and 3 share."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import PercentFormatter

from advsimple.reporting.style import COLOURS

_DRAWN_COLOURS = COLOURS[:6]  # yellow is faint as a line, and black marks the frontier


def series_colour(index: int) -> str:
    return _DRAWN_COLOURS[index % len(_DRAWN_COLOURS)]


def label_errors(axes: Axes) -> None:
    axes.set(xlabel="Natural error", ylabel="Robust error")


def show_unit_square(axes: Axes) -> None:
    label_errors(axes)
    axes.set(xlim=(-0.04, 1.04), ylim=(-0.04, 1.04))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks([0, 0.25, 0.5, 0.75, 1])
        axis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    axes.grid()


def draw_region(axes: Axes, curves: pd.DataFrame, colour: str, label: str) -> None:
    """Fill the rows whose part is "region"."""
    outline = curves[curves["part"] == "region"]
    axes.fill(
        outline["natural"],
        outline["robust"],
        facecolor=to_rgba(colour, 0.22),
        edgecolor=colour,
        linewidth=1,
        joinstyle="round",
        label=label,
    )


def draw_frontier(axes: Axes, curves: pd.DataFrame) -> None:
    """Dash the rows whose part is "frontier", and mark the optimal classifier at each end."""
    points = curves.loc[curves["part"] == "frontier", ["natural", "robust"]].to_numpy()
    axes.plot(*points.T, color="black", dashes=(3, 2), linewidth=1.1, label="Efficient frontier")
    axes.plot(*points[0], "o", color="black", markersize=3.5, label="Least natural error")
    axes.plot(*points[-1], "D", color="black", markersize=3, label="Least robust error")
