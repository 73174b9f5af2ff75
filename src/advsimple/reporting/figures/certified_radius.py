"""Certified accuracy against radius, on every test image, with the published figures."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from advsimple.pipeline.config.views import ModelsView
from advsimple.reporting.proportions import accuracy_beyond, trivial_accuracy
from advsimple.reporting.results import (
    NORM_NAMES,
    Attacks,
    Result,
    by_dataset,
    on_common_images,
    read_results,
)
from advsimple.reporting.style import COLOURS, Plot, legend_below, panels, plain
from advsimple.reporting.tables.table import Row, read_csv

_LARGEST_RADIUS = 1.5  # times the data set's largest


def draw(options: ModelsView, attacks: Attacks, published: Path) -> Plot:
    """Certified accuracy of kernel classifiers.

    The share of test images that are classified correctly, and for which it is proven that no
    change within the radius alters that. A constant classifier reaches the dotted line.
    """
    groups = by_dataset(read_results(options, attacks, every_radius=True))
    # The panel with the published figures needs room for their names.
    widths = [1.7 if group[0].dataset in options.ten_class_mnist else 1 for group in groups]
    shape: dict[str, Any] = {"width_ratios": widths} if len(groups) <= 3 else {}
    figure, axes = panels(len(groups), columns=3, row_height=2.4, sharey=True, **shape)
    notes = []
    for panel, group in zip(axes, groups, strict=True):
        group = on_common_images(group)
        records = read_csv(published) if group[0].dataset in options.ten_class_mnist else []
        shown = _draw(panel, group, records)
        models = " and ".join(f"“{label}”" for label in shown) or "no certified model"
        notes.append(f"{group[0].dataset_label}: {models}, on {len(group[0].sample()):,} images.")
    axes[0].set_ylabel("Certified accuracy (%)")
    legend_below(figure, columns=4)
    return Plot(figure, " ".join(["Each marked radius shows its best model.", *notes]))


def _draw(panel: Axes, group: list[Result], records: Sequence[Row]) -> list[str]:
    """Draw the best model for each of the data set's radii, and return their labels."""
    first, marked = group[0], sorted({result.eps for result in group})
    radii, shown = np.linspace(0, _LARGEST_RADIUS * marked[-1], 301), []
    styles = itertools.cycle(("-", "--", "-."))
    for eps in marked:
        rivals = [each for each in group if each.eps == eps and "certified" in each.runs[0]]
        if not rivals:
            continue
        best = max(rivals, key=lambda result: _proven(result, np.array(result.eps)))
        if best.label not in shown:
            shown.append(best.label)
            panel.plot(radii, _proven(best, radii), next(styles), color=COLOURS[0])
        value = float(_proven(best, np.array(eps)))
        panel.plot(eps, value, "o", color=COLOURS[0], label="Ours, deterministic", zorder=3)
        look: dict[str, Any] = {
            "color": COLOURS[0],
            "weight": "bold",
            "textcoords": "offset points",
        }
        look |= {"xytext": (-5, -4), "ha": "right", "va": "top"} if records else {"xytext": (3, 4)}
        panel.annotate(f"{value:.1f}", (eps, value), **look)
    _draw_records(panel, [record for record in records if record["eps"] <= radii[-1]])
    trivial = trivial_accuracy(first.runs[0]["label"])
    panel.axhline(trivial, color="0.3", linestyle=":", linewidth=0.8, label="Best constant")
    panel.set(
        title=plain(first.dataset_label),
        xlabel=f"{NORM_NAMES[first.norm]} radius",
        xlim=(0, radii[-1]),
        ylim=(0, 100),
    )
    return shown


def _draw_records(panel: Axes, records: list[Row]) -> None:
    """Name the points in a column at the right, from the top down."""
    ranked = sorted(records, key=lambda record: (record["eps"], -record["certified"]))
    for place, record in enumerate(ranked):
        point, kind = (record["eps"], record["certified"]), record["guarantee"]
        fill = COLOURS[1] if kind == "deterministic" else "none"
        panel.plot(*point, "s", color=COLOURS[1], mfc=fill, ms=3.5, label=f"Published, {kind}")
        panel.annotate(
            f"{record['label'].partition(',')[0]} {record['certified']:.1f}",
            point,
            (0.75, 0.97 - 0.085 * place),
            textcoords="axes fraction",
            color=COLOURS[1],
            size=6,
            va="center",
            arrowprops={"arrowstyle": "-", "color": "0.75", "linewidth": 0.4, "relpos": (0, 0.5)},
        )


def _proven(result: Result, radii: np.ndarray) -> np.ndarray:
    return accuracy_beyond(pd.concat(result.runs), "certified", radii)
