"""Figures 4.4.1 and 4.5.1, and the figures and table that extend them."""

import itertools
import math
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from advsimple.pipeline.plan.study import DatasetsView
from advsimple.reporting.accuracy import NAMES
from advsimple.reporting.style import COLOURS, Plot, legend_below, new_figure, panels, plain
from advsimple.reporting.table import Table, number
from advsimple.storage.frames import read_frame
from advsimple.studies.margins.claims import (
    Margins,
    geometric_margins,
    predicted_slope,
    proportionality,
    read_margins,
    study_models,
)

_BINS = 25
_BOX = "The pixel box is the set of images whose pixels stay between 0 and 1."
_DOTS: dict[str, Any] = {"markersize": 2, "markeredgewidth": 0, "alpha": 0.6}
_SETTINGS = {"data_free": "without the pixel box", "data_box": "in the pixel box"}
_CERTIFICATES = {
    "first_order": ("First-order certificate", "o"),
    "convex": ("Convex certificate", "^"),
    "theorem_4_4_4": ("Theorem 4.4.4", "s"),
    "second_order": ("Second-order certificate", "D"),
    "curvature": ("Curvature certificate", "v"),
    "exact": ("Exact certificate", "P"),
}
_COLUMNS = 4


def figure_4_4_1(bounds: Path) -> Plot:
    """Figure 4.4.1: the margin bound.

    Theorem 4.4.4 turns an image's geometric margin d into a lower bound on its data margin. Here
    δ(r) is how far a change of length r can move the kernel's features, and σ is the kernel's
    bandwidth. The bound grows without limit as d nears √2.
    """
    figure, ((axes,),) = new_figure(1, 1, height=3.4)
    styles = itertools.cycle(("-", "--", "-."))
    for kernel, curve in read_frame(bounds)[0].groupby("kernel", sort=False):
        label = rf"{kernel}, $\sigma$ = 1"
        axes.plot(curve["geometric"], curve["bound"], next(styles), label=label)
    axes.axvline(math.sqrt(2), color="0.3", linestyle=":", label=r"Asymptote at $\sqrt{2}$")
    axes.set(
        xlim=(0, 1.5),
        ylim=(0, 5.8),
        xlabel="Absolute geometric margin $d$",
        ylabel=r"Lower bound $\delta^{-1}(d)$ on the data margin",
    )
    axes.grid()
    axes.legend(loc="upper left")
    return Plot(figure, "The curves are exact, and invert Equation 4.4.8.")


def figure_4_5_1(options: DatasetsView, margins: dict[str, Path]) -> Plot:
    """Figure 4.5.1: geometric and data margins.

    Each dot is a test image, and misclassified images lie at the lower left. The bars at the edges
    count the images. The dashed line is Theorem 4.4.4's lower bound. As in the thesis, the attack
    may push pixels beyond black and white.
    """
    datasets = read_margins(options, margins)
    return Plot(plot_margins(datasets), describe_margins(datasets, "data_free"))


def figure_4_5_1_box(options: DatasetsView, margins: dict[str, Path]) -> Plot:
    """Figure 4.5.1 in the pixel box.

    The pixel box is the set of images whose pixels stay between 0 and 1, as Table 4.2's attack
    must keep them. A black pixel can only brighten, so where many pixels are black, each predicted
    label gets its own slope. Each dot is a test image. Robust images lie above the dotted line.
    """
    datasets = read_margins(options, margins)
    return Plot(plot_box(datasets), describe_margins(datasets, "data_box"))


def figure_4_5_1_certificates(options: DatasetsView, margins: dict[str, Path]) -> Plot:
    """Certificates for Figure 4.5.1.

    Left: the radius that each certificate proves safe, against the distance at which the attack
    found an error. No dot may lie above the diagonal. The first-order certificate uses the score's
    gradient and a bound on the rest, the second-order one adds the score's curvature, and the
    convex one suits narrow kernels. Right: each image's true data margin lies on a segment, from
    its best proven radius to the attack's distance, which is the dot. Most segments are too short
    to see. Pixels stay between 0 and 1.
    """
    datasets = read_margins(options, margins)
    return Plot(plot_certificates(datasets), describe_margins(datasets, "data_box"))


