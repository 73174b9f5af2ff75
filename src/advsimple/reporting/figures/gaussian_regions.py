"""Figure 3.3.1: achievable regions on general Gaussians, as the covariance is scaled."""

import pandas as pd
from matplotlib.figure import Figure

from advsimple.reporting.figures.error_plane import (
    add_legend,
    draw_frontier,
    draw_region,
    series_colour,
    show_unit_square,
)
from advsimple.reporting.style import new_figure


def plot_gaussian_regions(curves: pd.DataFrame) -> Figure:
    panels = curves.groupby("eigenvector", sort=False)
    figure, (row,) = new_figure(1, len(panels), height=2.6)
    for axes, (eigenvector, panel) in zip(row, panels, strict=True):
        by_scale = panel.groupby("scale")
        for index, (scale, problem) in enumerate(by_scale):
            label = rf"$\sigma_\mathrm{{mid}}(\Sigma)$ = {scale:g}"
            draw_region(axes, problem, series_colour(index), label)
        for _, problem in by_scale:
            draw_frontier(axes, problem)
        show_unit_square(axes)
        axes.set_title(rf"$\mu \approx$ {eigenvector} eigenvector")
    add_legend(row[0], columns=3)
    return figure
