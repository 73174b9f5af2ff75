"""The verdicts on sections 4.6 and 4.7, and what the report says of certified accuracy."""

from collections.abc import Iterator, Sequence

import numpy as np
from markupsafe import Markup

from advsimple.methods.base import Evidence
from advsimple.reporting.accuracy import wilson
from advsimple.reporting.results import threat_name
from advsimple.reporting.table import Row
from advsimple.reporting.verdicts import (
    UNDECIDED,
    Claim,
    Finding,
    Line,
    Measured,
    Rows,
    Topic,
    Verdict,
    interval,
    link,
    sentence,
)

# This confidence allows for taking the best of up to fifty models.
_WIDE = 0.999
_TRIVIAL_POINTS = 2
# The thesis speaks of classical kernel classifiers, and the pixel curve is no part of those.
_CLASSICAL = Evidence.NATURAL, Evidence.SECTION_4_6, Evidence.BEYOND_THESIS
_THESIS_LOSSES = Topic(
    "collapse",
    "As the thesis saw, its robust losses do no better than a constant",
    "The thesis saw none of its robust losses beat a constant under attack, but one of them does",
    "Do the thesis's robust losses beat a constant",
    problem="B",
    rank=2,
)
LOSSES = Finding(
    _THESIS_LOSSES,
    "Section 4.7: the losses of section 4.6",
    "“Regardless of the loss we use, we were unable in our experiments to do better than trivial "
    "adversarial accuracy”",
    rule="Differs if a model trained on them has a 99.9% interval, under attack, above the best "
    f"constant. Reproduced if each 95% interval ends within {_TRIVIAL_POINTS} points of it.",
    because="Whether such a loss collapses to a constant depends on the model's features and "
    "settings. We chose our own, so this says nothing against what the thesis saw.",
    title="Section 4.7: the thesis's robust losses do not beat a constant",
)
TRIVIAL = Finding(
    Topic("robust_kernels"),
    "Chapter 4: no more than trivial robustness",
    "Evidence “suggests classical kernel classifiers are fundamentally unable to achieve anything "
    "more than trivial robust accuracy”",
    otherwise=Verdict.REFUTED,
    rule="Refuted if a classical kernel classifier's certified accuracy has a 99.9% interval above "
    "the best constant. No experiment can confirm it.",
    because="The thesis's evidence, which it calls weak, is that its own training failed. One "
    "classifier that is proven to beat the constant is a counterexample.",
    title="Chapter 4: no classical kernel classifier beats a constant under attack",
)
CONJECTURE = Finding(
    Topic("robust_kernels"),
    "Section 4.7: the conjecture",
    "“We conjecture that perhaps classical kernel methods are fundamentally unable to achieve high "
    "robust accuracy”",
    rule="No experiment can confirm it, and none can refute it without a threshold.",
    title="Section 4.7: no classical kernel classifier has a high robust accuracy",
)


def section_4_7_claims(measured: Measured) -> Iterator[Claim]:
    for dataset, obstacles in measured.binary_tasks():
        rows = measured.rows("robust_kernels", dataset)
        yield losses(dataset, rows, obstacles)
        yield from impossibility_claims(dataset, rows, obstacles)


def losses(dataset: str, robust_kernels: Rows, obstacles: Sequence[str]) -> Claim:
    rows = [row for row in robust_kernels if row["group"] == Evidence.SECTION_4_6]
    if not rows:
        return LOSSES.untested(dataset)
    best = max(rows, key=lambda row: _lead(row, "robust"))
    beaten = _lead(best, "robust") > 0
    trivial = all(row["robust_high"] <= row["trivial"] + _TRIVIAL_POINTS for row in rows)
    text = (
        "The best of {} such models, “{label}”, keeps {}% {} of {n:,} test images under attack. "
        "The best constant gets {trivial:.1f}%"
    )
    ours = sentence(text, len(rows), link(best, "robust"), interval(best, "robust"), **best)
    return LOSSES.judge(
        dataset, not beaten, ours, obstacles, [UNDECIDED] * (not (beaten or trivial))
    )


