"""The training curves behind Table 5.1."""

import math
from pathlib import Path

import pandas as pd

from advsimple.pipeline.config.views import RetrainingView
from advsimple.reporting.retraining import describe_retraining, read_retraining
from advsimple.reporting.style import Plot, legend_below, new_figure

_CURVES = (
    ("test", "correct", "o-", "Natural, test"),
    ("test", "robust", "s-", "PGD-20, test"),
    ("validation", "robust", "^--", "PGD-20, validation"),
    ("train", "robust", "v:", "PGD-20, training"),
)


def draw(options: RetrainingView, histories: dict[str, list[Path]], thesis: Path) -> Plot:
    """Training curves for Table 5.1.

    Each panel is a row of Table 5.1.
    """
    rows = read_retraining(options, histories, thesis)
    figure, (axes, below) = new_figure(
        2, len(rows), height=3.8, sharex="col", sharey="row", height_ratios=(2, 1)
    )
    for panel, lower, row in zip(axes, below, rows, strict=True):
        runs = pd.concat(row.runs)
        probes = runs[runs["attack"] == "pgd"]
        for split, column, style, label in _CURVES:
            curve = 100 * probes[probes["split"] == split].groupby("step")[column].mean()
            panel.plot(curve.index, curve, style, ms=2.5, linewidth=1, label=label)
        chosen = 100 * runs[runs["attack"] == "strongest"].groupby("step")["robust"].mean()
        panel.plot(chosen.index, chosen, "k*", ms=6, label="Chosen, strongest attack")
        panel.axhline(
            100 / row.classes, color="0.6", linewidth=0.6, zorder=0, label="Constant classifier"
        )
        printed = [row.thesis[cell] for cell in ("natural_init", "robust_init", "robust_peak")]
        look = {"color": "0.3", "mfc": "none", "ms": 4, "label": "The thesis's starts and peak"}
        panel.plot([0, 0, len(row.losses)], printed, "D", **look)
        trained = "last layer" if row.options.last_layer_only else "all layers"
        reset = ", reset" if row.options.reinitialised else ""
        base = f"{row.options.base.title()} {'stand-in' if row.stand_in else 'base'}"
        title = f"{base}\n{trained}{reset}\n{row.statistics} statistics"
        panel.set_title(title, fontsize=6.5)
        panel.set_ylim(-3, 103)
        lower.semilogy(range(1, len(row.losses) + 1), row.losses, color="0.2", linewidth=0.6)
        lower.axhline(math.log(row.classes), color="0.6", linewidth=0.6, zorder=0)
        lower.set_xlabel("Updates")
    axes[0].set_ylabel("Accuracy (%)")
    below[0].set_ylabel("Training loss")
    legend_below(figure, columns=3)
    return Plot(figure, describe_retraining(rows, options.dataset_label))
