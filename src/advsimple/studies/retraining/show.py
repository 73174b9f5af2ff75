"""Table 5.1, and how its training went."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator

from advsimple.methods.training import RetrainingRow
from advsimple.pipeline.config.load import STAND_IN
from advsimple.reporting.accuracy import STAND_IN_NOTE, accuracy
from advsimple.reporting.results import threat_name
from advsimple.reporting.style import Plot, legend_below, new_figure
from advsimple.reporting.table import (
    MISSING,
    Column,
    Row,
    Table,
    answer,
    number,
    percent,
    read_csv,
    text,
)
from advsimple.storage.frames import read_frame
from advsimple.studies.retraining.study import RetrainingView

# What tells the thesis's rows apart.
KEYS = ("base", "last_layer_only", "reinitialised")
CELLS = {
    "natural_init": "Natural, at the start",
    "robust_init": "Robust, at the start",
    "robust_peak": "Robust, peak",
    "robust_peak_train": "Robust, peak on training images",
}
# A last layer has converged if its loss is this near the other start's, and no further above the
# constant classifier's.
LOSS_TOLERANCE = 0.01
ROW_NAMES = [
    Column("Base", lambda row: row["base"].title() + STAND_IN * row["stand_in"], ["base"], False),
    answer("Trains", "last_layer_only", "last layer", "all layers"),
    answer("Weights", "reinitialised", "reset", "kept"),
]
_CURVES = (
    ("test", "correct", "o-", "Natural, test"),
    ("test", "robust", "s-", "PGD-20, test"),
    ("validation", "robust", "^--", "PGD-20, validation"),
    ("train", "robust", "v:", "PGD-20, training"),
)


@dataclass(frozen=True)
class Retrained:
    options: RetrainingRow
    classes: int
    training_images: int
    # One frame for each seed.
    runs: list[pd.DataFrame]
    # The first seed's training loss, step by step.
    losses: list[float]
    # About the strongest attack, on any seed.
    doubts: list[str]
    # The best constant's accuracy on the curve's test images.
    trivial: float
    stand_in: bool
    # The thesis's row, whose cells are NaN where it left them empty.
    thesis: dict[str, Any]

    @property
    def statistics(self) -> str:
        return "moving" if self.options.moving_statistics else "frozen"


def read_retraining(
    view: RetrainingView, histories: dict[str, list[Path]], thesis: Path
) -> list[Retrained]:
    rows, printed = [], {tuple(row[key] for key in KEYS): row for row in read_csv(thesis)}
    for name, options in view.rows.items():
        runs, headers = zip(*map(read_frame, histories[name]), strict=True)
        classes, size, losses = (
            headers[0][key] for key in ("classes", "training_images", "losses")
        )
        doubts = dict.fromkeys(doubt for header in headers for doubt in header["doubts"])
        trivial = headers[0]["trivial"]
        beside = options.base in view.stand_ins, printed[tuple(getattr(options, k) for k in KEYS)]
        rows.append(
            Retrained(options, classes, size, list(runs), losses, list(doubts), trivial, *beside)
        )
    return rows


def describe_retraining(rows: list[Retrained], dataset_label: str) -> str:
    row = rows[0]
    run, eps = row.runs[0], row.options.radius
    probes = ((run["split"] == "test") & (run["step"] == 0) & (run["attack"] == "pgd")).sum()
    threat = threat_name(row.options.norm, eps)
    seeds = f" Means over {len(row.runs)} seeds." if len(row.runs) > 1 else ""
    return (
        f"{dataset_label}, {row.classes} classes, {threat}, {row.training_images:,} training "
        f"images. During training, each evaluation is on {probes:,} images.{seeds}"
    )


def table_5_1(options: RetrainingView, histories: dict[str, list[Path]], thesis: Path) -> Table:
    """Table 5.1: retraining embeddings.

    A base network is trained again, this time against an attack. The natural base was first trained
    on clean images, the robust one against an attack, and the random one not at all. The layers
    that train either keep their weights or are reset to random ones.
    """
    rows = read_retraining(options, histories, thesis)
    values = _measured_rows(rows)
    columns = [*ROW_NAMES, *(_beside_thesis(title, key) for key, title in CELLS.items())]
    note = (
        "Accuracies are in percent, with the thesis's value for CIFAR-10 in brackets. Robust is "
        "under 20 steps of PGD. As in the thesis, the peak is the best of several evaluations, "
        f"which flatters. {describe_retraining(rows, options.dataset_label)} The start is measured "
        f"on {values[0]['n']:,} test images."
    )
    shown = [row | {"places": [place]} for place, row in enumerate(values) if row["as_printed"]]
    if any(row["peak_n"] != row["n"] for row in shown):
        starts = ", ".join(f"{row['sample_robust_init']:.1f}" for row in shown)
        note += f" On the peak's images, robust accuracy at the start is, row by row, {starts}."
    note += " The robust base is the network that the last row trains." * options.reuses_last_row
    note += f" {STAND_IN_NOTE}" * any(row.stand_in for row in rows)
    return Table(values, columns, note, shown=shown)


def retraining_diagnostics(
    options: RetrainingView, histories: dict[str, list[Path]], thesis: Path
) -> Table:
    """How Table 5.1's training went.

    The loss is convex in the last layer's weights, so training must end at the same loss whether
    those weights were kept or reset. That loss must also be no higher than a constant classifier's.
    A row that meets both conditions has converged.
    """
    rows = read_retraining(options, histories, thesis)
    values = _measured_rows(rows)
    columns = [
        *ROW_NAMES,
        text("Statistics", "statistics"),
        number("Updates", "updates", ","),
        number("Loss", "loss", ".3f"),
        number("Last fall", "loss_fall", ".3f"),
        number("Gap", "loss_gap", ".3f"),
        answer("Converged", "converged"),
        percent("Chosen, natural", "chosen_natural", interval=False),
        percent("Chosen, robust", "chosen_robust"),
    ]
    note = (
        "Statistics says whether batch normalisation went on learning, as it did in the thesis. "
        "Loss is the loss under attack in the last tenth of training, and Last fall is its fall "
        "from the tenth before. Gap is its distance from the loss with the other starting weights, "
        f"on the same batches. Converged allows {LOSS_TOLERANCE}. Chosen is the checkpoint that "
        f"did best on validation images. It is measured on {values[0]['chosen_n']:,} test images "
        "under the strongest attack, in percent with a 95% interval. The constant classifier's "
        f"values are for classes of equal size. {describe_retraining(rows, options.dataset_label)}"
    )
    for place, row in enumerate(rows, 1):
        if row.doubts:
            note += f" Suspect: row {place}: {'; '.join(row.doubts).removesuffix('.')}."
    constant = {"base": "constant", "stand_in": False, "statistics": MISSING}
    constant |= {"loss": values[0]["constant_loss"], "chosen_natural": values[0]["chance"]}
    return Table(values, columns, note, shown=[*values, constant])


def _measured_rows(rows: list[Retrained]) -> list[dict[str, Any]]:
    values = [_measured(row) for row in rows]
    for row in values:
        alike = [other for other in values if other["base"] == row["base"]]
        # Where a row was run both ways, the thesis's cells are those with its moving statistics.
        moved = any(other["statistics"] == "moving" for other in alike)
        row["as_printed"] = row["statistics"] == "moving" or not moved
        starts = [other["loss"] for other in alike if other["statistics"] == row["statistics"]]
        if row["last_layer_only"] and len(starts) > 1:
            row["loss_gap"] = max(starts) - min(starts)
            row["converged"] = (
                max(row["loss_gap"], row["loss"] - row["constant_loss"]) <= LOSS_TOLERANCE
            )
    return values


def _measured(row: Retrained) -> dict[str, Any]:
    def at_start(run: pd.DataFrame) -> pd.DataFrame:
        tested = run["split"].isin(["test", "rest of test"])
        return run[tested & (run["step"] == 0) & (run["attack"] == "pgd")]

    def at_peak(run: pd.DataFrame, split: str) -> pd.Series:
        probes = run[(run["split"] == split) & (run["attack"] == "pgd")]
        return probes["robust"][probes["step"] == probes.groupby("step")["robust"].mean().idxmax()]

    # One row for each tenth of training.
    losses = np.repeat(row.losses, 10).reshape(10, -1)
    starts = [at_start(run) for run in row.runs]
    chosen = [run[run["attack"] == "strongest"] for run in row.runs]
    return {
        **{key: getattr(row.options, key) for key in KEYS},
        "stand_in": row.stand_in,
        "n": len(starts[0]),
        **accuracy("natural_init", [run["correct"] for run in starts]),
        **accuracy("robust_init", [run["robust"] for run in starts]),
        "peak_n": len(at_peak(row.runs[0], "test")),
        **accuracy("sample_robust_init", [run["robust"][run["split"] == "test"] for run in starts]),
        **accuracy("robust_peak", [at_peak(run, "test") for run in row.runs]),
        **accuracy("robust_peak_train", [at_peak(run, "train") for run in row.runs]),
        "chosen_n": len(chosen[0]),
        **accuracy("chosen_natural", [run["correct"] for run in chosen]),
        **accuracy("chosen_robust", [run["robust"] for run in chosen]),
        "statistics": row.statistics,
        "updates": len(row.losses),
        "loss": float(losses[-1].mean()),
        "loss_fall": losses[-2].mean() - losses[-1].mean(),
        "constant_loss": math.log(row.classes),
        "peak_trivial": row.trivial,
        "chance": 100 / row.classes,
        "norm": row.options.norm,
        "eps": row.options.eps,
        **{f"thesis_{cell}": row.thesis[cell] for cell in CELLS},
    }


def _beside_thesis(title: str, key: str) -> Column:
    ours = percent(title, key, interval=False).cell

    def cell(row: Row) -> str:
        theirs = row[f"thesis_{key}"]
        return f"{ours(row)} ({MISSING if pd.isna(theirs) else format(theirs, 'g')})"

    return Column(title, cell, [key, f"{key}_std", f"thesis_{key}"])


def figure_retraining(
    options: RetrainingView, histories: dict[str, list[Path]], thesis: Path
) -> Plot:
    """Training curves for Table 5.1.

    Each column is one retraining. Above are its accuracies on clean images and under 20 steps of
    PGD. The star is the checkpoint that did best on validation images, under our strongest attack.
    Below is the loss on attacked training images. Frozen statistics means that batch normalisation
    did not go on learning.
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
        look = {"color": "0.3", "mfc": "none", "ms": 4, "label": "The thesis's start and peak"}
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
        lower.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        lower.yaxis.set_major_formatter("{x:g}")
        lower.minorticks_off()
    axes[0].set_ylabel("Accuracy (%)")
    below[0].set_ylabel("Training loss")
    legend_below(figure, columns=3)
    return Plot(figure, describe_retraining(rows, options.dataset_label))
