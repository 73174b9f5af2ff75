"""Accuracy against radius: the attack's upper bound, and the certificate's lower bound."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from advsimple.pipeline.config.style import Style
from advsimple.pipeline.config.views import ModelsView
from advsimple.reporting.figures.featured import featured, mark_printed, name_points
from advsimple.reporting.proportions import accuracy_beyond, trivial_accuracy
from advsimple.reporting.results import (
    NORM_NAMES,
    Attacks,
    Result,
    by_dataset,
    on_common_images,
    read_results,
)
from advsimple.reporting.style import Plot, legend_below, panels, plain

_LARGEST_RADIUS = 1.5  # times the data set's own


def draw(options: ModelsView, attacks: Attacks) -> Plot:
    """Accuracy against radius.

    Selected models, as the attack is allowed larger changes. True robust accuracy lies
    below the solid line, and above the dashed one where there is a certificate.
    """
    note = "The models of a panel are compared on the same test images."
    return Plot(plot_accuracy_radius(read_results(options, attacks), options), note)


def plot_accuracy_radius(results: list[Result], view: ModelsView) -> Figure:
    groups = [group for group in by_dataset(results) if featured(group, view)]
    figure, axes = panels(len(groups), columns=1, row_height=2)
    for panel, group in zip(axes, groups, strict=True):
        colours = featured(group, view)
        shown = [result for result in group if result.model in colours]
        _draw(panel, on_common_images(shown, "searched"), colours, view.style)
    legend_below(figure, columns=3)
    return figure


def _draw(panel: Axes, group: list[Result], colours: dict[str, str], style: Style) -> None:
    first, labels = group[0], []
    radii = np.linspace(0, _LARGEST_RADIUS * first.eps, 301)
    for result in group:
        images, colour = pd.concat(result.runs), colours[result.model]
        upper = accuracy_beyond(images, "distance", radii)
        panel.plot(radii, upper, color=colour)
        labels.append((radii[-1], upper[-1], result.label, colour))
        if result.printed:
            mark_printed(panel, list(zip((0, result.eps), result.printed, strict=True)), colour)
        if "certified" in images:
            panel.plot(
                radii,
                accuracy_beyond(images, "certified", radii),
                "--",
                color=colour,
                linewidth=0.9,
            )
    panel.plot([], [], color="0.3", label="Under attack")
    if any("certified" in result.runs[0] for result in group):
        panel.plot([], [], "--", color="0.3", linewidth=0.9, label="Certified")
    trivial = trivial_accuracy(first.runs[0]["label"])
    panel.axhline(trivial, color="0.3", linestyle=":", linewidth=0.8, label="Best constant")
    panel.axvline(first.eps, color="0.7", linewidth=0.6, label="The tables' radius")
    panel.set(
        title=f"{plain(first.dataset_label)}, {len(first.runs[0]):,} images",
        xlabel=f"{NORM_NAMES[first.norm]} radius",
        ylabel="Accuracy (%)",
        xlim=(0, radii[-1]),
        ylim=(0, 100),
    )
    name_points(panel, labels, style)
