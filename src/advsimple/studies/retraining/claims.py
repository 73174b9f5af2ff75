"""The verdicts on section 5.1 and on the cells of Table 5.1."""

from collections.abc import Iterator

import pandas as pd

from advsimple.pipeline.config.config import DatasetEntry
from advsimple.reporting.table import Row
from advsimple.reporting.verdicts import (
    OTHER_DATA,
    OTHER_THREAT,
    STANDS_IN,
    Claim,
    Finding,
    Measured,
    Topic,
    interval,
)
from advsimple.studies.retraining.show import CELLS, ROW_NAMES

# In points: how near a cell must be to the thesis's, and the widest interval that tells anything.
_POINTS, _WIDEST = 2, 10
_ROUGH_RULE = f"within {_POINTS} points of the thesis, with an interval of at most {_WIDEST}"
_FEW = "There are too few images."
_EMBEDDINGS = Topic(
    "table_5_1",
    "Training only a network's last layer makes it robust only if its other layers were trained "
    "against an attack",
    "Retraining a last layer does not give what the thesis reports",
    "Is a new last layer robust only on features that were trained against an attack",
    rank=10,
)
NATURAL_EMBEDDING = Finding(
    _EMBEDDINGS,
    "Section 5.1: natural embeddings",
    "Retraining a natural network's last layer gives no robust accuracy above chance",
    "the 95% interval of each natural base's peak reaches down to the best constant on the same "
    "images and stays below twice chance, after a retraining that converged",
)
ROBUST_EMBEDDING = Finding(
    _EMBEDDINGS,
    "Section 5.1: robust embeddings",
    "A fresh last layer on a robust embedding is robust",
    "the chosen checkpoint's 95% interval, under the strongest attack, lies above twice chance",
)


def embedding_claims(measured: Measured) -> Iterator[Claim]:
    table_5_1, dataset = measured.tables["table_5_1"], measured.view.facts["retrained_dataset"]
    rows = [row for row in table_5_1 if row["base"] == "natural"]
    natural = max(rows, key=lambda row: row["robust_peak"])
    obstacles, chance = _obstacles(natural, measured.view.datasets[dataset]), natural["chance"]
    # On a sample, a constant classifier can be right more often than chance.
    holds = natural["robust_peak_low"] <= natural["peak_trivial"]
    ours = (
        f"Robust accuracy peaks at {_with_interval(natural, 'robust_peak')}. Chance is "
        f"{chance:.3g}%, and the best constant gets {natural['peak_trivial']:.1f}% of these images "
        f"right. The least loss is {min(row['loss'] for row in rows):.2f}, and a constant's is "
        f"{natural['constant_loss']:.2f}"
    )
    doubts = ["The retraining did not converge."] * (not all(row["converged"] for row in rows))
    doubts += [_FEW] * (natural["robust_peak_high"] >= 2 * chance)
    yield NATURAL_EMBEDDING.judge(
        dataset, holds, ours, obstacles, doubts * holds, natural["stand_in"]
    )

    robust = next(row for row in table_5_1 if row["base"] == "robust" and row["reinitialised"])
    holds = robust["chosen_robust_low"] > 2 * chance
    ours = (
        f"The chosen checkpoint keeps {_with_interval(robust, 'chosen_robust')} under the "
        f"strongest attack, and chance is {chance:.3g}%"
    )
    doubts = [_FEW] * (not holds and robust["chosen_robust_high"] > 2 * chance)
    yield ROBUST_EMBEDDING.judge(dataset, holds, ours, obstacles, doubts, robust["stand_in"])


def table_5_1_claims(measured: Measured) -> Iterator[Claim]:
    dataset = measured.view.facts["retrained_dataset"]
    for row in (row for row in measured.tables["table_5_1"] if row["as_printed"]):
        obstacles = _obstacles(row, measured.view.datasets[dataset])
        if row["stand_in"]:
            obstacles.append(STANDS_IN)
        if row["statistics"] == "frozen":
            obstacles.append("batch normalisation is frozen, where the thesis's went on learning")
        name = f"Table 5.1: {row['base']} base{', reset' * row['reinitialised']}"
        title = "Table 5.1: " + ", ".join(column.cell(row) for column in ROW_NAMES)
        for cell, heading in CELLS.items():
            if pd.isna(thesis := row[f"thesis_{cell}"]):
                continue
            close = abs(row[cell] - thesis) <= _POINTS
            doubts = [_FEW] * (row[f"{cell}_high"] - row[f"{cell}_low"] > _WIDEST)
            finding = Finding(
                Topic(), f"{name}, {cell}", f"{thesis:g}", _ROUGH_RULE, title=f"{title}. {heading}"
            )
            yield finding.judge(dataset, close, _with_interval(row, cell), obstacles, doubts)


def _with_interval(row: Row, key: str) -> str:
    return f"{row[key]:.1f}% {interval(row, key)}"


def _obstacles(row: Row, entry: DatasetEntry) -> list[str]:
    same_data = entry.source == "cifar10" and not (entry.negative or entry.resize)
    same_threat = row["norm"] == "linf" and abs(255 * row["eps"] - 8) < 1e-3
    return [OTHER_DATA] * (not same_data) + [OTHER_THREAT] * (not same_threat)
