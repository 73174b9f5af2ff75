"""The report's abstract and findings: what this run found, a sentence at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from advsimple.pipeline.config.views import STAND_IN
from advsimple.reporting.claims.root_cause import crossings, transfers
from advsimple.reporting.claims.verdict import Verdict
from advsimple.reporting.outline import TOPICS

Rows = list[dict[str, Any]]
_SVM_CELLS = tuple(f"Table 4.2: {model}," for model in ("linear", "poly2", "rbf"))
_QUESTION = (
    "Tony Wang's thesis (MIT, 2021) asks whether kernel classifiers are as easily fooled by tiny "
    "changes as neural networks are, and suggests that none can be more robust than a constant."
)
# Above this agreement with its nearest centres, a model is said to act as they do.
_ALMOST = 95


class Line(NamedTuple):
    text: str
    # The figure or table that shows it.
    target: str


@dataclass(frozen=True)
class Summary:
    abstract: list[str]
    findings: list[Line]
    questions: list[Line]


def summarise(claims: Rows, tables: dict[str, Rows], labels: dict[str, str]) -> Summary:
    """`labels` names the data sets."""
    proven, cells = _best_certified(tables["robust_kernels"]), list(_cells(claims))
    limits, questions = tables.get("nearest_centres", []), list[Line]()
    findings = [
        *cells,
        *_audited(tables["table_4_2"]),
        *_certified(proven),
        *_prototypes(limits),
        *_distances(tables["table_4_2"]),
        *_transferred(tables.get("transfer", [])),
    ]
    for is_decided, line in _topics(claims, labels):
        (findings if is_decided else questions).append(line)
    replication = f"We rebuild it from raw data: {cells[0].text}" if cells else None
    abstract = [
        _QUESTION,
        replication
        or "This run has other data or models, so it cannot check the thesis's figures.",
        _headline(proven, limits),
    ]
    return Summary(abstract, findings, questions)


def _topics(claims: Rows, labels: dict[str, str]) -> Iterator[tuple[bool, Line]]:
    """A topic is as strong as its weakest claim on each data set."""
    for topic in TOPICS:
        places: dict[str, set[str]] = {}
        for claim in (claim for claim in claims if claim["claim"].startswith(topic.claims)):
            places.setdefault(labels.get(claim["dataset"], ""), set()).add(claim["verdict"])
        outcomes = {place: _weakest(verdicts) for place, verdicts in places.items()}
        for outcome in dict.fromkeys(outcomes.values()):
            where = [place for place in outcomes if outcomes[place] == outcome]
            text, end = {
                Verdict.REPRODUCED: (topic.holds, "."),
                Verdict.SUPPORTED: (topic.holds, ", with stand-ins for the thesis's networks."),
                Verdict.DIFFERS: (topic.fails, "."),
                Verdict.INCONCLUSIVE: (topic.question, "?"),
            }[outcome]
            text += f" on {_listed(where)}" * (len(where) < len(outcomes))
            yield outcome != Verdict.INCONCLUSIVE, Line(text + end, topic.target)


def _weakest(verdicts: set[str]) -> Verdict:
    if verdicts & {Verdict.DIFFERS, Verdict.REFUTED}:
        return Verdict.DIFFERS
    if verdicts - {Verdict.REPRODUCED, Verdict.SUPPORTED}:
        return Verdict.INCONCLUSIVE
    return Verdict.SUPPORTED if Verdict.SUPPORTED in verdicts else Verdict.REPRODUCED


def _cells(claims: Rows) -> Iterator[Line]:
    cells = [claim for claim in claims if claim["claim"].startswith("Table 4.2")]
    judged = [cell for cell in cells if cell["verdict"] in (Verdict.REPRODUCED, Verdict.DIFFERS)]
    for svm, name, rule in (
        (True, "SVM", "to 0.1 points"),
        (False, "other comparable", "to 0.1 points, or within the spread over seeds"),
    ):
        if own := [cell for cell in judged if cell["claim"].startswith(_SVM_CELLS) == svm]:
            matched = sum(cell["verdict"] == Verdict.REPRODUCED for cell in own)
            text = f"{matched} of the {len(own)} {name} accuracies in the thesis's Table 4.2"
            yield Line(f"{text} match {rule}.", "table_4_2")


def _best_certified(rows: Rows) -> Rows:
    """Return each task's best certified model, if that clearly beats the constant."""
    best: dict[tuple[str, float], dict[str, Any]] = {}
    proven = (row for row in rows if row.get("all_certified_low", 0) > row.get("all_trivial", 0))
    for row in proven:
        task = row["dataset"], row["eps"]
        best[task] = max(best.get(task, row), row, key=lambda row: row["all_certified"])
    return list(best.values())


