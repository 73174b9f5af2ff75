"""Figure 4.5.1, and its companions on the pixel box and on certificates."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from advsimple.pipeline.config.views import MarginsView
from advsimple.reporting.proportionality import Margins, proportionality, read_margins
from advsimple.reporting.style import COLOURS, Plot, legend_below, new_figure, panels, plain

_BINS = 25
_DOTS: dict[str, Any] = {"markersize": 2, "markeredgewidth": 0, "alpha": 0.6}
_SETTINGS = {"data_free": "without the pixel box", "data_box": "in the pixel box"}
_CERTIFICATES = {
    "first_order": ("First-order certificate", "o"),
    "convex": ("Convex certificate", "^"),
    "theorem_4_4_4": ("Theorem 4.4.4", "s"),
    "second_order": ("Second-order certificate", "D"),
}


def draw_margins(options: MarginsView, margins: dict[str, Path]) -> Plot:
    """Figure 4.5.1: geometric and data margins.

    The RBF classifiers of Table 4.2, with no pixel box. Misclassified images lie at the lower left.
    """
    datasets = read_margins(options, margins)
    return Plot(plot_margins(datasets), describe_margins(datasets, "data_free"))


def draw_box(options: MarginsView, margins: dict[str, Path]) -> Plot:
    """Figure 4.5.1 in the pixel box.

    Table 4.2's attack must keep pixels in [0, 1]. Where many are black, that gives each predicted
    class its own slope. Robust images lie above the radius.
    """
    datasets = read_margins(options, margins)
    return Plot(plot_box(datasets), describe_margins(datasets, "data_box"))


def draw_certificates(options: MarginsView, margins: dict[str, Path]) -> Plot:
    """Certificates for Figure 4.5.1.

    Left: radii proven safe against the distances that the attack needed. No point may lie above the
    diagonal. Right: each image's true data margin lies on its segment, from the best radius to
    that distance.
    """
    datasets = read_margins(options, margins)
    return Plot(plot_certificates(datasets), describe_margins(datasets, "data_box"))


def plot_margins(datasets: list[Margins]) -> Figure:
    figure, axes = panels(len(datasets), columns=2, row_height=3.4, extra_height=0)
    for panel, margins in zip(axes, datasets, strict=True):
        frame = margins.frame[np.isfinite(margins.frame["data_free"])]
        geometric, data = frame["geometric"], frame["data_free"]
        panel.plot(geometric, data, "o", **_DOTS)
        # The bound is odd, so each image gives a point of it on both sides.
        bound = np.c_[geometric.abs(), frame["theorem_4_4_4"]][np.argsort(geometric.abs())]
        panel.plot(*np.r_[-bound[::-1], bound].T, "k--", linewidth=1, label="Theorem 4.4.4")
        panel.set(xlabel="Geometric margin", ylabel="Data margin (L2)", box_aspect=1)
        panel.locator_params("x", nbins=5)
        panel.grid()
        panel.legend(loc="upper left")
        top = panel.inset_axes((0, 1.03, 1, 0.18), sharex=panel)
        _histogram(top, geometric, "vertical")
        _histogram(panel.inset_axes((1.03, 0, 0.18, 1), sharey=panel), data, "horizontal")
        top.set_title(f"{plain(margins.label)}\n{_fit(geometric, data)}")
    return figure


def _histogram(
    axes: Axes, values: pd.Series, orientation: Literal["vertical", "horizontal"]
) -> None:
    axes.hist(values, bins=_BINS, orientation=orientation, edgecolor="white", linewidth=0.3)
    axes.set_axis_off()


def _fit(geometric: pd.Series, data: pd.Series) -> str:
    return "slope {:.3g}, correlation {:.4f}".format(*proportionality(geometric, data))


def plot_box(datasets: list[Margins]) -> Figure:
    figure, grid = new_figure(len(datasets), 2, height=2.6 * len(datasets) + 0.3, sharey="row")
    for axes, margins in zip(grid, datasets, strict=True):
        frame = margins.frame.sort_values("geometric")
        geometric = frame["geometric"]
        for panel, (column, setting) in zip(axes, _SETTINGS.items(), strict=True):
            for sign, marker in ((1, "o"), (-1, "s")):
                rows = frame[geometric * frame["label"] * sign > 0]
                label = f"Classified as {sign:+d}"
                panel.plot(rows["geometric"], rows[column], marker, label=label, **_DOTS)
            bound = np.sign(geometric) * frame["theorem_4_4_4"]
            panel.plot(geometric, bound, "k--", linewidth=1, label="Theorem 4.4.4")
            panel.axhline(margins.eps, color=COLOURS[2], linestyle=":", label=r"Radius $\epsilon$")
            panel.axhline(0, color="0.7", linewidth=0.5)
            panel.axvline(0, color="0.7", linewidth=0.5)
            fit = _fit(geometric, frame[column])
            panel.set(title=f"{plain(margins.label)}, {setting}\n{fit}", xlabel="Geometric margin")
            panel.locator_params("x", nbins=5)
        axes[0].set_ylabel("Data margin (L2)")
    legend_below(figure, columns=4, markerscale=2.5)
    return figure


def plot_certificates(datasets: list[Margins]) -> Figure:
    figure, grid = new_figure(len(datasets), 2, height=2.9 * len(datasets) + 0.5)
    for (radii, brackets), margins in zip(grid, datasets, strict=True):
        frame = margins.frame[np.isfinite(margins.frame["data_box"])]
        _plot_radii(radii, frame)
        radii.set_title(plain(margins.label))
        _plot_brackets(brackets, frame, plain(margins.label))
    legend_below(figure, columns=3, markerscale=2.5)
    return figure


def _plot_radii(panel: Axes, frame: pd.DataFrame) -> None:
    found, dots, shares = frame["data_box"].abs(), [], []
    for colour, (key, (label, marker)) in zip(COLOURS, _CERTIFICATES.items(), strict=False):
        # The second order is not tried on a model where it has nothing to gain.
        if key in frame and frame[key].any():
            dots += panel.plot(found, frame[key], marker, color=colour, label=label, **_DOTS)
            shares.append(f"{(frame[key] / found).median():.3f}")
    panel.axline((0, 0), slope=1, color="k", linestyle="--", linewidth=1, label="Exact")
    panel.legend(dots, shares, title="Median ratio", loc="upper left", markerscale=2.5)
    panel.set(xlabel="Distance to the error found (L2)", ylabel="Radius proven safe (L2)")


def _plot_brackets(panel: Axes, frame: pd.DataFrame, label: str) -> None:
    found = frame["data_box"]
    proven = np.sign(found) * frame.filter(list(_CERTIFICATES)).max(axis=1)
    panel.vlines(frame["geometric"], proven, found, "0.25", linewidth=0.8, label="Proven bracket")
    # Most segments are too short to see.
    panel.plot(frame["geometric"], found, "o", color="0.25", **_DOTS)
    width = (1 - proven / found).median()
    panel.set(
        title=f"{label}, median width {100 * width:.2g}%",
        xlabel="Geometric margin",
        ylabel="Data margin in the pixel box (L2)",
    )
    panel.locator_params("x", nbins=5)


def describe_margins(datasets: list[Margins], column: str) -> str:
    parts = []
    for margins in datasets:
        missing = int(np.isinf(margins.frame[column]).sum())
        parts.append(
            f"{margins.label}: RBF with σ = {margins.header['sigma']:.3g}, "  # noqa: RUF001
            f"the first {len(margins.frame):,} test images in the thesis's order"
            + (f", of which {missing} have no error found and are not drawn." if missing else ".")
        )
    return "Data margins by PGD with early stopping, then bisection. " + " ".join(parts)
