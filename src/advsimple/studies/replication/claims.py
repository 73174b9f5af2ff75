"""Verdicts on Table 4.2 and section 4.3, and what the report says of them."""

import math
from collections.abc import Iterator, Sequence
from operator import itemgetter

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from advsimple.reporting.table import Row
from advsimple.reporting.verdicts import (
    STANDS_IN,
    UNDECIDED,
    Claim,
    Finding,
    Line,
    Measured,
    Rows,
    Topic,
    Verdict,
    data_obstacles,
    link,
    radius_obstacles,
    sentence,
    some_of,
)

# In points: how closely a convex problem's solution must match, and the widest telling interval.
_EXACT, _WIDEST = 0.1, 10
_FEWEST_SEEDS = 3
_EXACT_RULE = f"within {_EXACT} points of the thesis"
_SPREAD_RULE = (
    f"the thesis's value is within {_EXACT} points of the 95% prediction interval for one more "
    f"seed, from at least {_FEWEST_SEEDS} seeds, and that interval spans at most {_WIDEST} points"
)
_TASK = itemgetter("dataset", "model", "norm", "eps")
_KERNELS = ("linear", "poly2", "rbf", "rbf_rff", "laplace_rff")
# The cells of models that draw nothing at random, and those of the other models.
_EXACT_CELLS, _SEEDED_CELLS = Topic(), Topic()
_FRAGILITY = Topic(
    "table_4_2",
    "Ordinary kernel classifiers lose their accuracy under attack, as ordinary neural networks do",
    "Ordinary kernel classifiers and networks differ in how much accuracy they lose under attack",
    "Do ordinary kernel classifiers lose as much accuracy under attack as ordinary networks",
    rank=1,
)
BOTH_FRAGILE = Finding(
    _FRAGILITY,
    "Section 4.3: kernels and networks both lose their accuracy under attack",
    "Naturally trained kernel classifiers are “vulnerable to adversarial examples in similar ways "
    "to naturally trained neural networks”",
    "under Table 4.2's attack, each kernel's robust accuracy is nearer to the natural network's "
    "than either is to a constant's 50%, throughout their 95% intervals",
)
_STAND_INS = (
    "Our stand-ins are far smaller than the thesis's networks. They can support a claim, but they "
    "reproduce none. Beside them, kernel classifiers look better than beside the thesis's networks."
)
_NOTEBOOKS = (
    "Where the thesis's text and its notebooks differ, we follow the notebooks. Table 4.2's "
    "polynomial and Laplace kernels are not the ones that the thesis prints, and one of its rows "
    "was measured on training images. The repository's docs/method.md has the evidence."
)


def table_4_2_claims(measured: Measured) -> Iterator[Claim]:
    view = measured.view
    for row in measured.tables["table_4_2"]:
        if pd.isna(row.get("thesis_natural")) or pd.isna(row.get("replicated_n")):
            continue
        dataset, entry = row["dataset"], view.datasets[row["dataset"]]
        repeatable = view.facts["original_models"].get(f"{dataset}/{row['model']}")
        obstacles = data_obstacles(entry)
        if repeatable is None:
            other = "the model or its number of images is not the thesis's"
            obstacles.append(STANDS_IN if row["stand_in"] else other)
        for cell, more in (("natural", []), ("robust", radius_obstacles(entry))):
            key, thesis = f"replicated_{cell}", row[f"thesis_{cell}"]
            name, ours = f"Table 4.2: {row['model']}, {cell}", link(row, key, ".2f")
            low, high, doubts = row[key] - _EXACT, row[key] + _EXACT, []
            if not repeatable and row["replicated_seeds"] < _FEWEST_SEEDS:
                doubts = [f"The model has fewer than {_FEWEST_SEEDS} seeds."]
            elif not repeatable:
                low, high = _predicted(row, key)
                ours += f", and one more seed should give {low:.2f} to {high:.2f}"
                doubts = ["The seeds differ too much."] * (
                    low <= thesis <= high and high - low > _WIDEST
                )
            topic, rule = (
                (_EXACT_CELLS, _EXACT_RULE) if repeatable else (_SEEDED_CELLS, _SPREAD_RULE)
            )
            title = f"Table 4.2: {row['label']}, {cell} accuracy"
            finding = Finding(topic, name, f"{thesis:g}", rule, title=title)
            yield finding.judge(dataset, low <= thesis <= high, ours, obstacles + more, doubts)


