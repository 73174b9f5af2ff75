"""The report's first screen: what this run found, a sentence at a time."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from advsimple.reporting.claims.verdict import Verdict
from advsimple.reporting.outline import TOPICS

Rows = list[dict[str, Any]]
_SVM_CELLS = tuple(f"Table 4.2: {model}," for model in ("linear", "poly2", "rbf"))


class Line(NamedTuple):
    text: str
    target: str


@dataclass
class Summary:
    reproduced: list[Line] = field(default_factory=list)
    contradicted: list[Line] = field(default_factory=list)
    undecided: list[Line] = field(default_factory=list)
    new: list[Line] = field(default_factory=list)


def summarise(claims: Rows, tables: dict[str, Rows], labels: dict[str, str]) -> Summary:
    """`labels` names the data sets."""
    summary = Summary(new=[*_certified(tables["robust_kernels"]), *_audited(tables["table_4_2"])])
    _count_cells(summary, [claim for claim in claims if claim["claim"].startswith("Table 4.2")])
    for topic in TOPICS:
        places: dict[str, set[str]] = {}
        for claim in (claim for claim in claims if claim["claim"].startswith(topic.claims)):
            places.setdefault(labels.get(claim["dataset"], ""), set()).add(claim["verdict"])
        outcomes = {place: _weakest(verdicts) for place, verdicts in places.items()}
        for outcome in dict.fromkeys(outcomes.values()):
            where = [place for place in outcomes if outcomes[place] == outcome]
            text = topic.statement + f" (on {' and '.join(where)})" * (len(where) < len(outcomes))
            getattr(summary, outcome).append(Line(f"{text}.", topic.target))
    return summary


def _weakest(verdicts: set[str]) -> str:
    if verdicts & {Verdict.DIFFERS, Verdict.REFUTED}:
        return "contradicted"
    return "reproduced" if verdicts == {Verdict.REPRODUCED} else "undecided"


def _count_cells(summary: Summary, cells: Rows) -> None:
    judged = [cell for cell in cells if cell["verdict"] in (Verdict.REPRODUCED, Verdict.DIFFERS)]
    for svm, name, rule in (
        (True, "SVM", "to 0.1 points"),
        (False, "other comparable", "the spread over seeds"),
    ):
        own = [cell for cell in judged if cell["claim"].startswith(_SVM_CELLS) == svm]
        matched = sum(cell["verdict"] == Verdict.REPRODUCED for cell in own)
        for count, lines, verb in (
            (matched, summary.reproduced, "match"),
            (len(own) - matched, summary.contradicted, "do not match"),
        ):
            if count:
                text = f"{count} of the {len(own)} {name} accuracies in Table 4.2 {verb} {rule}."
                lines.append(Line(text, "table_4_2"))


def _certified(rows: Rows) -> list[Line]:
    best: dict[tuple[str, float], dict[str, Any]] = {}
    proven = (row for row in rows if row.get("all_certified_low", 0) > row.get("all_trivial", 0))
    for row in proven:
        task = row["dataset"], row["eps"]
        best[task] = max(best.get(task, row), row, key=lambda row: row["all_certified"])
    return [
        Line(
            f"{row['dataset_label']}, radius {row['eps']:g}: a kernel classifier is proven robust "
            f"on {row['all_certified']:.1f}% of {row['all_n']:,} images, and a constant on "
            f"{row['all_trivial']:.1f}%.",
            "robust_kernels",
        )
        for row in best.values()
    ]


def _audited(rows: Rows) -> list[Line]:
    attacked = [row for row in rows if pd.notna(row.get("replicated_robust"))]
    row = max(attacked, key=lambda row: row["replicated_robust"] - row["robust_high"], default=None)
    if row is None or row["replicated_robust"] <= row["robust_high"]:
        return []
    text = (
        f"The thesis's attack overstates robustness: our {row['label']} on {row['dataset_label']} "
        f"keeps {row['replicated_robust']:.1f}% under it, and {row['robust']:.1f}% under ours."
    )
    return [Line(text, "audit")]
