"""The figures of Chapters 2 and 3, which all plot robust error against natural error."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.special import log_expit

from advsimple.reporting.style import COLOURS, Plot, legend_below, new_figure, panels
from advsimple.storage.frames import read_frame

_DRAWN_COLOURS = COLOURS[:6]  # yellow is faint as a line, and black marks the frontier
_MOST_COLUMNS = 3
_NOTE = (
    "The curves are exact, and hold every linear classifier without a bias. Markers show the best "
    "and the worst. SNR is the distance from a class's mean to the origin, and SAR is the attack's "
    "L2 radius, both in standard deviations."
)
_MARKERS = "osD^vP"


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


def figure_2_3_1(curves: Path) -> Plot:
    """Figure 2.3.1: the two-bit toy problem.

    An input has two bits. The first equals the label, but the attack may flip it. The second is
    safe, but differs from the label with probability p. The shaded region holds every pair of
    errors that some classifier has. On the efficient frontier, neither error can fall unless the
    other rises.
    """
    note = (
        "The regions are exact. They include classifiers that flip coins, whose results the attack "
        "does not see."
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


def figure_3_2_1(curves: Path) -> Plot:
    """Figure 3.2.1: isotropic Gaussians, fixed SAR.

    The two classes are round Gaussians. Each curve rises, so a linear classifier with less natural
    error also has less robust error. The curves overlap. The right panel stretches errors near 0
    and 1, and the grey lines mark a constant classifier's error of one half.
    """
    # The curves coincide, so the shorter ones are drawn on top.
    falling = read_frame(curves)[0].sort_values("snr", ascending=False, kind="stable")
    figure, (linear, logit) = _two_panels(falling, lambda log_odds: log_odds, _odds_label)
    logit.set_title("Logit scale")
    for axes, half in ((linear, 0.5), (logit, 0)):
        axes.axhline(half, color="0.4", linewidth=0.6, zorder=1)
        axes.axvline(half, color="0.4", linewidth=0.6, zorder=1)
        axes.plot(half, half, "*", color="black", markersize=7, label="Constant classifier")
    legend_below(figure, columns=3)
    return Plot(figure, _NOTE)


def figure_3_2_2(curves: Path) -> Plot:
    """Figure 3.2.2: isotropic Gaussians, fixed SNR minus SAR.

    The two classes are round Gaussians, and each curve has the same least robust error. Where the
    classes are far apart, a classifier can have a tiny natural error and yet a large robust one.
    """
    frame, _ = read_frame(curves)
    figure, (linear, log) = _two_panels(frame, log_expit, _power_label)
    log.set_title("Log scale")
    best = frame.loc[frame["robust_log_odds"] == frame["robust_log_odds"].min()].iloc[0]
    levels = best["robust"], log_expit(best["robust_log_odds"]) / np.log(10)
    for axes, level in zip((linear, log), levels, strict=True):
        axes.axhline(level, color="black", linestyle=":", linewidth=0.8, label="Least robust error")
    # Whole decades, so that the axis has at least two labelled ticks.
    log.set_ylim(bottom=np.floor(levels[1]) - 0.05)
    legend_below(figure, columns=3)
    return Plot(figure, _NOTE)


def _two_panels(
    curves: pd.DataFrame,
    from_log_odds: Callable[[np.ndarray], np.ndarray],
    tick_label: Callable[[float, int], str],
) -> tuple[Figure, tuple[Axes, Axes]]:
    """Draw each curve on linear axes, and on axes that count decades of `from_log_odds`.

    matplotlib's own log and logit scales take the errors themselves, which round to 0 or 1.
    """
    figure, ((linear, scaled),) = new_figure(1, 2, height=3)
    for index, (snr, curve) in enumerate(curves.groupby("snr", sort=False)):
        decades = from_log_odds(curve[["natural_log_odds", "robust_log_odds"]].to_numpy())
        panels = {linear: curve[["natural", "robust"]].to_numpy(), scaled: decades / np.log(10)}
        for axes, points in panels.items():
            axes.plot(
                *points.T,
                color=series_colour(index),
                linewidth=1.8,
                marker=_MARKERS[index % len(_MARKERS)],
                markevery=[0, -1],
                markersize=5,
                markeredgecolor="white",
                markeredgewidth=0.5,
                label=f"SNR = {snr:g}, SAR = {curve['sar'].iloc[0]:g}",
            )
    show_unit_square(linear)
    linear.set_title("Linear scale")
    label_errors(scaled)
    scaled.grid()
    for axis in (scaled.xaxis, scaled.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
        axis.set_major_formatter(tick_label)
    return figure, (linear, scaled)


def _power_label(decades: float, _position: int) -> str:
    return "1" if decades == 0 else f"$10^{{{decades:g}}}$"


def _odds_label(decades: float, _position: int) -> str:
    """Name the error whose odds are 10 ** decades, to two digits."""
    if abs(decades) < 2:
        return f"{1 / (1 + 10.0**-decades):.2g}"
    return f"$10^{{{decades:g}}}$" if decades < 0 else f"$1 - 10^{{{-decades:g}}}$"


def figure_3_3_1(curves: Path) -> Plot:
    """Figure 3.3.1: general Gaussians.

    The two classes are stretched Gaussians, with means ±μ and covariance Σ. Each panel points μ
    near one eigenvector of Σ, and each colour scales Σ to the eigenvalue σ in the legend. A region
    holds every pair of errors that some linear classifier has. On its efficient frontier, neither
    error can fall unless the other rises. By Theorem 3.3.1, the classifiers there have the weights
    (I + λΣ)⁻¹μ, and the legend gives the λ of the most robust one.
    """
    frame, _ = read_frame(curves)
    mean = (
        "the mean has length 1 and is tilted off the eigenvector by {tilt:g}"
        if "tilt" in frame
        else "the mean grows with the covariance, so the least natural error is always 0.003%"
    )
    note = (
        "The regions are exact, for classifiers without a bias, in {dimension} dimensions and at "
        "L2 radius {eps:g}. The largest eigenvalue is {condition:g} times the smallest, and "
        + mean
        + "."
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