def _predicted(row: Row, key: str) -> tuple[float, float]:
    """Return where one more seed would fall, with 95% confidence."""
    seeds = row["replicated_seeds"]
    half = float(stdtrit(seeds - 1, 0.975)) * row[f"{key}_std"] * math.sqrt(1 + 1 / seeds) + _EXACT
    return max(row[key] - half, 0), min(row[key] + half, 100)


def section_4_3_claims(measured: Measured) -> Iterator[Claim]:
    for dataset, obstacles in measured.binary_tasks():
        yield both_fragile(dataset, measured.rows("table_4_2", dataset), obstacles)


def both_fragile(dataset: str, table_4_2: Rows, obstacles: Sequence[str]) -> Claim:
    key = "replicated_robust"
    rows = {row["model"]: row for row in table_4_2 if np.isfinite(row.get(key, np.nan))}
    kernels, network = [rows[name] for name in _KERNELS if name in rows], rows.get("natural_nn")
    if not kernels or not network:
        return BOTH_FRAGILE.untested(dataset)

    def reach(first: str, second: str) -> float:
        """Add a pair's gap to its higher accuracy, with each at that end of its interval."""
        pairs = [pair for row in kernels for pair in ((row, network), (network, row))]
        return max(2 * one[f"{key}_{first}"] - other[f"{key}_{second}"] for one, other in pairs)

    holds, fails = reach("high", "low") < 50, reach("low", "high") >= 50
    doubts = [] if holds or fails else [UNDECIDED]
    if len(kernels) < len(_KERNELS) and not fails:
        doubts.append(f"Only {len(kernels)} of the thesis's {len(_KERNELS)} kernels were measured.")
    best = max(kernels, key=lambda row: row[key])
    ours = sentence(
        "Under attack, the best of {} kernel classifiers, “{}”, keeps {}%, and “{}” keeps {}%",
        *(len(kernels), best["label"], link(best, key, ".2f")),
        *(network["label"], link(network, key, ".2f")),
    )
    return BOTH_FRAGILE.judge(dataset, holds, ours, obstacles, doubts, network["stand_in"])


def summary(measured: Measured, claims: list[Claim]) -> Iterator[Line]:
    rows = measured.tables.get("table_4_2", [])
    yield from _audited(rows, measured.tables.get("audit", []))
    if any(row["stand_in"] for row in rows):
        yield Line("limits", 2, _STAND_INS)
    judged = [claim for claim in claims if claim.verdict in (Verdict.REPRODUCED, Verdict.DIFFERS)]
    if cells := [claim for claim in judged if claim.topic in (_EXACT_CELLS, _SEEDED_CELLS)]:
        matched = [cell for cell in cells if cell.verdict == Verdict.REPRODUCED]
        exact = sum(cell.topic is _EXACT_CELLS for cell in matched)
        text = (
            'In <a href="#table_4_2">its main table</a>, {} accuracies that can be '
            "compared match ours: {} to within {} points, and {} within the scatter of repeated "
            "training."
        )
        counts = some_of(len(matched), len(cells)), exact, _EXACT, len(matched) - exact
        yield Line("held", 2, sentence(text, *counts))
        yield Line("limits", 6, _NOTEBOOKS)
    fragility = {claim.verdict for claim in claims if claim.topic is _FRAGILITY}
    if fragility and fragility <= {Verdict.REPRODUCED, Verdict.SUPPORTED}:
        yield Line("held", 3, f"{_FRAGILITY.holds}.")


def _audited(table_4_2: Rows, audit: Rows) -> Iterator[Line]:
    """Name the model whose robust accuracy the thesis's attack overstates most, if there is one."""
    audited = {_TASK(row): row for row in audit}
    attacked = [row for row in table_4_2 if pd.notna(row.get("replicated_robust"))]
    row = max(attacked, key=lambda row: row["replicated_robust"] - row["robust_high"], default=None)
    if row and row["replicated_robust"] > row["robust_high"]:
        strongest = audited[_TASK(row)]
        text = (
            "The thesis's attack is too weak. On {dataset_label}, {} stays right on {}% of the "
            "images under that attack, but on {}% under our strongest."
        )
        accuracies = link(row, "replicated_robust", ".2f"), link(strongest, "robust")
        yield Line("failed", 2, sentence(text, "one of the models", *accuracies, **row))
        yield Line("B", 3, sentence(text, f"“{row['label']}”", *accuracies, **row), "audit")