def impossibility_claims(
    dataset: str, robust_kernels: Rows, obstacles: Sequence[str]
) -> list[Claim]:
    kernels = [row for row in robust_kernels if row["group"] in _CLASSICAL]
    rows = [row for row in kernels if np.isfinite(row.get("all_certified", np.nan))]
    if not rows:
        return [TRIVIAL.untested(dataset), CONJECTURE.untested(dataset)]
    best = max(rows, key=lambda row: _lead(row, "certified", "all_"))
    beaten = _lead(best, "certified", "all_") > 0
    doubts = [] if beaten else ["Finding no such model does not show that none exists."]
    undefined = ["The thesis does not say what counts as high."]
    return [
        TRIVIAL.judge(dataset, False, _certified(best), obstacles, doubts),
        CONJECTURE.judge(dataset, False, _certified(best), obstacles, undefined),
    ]


def _lead(row: Row, key: str, prefix: str = "") -> float:
    """Return how far the wide interval lies above the best constant."""
    return wilson(row[prefix + key], row[f"{prefix}n"], _WIDE)[0] - row[f"{prefix}trivial"]


def _certified(row: Row) -> Markup:
    text = (
        "On {dataset_label} at {}, “{label}” is proven right on {}% {} of {all_n:,} test images. "
        "The best constant gets {}%"
    )
    threat, ends = threat_name(row["norm"], row["eps"]), interval(row, "all_certified")
    return sentence(text, threat, link(row, "all_certified"), ends, link(row, "all_trivial"), **row)


def _best_certified(rows: Rows, *groups: Evidence) -> Rows:
    """Return each task's best certified model of these groups, if it clearly beats the constant."""
    best: dict[tuple[str, str, float], dict] = {}
    for row in rows:
        if row["group"] in groups and row.get("all_certified_low", 0) > row["all_trivial"]:
            task = row["dataset"], row["norm"], row["eps"]
            best[task] = max(best.get(task, row), row, key=lambda row: row["all_certified"])
    return list(best.values())


def summary(measured: Measured, claims: list[Claim]) -> Iterator[Line]:
    rows = measured.tables.get("robust_kernels", [])
    proven = _best_certified(rows, *_CLASSICAL)
    refuted = {c.dataset for c in claims if c.topic is TRIVIAL.topic and c.verdict == "refuted"}
    if row := next((row for row in proven if row["dataset"] in refuted), None):
        text = (
            "The thesis suggests that no kernel classifier of the classical, textbook kind does "
            "better under attack than always giving one answer, which scores {}% on "
            "{dataset_label}. That is refuted. One of ours is proven right on {}% of the test "
            "images, under every change that the thesis allows."
        )
        numbers = link(row, "all_trivial"), link(row, "all_certified")
        yield Line("failed", 1, sentence(text, *numbers, **row))
        text = "That evidence falls away, since classical kernel classifiers can beat a constant."
        yield Line("B", 0, text)
    for row in proven:
        yield Line("B", 1, _certified(row) + ".", "robust_kernels")
    curved = _best_certified(rows, Evidence.CURVED)
    for row in curved:
        yield Line("C", 4, _certified(row) + ".", "robust_kernels")
    if records := list(_records(measured.tables.get("records", []))):
        yield from (Line("new", 1, records[0]), *(Line("C", 5, r, "records") for r in records))
    elif row := next(iter(curved + proven), None):
        text = (
            "We train kernel classifiers whose robustness can be proven. On {dataset_label}, one "
            "is proven right on {}% of the test images under every allowed change, where always "
            "giving the same answer scores {}%."
        )
        numbers = link(row, "all_certified"), link(row, "all_trivial")
        yield Line("new", 1, sentence(text, *numbers, **row))


def _records(records: Rows) -> Iterator[Markup]:
    """Compare our best model with the best published one, at each radius. The best come first."""
    for eps in dict.fromkeys(row["eps"] for row in records):
        rows = [row for row in records if row["eps"] == eps]
        ours = [row for row in rows if row["source"] == "This run"]
        if ours and (published := [row for row in rows if row["source"] != "This run"]):
            text = (
                "On MNIST with all ten digits, a model of ours is proven right on {}% of the test "
                "images, under every change of Euclidean length up to {:g}. The best published "
                "figure that we found is {}%."
            )
            yield sentence(text, link(ours[0], "certified"), eps, link(published[0], "certified"))
