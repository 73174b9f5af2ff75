"""Table 5.1, and how its training went."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from advsimple.pipeline.config.views import STAND_IN, RetrainingView
from advsimple.reporting.proportions import accuracy
from advsimple.reporting.retraining import KEYS, Retrained, describe_retraining, read_retraining
from advsimple.reporting.tables.accuracy import STAND_IN_NOTE
from advsimple.reporting.tables.table import MISSING, Column, Row, Table, number, percent, text

CELLS = {
    "natural_init": "Nat init",
    "robust_init": "Rob init",
    "robust_peak": "Rob peak",
    "robust_peak_train": "Rob peak (train)",
}
# A last layer has converged if its loss is this near the other start's, and no further above the
# constant classifier's.
LOSS_TOLERANCE = 0.01
_ANSWERS = {True: "Y", False: "N", None: MISSING}
_BASE = Column("Base", lambda row: row["base"].title() + STAND_IN * row["stand_in"], numeric=False)


def table_5_1(options: RetrainingView, histories: dict[str, list[Path]], thesis: Path) -> Table:
    """Table 5.1: retraining embeddings.

    A network is trained again on all classes, this time against an attack. Finetune says whether
    only its last layer trains, and Rand whether the layers that train start from random weights.
    """
    rows = read_retraining(options, histories, thesis)
    values = _measured_rows(rows)
    columns = [
        _BASE,
        _answer("Finetune", "last_layer_only"),
        _answer("Rand", "reinitialised"),
        *(_beside_thesis(title, key) for key, title in CELLS.items()),
    ]
    note = (
        f"{describe_retraining(rows, options.dataset_label)} Natural and robust accuracy in "
        "percent, with the thesis's CIFAR-10 value in brackets. Init is before training, on "
        f"{values[0]['n']:,} test images. Robust is under PGD-20. As in the thesis, the peak is a "
        "maximum over evaluations, which flatters."
    )
    shown = [row for row in values if row["as_printed"]]
    if any(row["peak_n"] != row["n"] for row in shown):
        starts = ", ".join(f"{row['sample_robust_init']:.1f}" for row in shown)
        note += f" Compare it with Rob init on the same images, which is, row by row, {starts}."
    note += f" {STAND_IN_NOTE}" * any(row.stand_in for row in rows)
    return Table(values, columns, note, shown=shown)


def diagnostics(options: RetrainingView, histories: dict[str, list[Path]], thesis: Path) -> Table:
    """How Table 5.1's training went.

    The loss is convex in the last layer, so from its old weights and from random ones it must end
    at the same value. A last layer can also become constant, so it must end no higher than that.
    """
    rows = read_retraining(options, histories, thesis)
    values = _measured_rows(rows)
    columns = [
        _BASE,
        _answer("Rand", "reinitialised"),
        text("Statistics", "statistics"),
        number("Updates", "updates", ","),
        number("Loss", "loss", ".3f"),
        number("Its fall", "loss_fall", ".3f"),
        number("Gap", "loss_gap", ".3f"),
        _answer("Converged", "converged"),
        percent("Chosen, natural", "chosen_natural", interval=False),
        percent("Chosen, robust", "chosen_robust"),
    ]
    note = (
        f"{describe_retraining(rows, options.dataset_label)} Statistics are batch normalisation's; "
        "the thesis's moved. Loss is the adversarial loss in the last tenth of training, its fall "
        "is from the tenth before, and the gap is from the other start's loss on the same batches. "
        f"Converged allows {LOSS_TOLERANCE}. Chosen is the checkpoint that did best on validation, "
        f"under the strongest attack on {values[0]['chosen_n']:,} test images, with a 95% "
        "interval. The constant classifier's values are for classes of equal size."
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


def _answer(title: str, key: str) -> Column:
    return Column(title, lambda row: _ANSWERS[row.get(key)], numeric=False)


def _beside_thesis(title: str, key: str) -> Column:
    ours = percent(title, key, interval=False).cell

    def cell(row: Row) -> str:
        theirs = row[f"thesis_{key}"]
        return f"{ours(row)} ({MISSING if pd.isna(theirs) else format(theirs, 'g')})"

    return Column(title, cell)
