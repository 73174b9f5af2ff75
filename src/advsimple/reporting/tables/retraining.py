"""Table 5.1."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from advsimple.pipeline.config.views import RetrainingView
from advsimple.reporting.proportions import accuracy
from advsimple.reporting.retraining import Retrained, describe_retraining, read_retraining
from advsimple.reporting.tables.table import (
    MISSING,
    Column,
    Row,
    Table,
    number,
    percent,
    read_csv,
    text,
)

CELLS = {
    "natural_init": "Natural, start",
    "robust_init": "Robust, start",
    "robust_peak": "Robust, peak",
    "robust_peak_train": "Peak, training",
}
_TRAINED = {True: "last layer", False: "all", None: MISSING}
_RESET = {True: "yes", False: "no", None: MISSING}
_KEYS = ("base", "last_layer_only", "reinitialised")


def table_5_1(options: RetrainingView, histories: dict[str, list[Path]], thesis: Path) -> Table:
    """Table 5.1: retraining embeddings.

    Adversarial retraining of a network's last layer, or of all its layers, on all classes.
    """
    rows = read_retraining(options, histories)
    reported = {tuple(row[key] for key in _KEYS): row for row in read_csv(thesis)}
    values = []
    for row in rows:
        theirs = reported[tuple(getattr(row.options, key) for key in _KEYS)]
        values.append(_measured(row) | {f"thesis_{cell}": theirs[cell] for cell in CELLS})
    columns = [
        Column("Base", lambda row: row["base"].title(), numeric=False),
        Column("Trained", lambda row: _TRAINED[row.get("last_layer_only")], numeric=False),
        Column("Reset", lambda row: _RESET[row.get("reinitialised")], numeric=False),
        text("Statistics", "statistics"),
        *(_beside_thesis(title, key) for key, title in CELLS.items()),
        percent("Chosen, natural", "chosen_natural", interval=False),
        percent("Chosen, robust", "chosen_robust"),
        number("Loss", "loss", ".2f"),
        number("Its fall", "loss_fall", ".2f"),
    ]
    note = (
        f"{describe_retraining(rows, options.dataset_label)} Percent; in brackets, the "
        "thesis's CIFAR-10 value. Start and peak are under PGD-20. As in the thesis, the peak is a "
        "maximum over test evaluations, which flatters. Chosen is the checkpoint that did best on "
        "validation, under "
        f"the strongest attack on {values[0]['chosen_n']:,} test images, with a 95% interval. "
        "Statistics are batch normalisation's; the thesis's moved. Loss is the adversarial "
        "loss in the last tenth of training, and its fall is from the tenth before. The constant "
        "classifier's values are for classes of equal size."
    )
    for place, row in enumerate(rows, 1):
        if row.doubts:
            note += f" Suspect: row {place}: {'; '.join(row.doubts).removesuffix('.')}."
    chance = dict.fromkeys([*CELLS, "chosen_natural"], values[0]["chance"])
    constant = {"base": "constant", "statistics": MISSING, "loss": values[0]["constant_loss"]}
    return Table(values, columns, note, shown=[*values, constant | chance])


def _measured(row: Retrained) -> dict[str, Any]:
    def at_start(run: pd.DataFrame) -> pd.DataFrame:
        return run[(run["step"] == 0) & (run["split"] == "test") & (run["attack"] == "pgd")]

    def at_peak(run: pd.DataFrame, split: str) -> pd.Series:
        probes = run[(run["split"] == split) & (run["attack"] == "pgd")]
        return probes["robust"][probes["step"] == probes.groupby("step")["robust"].mean().idxmax()]

    # One row for each tenth of training.
    losses = np.repeat(row.losses, 10).reshape(10, -1)
    starts = [at_start(run) for run in row.runs]
    chosen = [run[run["attack"] == "strongest"] for run in row.runs]
    return {
        **{key: getattr(row.options, key) for key in _KEYS},
        "n": len(starts[0]),
        **accuracy("natural_init", [run["correct"] for run in starts]),
        **accuracy("robust_init", [run["robust"] for run in starts]),
        **accuracy("robust_peak", [at_peak(run, "test") for run in row.runs]),
        **accuracy("robust_peak_train", [at_peak(run, "train") for run in row.runs]),
        "chosen_n": len(chosen[0]),
        **accuracy("chosen_natural", [run["correct"] for run in chosen]),
        **accuracy("chosen_robust", [run["robust"] for run in chosen]),
        "statistics": row.statistics,
        "loss": losses[-1].mean(),
        "loss_fall": losses[-2].mean() - losses[-1].mean(),
        "constant_loss": math.log(row.classes),
        "chance": 100 / row.classes,
        "norm": row.options.norm,
        "eps": row.options.eps,
    }


def _beside_thesis(title: str, key: str) -> Column:
    ours = percent(title, key, interval=False).cell

    def cell(row: Row) -> str:
        theirs = row.get(f"thesis_{key}")
        return f"{ours(row)} ({MISSING if pd.isna(theirs) else format(theirs, 'g')})"

    return Column(title, cell)
