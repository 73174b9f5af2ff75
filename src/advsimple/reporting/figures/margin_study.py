"""Data margin against geometric margin for every kind of model."""

import math
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from advsimple.pipeline.config.views import MarginsView
from advsimple.reporting.proportionality import (
    Margins,
    geometric_margins,
    predicted_slope,
    proportionality,
    read_margins,
    study_models,
)
from advsimple.reporting.style import COLOURS, Plot, legend_below, new_figure, plain
from advsimple.reporting.tables.margin_study import describe_study

_COLUMNS = 4


def draw(options: MarginsView, margins: dict[str, Path]) -> Plot:
    """When the margins are proportional.

    Data margin against geometric margin for each kernel family and a network's last layer, with the
    slope that a first-order argument predicts (section 4.5's open questions).
    """
    studies = read_margins(options, margins)
    note = f"Data margins are L2 distances in the pixel box. {describe_study(studies)}"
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
        panel.plot(geometric, model["data_box"], marker, color=colour, ms=2, mew=0, label=label)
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
