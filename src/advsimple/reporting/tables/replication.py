"""Table 4.2, measured and laid out as in the thesis."""

from pathlib import Path
from statistics import mode
from typing import Any

import pandas as pd

from advsimple.pipeline.config.views import STAND_IN, ModelsView
from advsimple.reporting.proportions import accuracy
from advsimple.reporting.results import Attacks, read_results, threat_name
from advsimple.reporting.tables.accuracy import STAND_IN_NOTE, accuracy_row, suspicion
from advsimple.reporting.tables.table import MISSING, Column, Row, Table, read_csv, text
from advsimple.storage.frames import read_frame

_READING = (
    "Accuracy in percent, with the thesis's in brackets. As in the thesis, Robust is the last of "
    "20 plain PGD steps, and the SVM rows weigh both classes equally. That attack is weak: the "
    "audit has the strongest. The thesis chose its SVMs' C by test accuracy, and we use its "
    "values, so their natural accuracies may flatter."
)
# The note names a row whose robust accuracy the audit lowers by more than this many points.
_OVERSTATED = 2


def table_4_2(
    options: ModelsView, attacks: Attacks, replications: dict[str, list[Path]], thesis: Path
) -> Table:
    """Table 4.2: natural and robust accuracy.

    Each model measured as the thesis measured its own. Only the robust network is trained against
    an adversary.
    """
    printed = {(row["dataset"], row["model"]): row for row in read_csv(thesis)}
    rows: list[dict[str, Any]] = []
    seen = set()
    for result in read_results(options, attacks, every_radius=True):
        rows.append(accuracy_row(result))
        # The thesis's values and its measurement belong to the first radius.
        if (name := f"{result.dataset}/{result.model}") not in seen:
            seen.add(name)
            theirs = printed.get((result.dataset, result.model), {})
            rows[-1] |= {f"thesis_{key}": theirs.get(key) for key in ("natural", "robust")}
            rows[-1] |= _replicated(replications[name], options.rows[name].balanced)
    measured = [row for row in rows if "replicated_n" in row]
    by_model: dict[str, dict[str, Any]] = {}
    for row in measured:
        by_model.setdefault(
            row["model"],
            {"model": row["model"], "label": row["label"].removesuffix(STAND_IN), "cells": {}},
        )["cells"][row["dataset"]] = row
    datasets = {row["dataset"]: row["dataset_label"] for row in measured}
    columns = [
        _column(*dataset, key) for dataset in datasets.items() for key in ("natural", "robust")
    ]
    notes = [
        _READING,
        *(_sizes([row for row in measured if row["dataset"] == name]) for name in datasets),
    ]
    if any(row["stand_in"] for row in measured):
        notes.append(f"† marks a stand-in. {STAND_IN_NOTE}")
    if any(row["replicated_seeds"] > 1 for row in measured):
        notes.append("± is the standard deviation over seeds.")
    notes += [*map(_overstatement, measured), *dict.fromkeys(map(suspicion, rows))]
    note = " ".join(filter(None, notes))
    return Table(rows, [text("Model", "label"), *columns], note, shown=list(by_model.values()))


def _replicated(paths: list[Path], balanced: bool) -> dict[str, Any]:
    if not paths:
        return {}
    runs, (header, *_) = zip(*map(read_frame, paths), strict=True)
    attacked = [run[run["attacked"]] for run in runs]

    def weighted(run: pd.DataFrame, column: str) -> pd.Series:
        shares = run["label"].map(run["label"].value_counts(normalize=True))
        return run[column] / (shares * run["label"].nunique()) if balanced else run[column]

    return {
        **accuracy("replicated_natural", [weighted(run, "correct") for run in runs]),
        **accuracy("replicated_robust", [weighted(run, "robust") for run in attacked]),
        "replicated_natural_n": len(runs[0]),
        "replicated_n": len(attacked[0]),
        "replicated_split": header["settings"]["split"],
        "replicated_seeds": len(runs),
    }


def _column(dataset: str, label: str, key: str) -> Column:
    def cell(shown: Row) -> str:
        if (row := shown["cells"].get(dataset)) is None:
            return MISSING
        spread, theirs = row.get(f"replicated_{key}_std"), row[f"thesis_{key}"]
        return (
            f"{row[f'replicated_{key}']:.2f}{'†' * row['stand_in']}"
            + ("" if spread is None else f" ± {spread:.2f}")
            + ("" if theirs is None else f" ({theirs:.2f})")
        )

    return Column(f"{label}, {key}", cell)


def _sizes(rows: list[dict[str, Any]]) -> str:
    """Give one data set's radius and usual sample, and the rows that have another."""

    def sample(row: Row) -> str:
        kind = "test" if row["replicated_split"] == "test" else "training"
        natural, robust = row["replicated_natural_n"], row["replicated_n"]
        return f"{natural:,} {kind} images" + (
            f", {robust:,} of them attacked" * (robust < natural)
        )

    usual = mode(map(sample, rows))
    others = "".join(f"; {row['label']}: {sample(row)}" for row in rows if sample(row) != usual)
    threat = threat_name(rows[0]["norm"], rows[0]["eps"])
    return f"{rows[0]['dataset_label']}: {threat}, {usual}{others}."


def _overstatement(row: Row) -> str:
    if row["replicated_robust"] <= max(row["robust"] + _OVERSTATED, row["robust_high"]):
        return ""
    return f"{row['label']} on {row['dataset_label']} keeps only {row['robust']:.1f} in the audit."