def plot_margins(datasets: list[Margins]) -> Figure:
    figure, axes = panels(len(datasets), columns=2, row_height=3.4, extra_height=0)
    for panel, margins in zip(axes, datasets, strict=True):
        frame = margins.frame[np.isfinite(margins.frame["data_free"])]
        geometric, data = frame["geometric"], frame["data_free"]
        panel.plot(geometric, data, "o", **_DOTS)
        if "theorem_4_4_4" in frame:
            # The bound is odd, so each image gives a point of it on both sides.
            bound = np.c_[geometric.abs(), frame["theorem_4_4_4"]][np.argsort(geometric.abs())]
            panel.plot(*np.r_[-bound[::-1], bound].T, "k--", linewidth=1, label="Theorem 4.4.4")
            panel.legend(loc="upper left")
        panel.set(xlabel="Geometric margin", ylabel="Data margin (L2)", box_aspect=1)
        panel.locator_params("x", nbins=5)
        panel.grid()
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
            if "theorem_4_4_4" in frame:
                bound = np.sign(geometric) * frame["theorem_4_4_4"]
                panel.plot(geometric, bound, "k--", linewidth=1, label="Theorem 4.4.4")
            panel.axhline(margins.eps, color=COLOURS[2], linestyle=":", label="The attack's radius")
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
    panel.axline(
        (0, 0), slope=1, color="k", linestyle="--", linewidth=1, label="A perfect certificate"
    )
    title = "Median of radius / distance" if dots else "No certificate"
    panel.legend(dots, shares, title=title, loc="upper left", markerscale=2.5)
    panel.set(xlabel="Distance to the error found (L2)", ylabel="Radius proven safe (L2)")


def _plot_brackets(panel: Axes, frame: pd.DataFrame, label: str) -> None:
    found = frame["data_box"]
    proven = np.sign(found) * frame.filter(list(_CERTIFICATES)).max(axis=1).fillna(0)
    panel.vlines(
        frame["geometric"], proven, found, "0.25", linewidth=0.8, label="Range of the data margin"
    )
    # Most segments are too short to see.
    panel.plot(frame["geometric"], found, "o", color="0.25", **_DOTS)
    width = (1 - proven / found).median()
    panel.set(
        title=f"{label}: median segment {100 * width:.2g}% of the distance",
        xlabel="Geometric margin",
        ylabel="Data margin (L2)",
    )
    panel.locator_params("x", nbins=5)


def describe_margins(datasets: list[Margins], column: str) -> str:
    parts = []
    for margins in datasets:
        missing, sigma = int(np.isinf(margins.frame[column]).sum()), margins.header.get("sigma")
        model = (
            f"an RBF SVM of bandwidth σ = {sigma:.3g}"
            if sigma
            else margins.header["settings"]["model"]
        )
        parts.append(
            f"{margins.label}: {model}, "
            f"the first {len(margins.frame):,} test images in the thesis's order"
            + (f", of which {missing} have no error found and are not drawn." if missing else ".")
        )
    return "A data margin is found by PGD up to the first error, and then bisection. " + " ".join(
        parts
    )


def figure_margin_study(options: DatasetsView, margins: dict[str, Path]) -> Plot:
    """When the margins are proportional.

    Each dot is a test image, and each panel is a kind of kernel or a network's last layer. A line
    has the slope that the margins would have if the score f were linear near the image: the length
    of the weights w over the mean length of the gradient ∇f. Each data set's last panel compares
    that slope with the measured one, for all its models.
    """
    studies = read_margins(options, margins)
    note = (
        f"Unless marked, data margins are L2 distances in the pixel box. {describe_study(studies)}"
    )
    return Plot(plot_margin_study(studies), note)


def plot_margin_study(studies: list[Margins]) -> Figure:
    rows = math.ceil((max(study.frame["family"].nunique() for study in studies) + 1) / _COLUMNS)
    figure, grid = new_figure(
        rows * len(studies), _COLUMNS, height=1.65 * rows * len(studies) + 0.5
    )
    for study, axes in zip(studies, grid.reshape(len(studies), -1), strict=True):
        families = list(study.frame.groupby("family", sort=False))
        for panel, (family, frame) in zip(axes, families, strict=False):
            _scatter(panel, frame)
            name = plain(study.families[str(family)])
            panel.set_title(f"{plain(study.label)}\n{name}", fontsize=7.5)
        _slopes(axes[len(families)], study.frame)
        for panel in axes[len(families) + 1 :]:
            panel.remove()
    legend_below(figure, columns=4, markerscale=1.5)
    return figure


