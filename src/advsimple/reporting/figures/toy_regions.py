"""Figure 2.3.1: what randomized classifiers achieve on the two-bit data, one panel per p."""

from pathlib import Path

from advsimple.reporting.figures.error_plane import (
    draw_frontier,
    draw_region,
    series_colour,
    show_unit_square,
)
from advsimple.reporting.style import Plot, legend_below, panels
from advsimple.storage.frames import read_frame

_MOST_COLUMNS = 3


def draw(curves: Path) -> Plot:
    """Figure 2.3.1: the two-bit toy problem.

    All pairs of natural and robust error that randomized classifiers can reach, and the efficient
    frontier.
    """
    note = (
        "Exact, for the two bits of section 2.3, over all randomized classifiers; the adversary "
        "does not see their coin flips."
    )
    by_noise = read_frame(curves)[0].groupby("p")
    height = 2.2 if len(by_noise) >= _MOST_COLUMNS else 3
    figure, grid = panels(len(by_noise), columns=_MOST_COLUMNS, row_height=height)
    for axes, (p, panel) in zip(grid, by_noise, strict=True):
        draw_region(axes, panel, series_colour(0), "Achievable region")
        draw_frontier(axes, panel)
        show_unit_square(axes)
        axes.set(title=f"$p$ = {p:g}", box_aspect=1)
    legend_below(figure, columns=4)
    return Plot(figure, note)
