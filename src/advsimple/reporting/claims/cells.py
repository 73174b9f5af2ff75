"""Verdicts on the cells of Tables 4.2 and 5.1: one for each number that the thesis printed."""

import math
from collections.abc import Iterator

import pandas as pd
from scipy.special import stdtrit

from advsimple.pipeline.config.dataset import DatasetEntry
from advsimple.reporting.claims.measured import Measured
from advsimple.reporting.claims.setting import data_obstacles, radius_obstacles
from advsimple.reporting.claims.verdict import Claim, Finding
from advsimple.reporting.tables.retraining import CELLS
from advsimple.reporting.tables.table import Row

# In points: how closely a convex problem's solution must match, and the widest telling interval.
_EXACT, _WIDEST = 0.1, 10
_FEWEST_SEEDS, _POINTS = 3, 2
_EXACT_RULE = f"within {_EXACT} points of the thesis"
_SPREAD_RULE = (
    f"the thesis's value is within {_EXACT} points of the 95% prediction interval for one more "
    f"seed, from at least {_FEWEST_SEEDS} seeds, and that interval spans at most {_WIDEST} points"
)
_ROUGH_RULE = f"within {_POINTS} points of the thesis, with an interval of at most {_WIDEST}"


def table_4_2_claims(measured: Measured) -> Iterator[Claim]:
    view = measured.view
    for row in measured.tables["table_4_2"]:
        if pd.isna(row.get("thesis_natural")) or pd.isna(row.get("replicated_n")):
            continue
        dataset, entry = row["dataset"], view.datasets[row["dataset"]]
        repeatable = view.original_models.get(f"{dataset}/{row['model']}")
        obstacles = data_obstacles(entry)
        if repeatable is None:
            obstacles.append("Another model than the thesis's, or fewer images.")
        for cell, more in (("natural", []), ("robust", radius_obstacles(entry))):
            key, thesis = f"replicated_{cell}", row[f"thesis_{cell}"]
            name, ours = f"Table 4.2: {row['model']}, {cell}", f"{row[key]:.2f}"
            low, high, doubts = row[key] - _EXACT, row[key] + _EXACT, []
            if not repeatable and row["replicated_seeds"] < _FEWEST_SEEDS:
                doubts = [f"Seeds: {row['replicated_seeds']:g}."]
            elif not repeatable:
                low, high = _predicted(row, key)
                ours += f" [{low:.2f}, {high:.2f}] over {row['replicated_seeds']:g} seeds"
                doubts = ["The seeds differ too much."] * (
                    low <= thesis <= high and high - low > _WIDEST
                )
            finding = Finding(name, f"{thesis:g}", _EXACT_RULE if repeatable else _SPREAD_RULE)
            yield finding.judge(dataset, low <= thesis <= high, ours, obstacles + more, doubts)


def table_5_1_claims(measured: Measured) -> Iterator[Claim]:
    dataset = measured.view.retrained
    for row in (row for row in measured.tables["table_5_1"] if row["as_printed"]):
        obstacles = retraining_obstacles(row, measured.view.datasets[dataset])
        if row["stand_in"]:
            obstacles.append("Another network than the thesis's.")
        if row["statistics"] == "frozen":
            obstacles.append("The thesis's batch statistics moved.")
        name = f"{row['base']} base{', reset' * row['reinitialised']}"
        for cell in CELLS:
            if pd.isna(thesis := row[f"thesis_{cell}"]):
                continue
            close = abs(row[cell] - thesis) <= _POINTS
            doubts = ["Too few images."] * (row[f"{cell}_high"] - row[f"{cell}_low"] > _WIDEST)
            finding = Finding(f"Table 5.1: {name}, {cell}", f"{thesis:g}", _ROUGH_RULE)
            yield finding.judge(dataset, close, with_interval(row, cell), obstacles, doubts)


def retraining_obstacles(row: Row, entry: DatasetEntry) -> list[str]:
    same_data = entry.source == "cifar10" and not (entry.negative or entry.resize)
    obstacles = [] if same_data else [f"Other data: {entry.label}."]
    same_threat = row["norm"] == "linf" and abs(255 * row["eps"] - 8) < 1e-3
    return obstacles if same_threat else [*obstacles, "Another threat model."]


def with_interval(row: Row, key: str) -> str:
    return f"{row[key]:.2f} [{row[f'{key}_low']:.1f}, {row[f'{key}_high']:.1f}]"


def _predicted(row: Row, key: str) -> tuple[float, float]:
    """Return where one more seed would fall, with 95% confidence."""
    seeds = row["replicated_seeds"]
    half = float(stdtrit(seeds - 1, 0.975)) * row[f"{key}_std"] * math.sqrt(1 + 1 / seeds) + _EXACT
    return max(row[key] - half, 0), min(row[key] + half, 100)