def _headline(proven: Rows, limits: Rows) -> str:
    if not proven:
        return "No kernel classifier of this run is proven to be more robust than a constant."
    agreeing = {(row["dataset"], row["model"]) for row in limits if row["agreement"] > _ALMOST}
    narrow = all((row["dataset"], row["model"]) in agreeing for row in proven[:2])
    kind = ", so narrow that they act almost as nearest-prototype classifiers," * narrow
    scores = (
        f"{row['all_certified']:.1f}% of {row['dataset_label']} at radius {row['eps']:g} (a "
        f"constant: {row['all_trivial']:.1f}%)"
        for row in proven[:2]
    )
    return f"Kernel classifiers of ours{kind} are proven robust on {_listed(scores)}."


def _certified(proven: Rows) -> Iterator[Line]:
    if proven:
        scores = (
            f"{row['all_certified']:.1f}% against {row['all_trivial']:.1f}% on "
            f"{row['dataset_label']} at radius {row['eps']:g}"
            for row in proven
        )
        text = (
            f"A kernel classifier can be proven more robust than a constant: {'; '.join(scores)}."
        )
        yield Line(text, "figure_certified")


def _prototypes(limits: Rows) -> Iterator[Line]:
    if limits:
        least = min(row["agreement"] for row in limits)
        text = f"Our certified models give their nearest centre's label to {least:.1f}% of images"
        yield Line(text + " or more" * (len(limits) > 1) + ".", "nearest_centres")


def _audited(rows: Rows) -> Iterator[Line]:
    attacked = [row for row in rows if pd.notna(row.get("replicated_robust"))]
    row = max(attacked, key=lambda row: row["replicated_robust"] - row["robust_high"], default=None)
    if row and row["replicated_robust"] > row["robust_high"]:
        text = (
            f"The thesis's attack overstates robustness: {row['label']} on {row['dataset_label']} "
            f"keeps {row['replicated_robust']:.1f}% under it, and {row['robust']:.1f}% under ours."
        )
        yield Line(text, "audit")


def _distances(rows: Rows) -> Iterator[Line]:
    searched: dict[str, dict[str, Any]] = {}
    for row in (row for row in rows if pd.notna(row["median_distance"])):
        searched.setdefault(row["dataset_label"], {}).setdefault(row["model"], row)
    pairs = [
        f"{svm['median_distance']:.2f} against {network['median_distance']:.2f}"
        f"{STAND_IN * network['stand_in']} on {data}"
        for data, found in searched.items()
        if (svm := found.get("rbf")) and (network := found.get("natural_nn"))
    ]
    if pairs:
        text = "The median distance to an error, for the RBF SVM against the plain network, is"
        yield Line(f"{text} {_listed(pairs)}.", "audit")


def _transferred(rows: Rows) -> Iterator[Line]:
    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        both_ways, control = crossings(rows, dataset)
        if len(both_ways) == 2:
            ways = ("are not seen to transfer", "transfer one way", "transfer both ways")
            falls = {row["target"]: f"{row['fall']:z.1f}" for row in both_ways}
            seeds = "".join(
                f"; a second seed's costs the network {r['fall']:z.1f}" for r in control
            )
            data, way = both_ways[0]["dataset_label"], ways[sum(map(transfers, both_ways))]
            text = (
                f"On {data}, attacks {way} "
                f"between the RBF SVM and the network. Beyond noise, each one's attack costs the "
                f"SVM {falls['rbf']} points and the network {falls['natural_nn']}{seeds}."
            )
            yield Line(text, "figure_transfer")


def _listed(items: Iterable[str]) -> str:
    return " and ".join(items)