def _scatter(panel: Axes, family: pd.DataFrame) -> None:
    for index, model in enumerate(study_models(family)):
        bandwidth, geometric = model["bandwidth"].iloc[0], geometric_margins(model)
        colour, label = "0.35", None
        if not math.isnan(bandwidth):
            colour, label = COLOURS[index % len(COLOURS)], f"Bandwidth {bandwidth:g}"
        marker = "os^v"[index % 4]
        look: dict[str, Any] = {"ms": 2, "mew": 0, "label": label, "zorder": 2 - index / 100}
        panel.plot(geometric, model["data_box"], marker, color=colour, **look)
        ends = pd.Series([geometric.min(), geometric.max()])
        panel.plot(ends, ends * predicted_slope(model), color=colour, linewidth=0.5)
    panel.plot([], [], color="0.35", linewidth=0.5, label=r"Slope $\|w\|$ / mean $\|\nabla f\|$")
    panel.set(xlabel="Geometric margin", ylabel="Data margin")
    panel.locator_params("x", nbins=2)


def _slopes(panel: Axes, frame: pd.DataFrame) -> None:
    models = study_models(frame)
    predicted = [predicted_slope(model) for model in models]
    for key, marker, label in (("data_free", "o", "No pixel box"), ("data_box", "+", "Pixel box")):
        slopes = [proportionality(geometric_margins(model), model[key])[0] for model in models]
        panel.loglog(predicted, slopes, marker, color="k", fillstyle="none", mew=0.6, label=label)
    ends = min(predicted), max(predicted)
    panel.plot(ends, ends, color="0.35", linewidth=0.5)
    panel.set(xlabel="Predicted slope", ylabel="Measured slope")
    panel.set_title("All of these models", fontsize=7.5)
    panel.tick_params(which="minor", labelbottom=False, labelleft=False)


def margin_study(options: DatasetsView, margins: dict[str, Path]) -> Table:
    """Slopes of the margins.

    The margins are proportional where the length of the score's gradient varies little between
    images. That length also sets the slope.
    """
    studies = read_margins(options, margins)
    rows = [_row(study, model) for study in studies for model in study_models(study.frame)]
    columns = [
        *NAMES,
        number("Bandwidth", "bandwidth", "g", numeric=False),
        number("Robust", "robust", ".0f"),
        number("Variation", "gradient_variation", ".1f"),
        number("Predicted slope", "predicted_slope", ".3g"),
        number("Slope", "slope_free", ".3g"),
        number("Correlation", "correlation_free", ".4f"),
        number("Slope, box", "slope_box", ".3g"),
        number("Correlation, box", "correlation_box", ".4f"),
    ]
    note = (
        "Slope and Correlation are of the data margin against the geometric margin, without and "
        "with the pixel box. The predicted slope is the length of the weights over the gradient's "
        "mean length. Variation is the standard deviation of the gradient's length, in percent of "
        "its mean. Robust is the percentage of images with a data margin above the radius. "
        f"{describe_study(studies)}"
    )
    return Table(rows, columns, note)


def describe_study(studies: list[Margins]) -> str:
    sizes = (
        f"{study.label}: {len(study_models(study.frame)[0]):,} test images, SVMs on "
        f"{study.header['training_images']:,} training images."
        for study in studies
    )
    return f"{_BOX} A bandwidth is a fraction of its diameter. {' '.join(sizes)}"


def _row(study: Margins, model: pd.DataFrame) -> dict[str, Any]:
    family, gradient = model["family"].iloc[0], model["gradient_norm"]
    row = {
        "dataset": study.dataset,
        "model": family,
        "dataset_label": study.label,
        "label": study.families[family],
        "bandwidth": model["bandwidth"].iloc[0],
        "n": len(model),
        "natural": 100 * (model["functional"] > 0).mean(),
        "robust": 100 * (model["data_box"] > study.eps).mean(),
        "gradient_variation": round(100 * gradient.std() / gradient.mean(), 6),
        "predicted_slope": predicted_slope(model),
    }
    for kind in ("free", "box"):
        data = model[f"data_{kind}"]
        slope, correlation = proportionality(geometric_margins(model), data)
        row |= {f"slope_{kind}": slope, f"correlation_{kind}": correlation}
        row[f"no_error_{kind}"] = int(np.isinf(data).sum())
    return row
