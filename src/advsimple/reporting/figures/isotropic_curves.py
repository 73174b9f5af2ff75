"""Figures 3.2.1 and 3.2.2: on isotropic Gaussians, the achievable region is a curve."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import log_expit

from advsimple.reporting.figures.error_plane import (
    label_errors,
    series_colour,
    show_unit_square,
)
from advsimple.reporting.style import Plot, legend_below, new_figure
from advsimple.storage.frames import read_frame

_NOTE = (
    "Exact, for two isotropic Gaussians, over all unbiased linear classifiers; markers show the "
    "best and the worst. SNR is the mean's length and SAR the L2 radius, in standard deviations."
)
_MARKERS = "osD^vP"


def draw_fixed_sar(curves: Path) -> Plot:
    """Figure 3.2.1: isotropic Gaussians, fixed SAR.

    Robust against natural error for unbiased linear classifiers, as the signal-to-noise ratio
    changes.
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


def draw_fixed_difference(curves: Path) -> Plot:
    """Figure 3.2.2: isotropic Gaussians, fixed SNR minus SAR.

    The least robust error is the same on each curve. At high SNR, a tiny natural error says little
    about robust error.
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
