"""Figure 3.3.1: achievable regions on general Gaussians, as the covariance is scaled."""

from pathlib import Path

from advsimple.reporting.figures.error_plane import (
    draw_frontier,
    draw_region,
    label_errors,
    series_colour,
    show_unit_square,
)
from advsimple.reporting.style import Plot, panels
from advsimple.storage.frames import read_frame


def draw(curves: Path) -> Plot:
    """Figure 3.3.1: general Gaussians.

    Achievable regions, optimal classifiers and the frontiers of Theorem 3.3.1, for three directions
    of the mean. The legends give the most robust classifier's lambda.
    """
    frame, _ = read_frame(curves)
    mean = (
        "the mean has length 1 and is tilted off the eigenvector by {tilt:g}"
        if "tilt" in frame
        else "the mean grows with the covariance, so the least natural error is always Q(4)"
    )
    note = (
        "Exact, for two Gaussians in {dimension} dimensions, over all unbiased linear classifiers. "
        "Condition number {condition:g}; L2 radius {eps:g}; " + mean + "."
    )
    # The errors of a fixed mean can underflow the printed log scales.
    printed = "tilt" not in frame
    figure, (*grid, key) = panels(4, columns=2, row_height=2.8)
    by_eigenvector = frame.groupby("eigenvector", sort=False)
    for axes, (eigenvector, panel) in zip(grid, by_eigenvector, strict=True):
        by_scale = panel.groupby("scale")
        for index, (scale, problem) in enumerate(by_scale):
            label = (
                rf"$\sigma_\mathrm{{{'max' if printed else 'mid'}}}(\Sigma)$ = {scale:g}, "
                rf"$\lambda$ = {problem['multiplier'].iloc[0]:.3g}"
            )
            draw_region(axes, problem, series_colour(index), label)
        for _, problem in by_scale:
            draw_frontier(axes, problem)
        if printed:
            label_errors(axes)
            axes.set(xscale="log", yscale="linear" if eigenvector == "minimal" else "log")
            axes.grid()
        else:
            show_unit_square(axes)
        axes.set_title(rf"$\mu \approx$ {eigenvector} eigenvector")
        if axes is not grid[-1]:
            axes.legend(handles=axes.patches, loc="lower right", fontsize=6.5).set_in_layout(False)
    # The last panel has no empty corner, so its legend gets a cell of its own.
    last = grid[-1]
    handles = [*last.patches, *last.lines[:3]]
    key.legend(handles=handles, loc="center right").set_in_layout(False)
    key.set_axis_off()
    return Plot(figure, note.format_map(frame.iloc[0]))
