"""The claims of the thesis, each judged by a fixed rule against stored evidence."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from markupsafe import Markup, escape

from advsimple.pipeline.config.config import DatasetEntry
from advsimple.pipeline.plan.study import ClaimsView
from advsimple.reporting.table import Row, Table, read_csv

Rows = list[dict[str, Any]]
# By name, one file or one for each data set.
Files = dict[str, Path | dict[str, Path]]
# The L2 radius of each of the thesis's data sets.
_RADII = {"mnist": 2, "cifar10": 0.5}
UNDECIDED = "The intervals allow either answer."
STANDS_IN = "a small network of ours stands in for the thesis's large one"
OTHER_DATA = "the data are not the thesis's"
OTHER_THREAT = "the attack's norm or radius is not the thesis's"
# The thesis's three open problems (section 1.1), by which the report groups its findings.
Problem = Literal["A", "B", "C"]


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    SUPPORTED = "supported"
    DIFFERS = "differs"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"
    NOT_COMPARABLE = "not comparable"


@dataclass(frozen=True, eq=False)
class Topic:
    """Some claims that the report sums up in one line."""

    # The figure or table beside which they stand.
    target: str = ""
    # The line if they hold, if one fails, and if they are undecided. Without these it has none.
    holds: str = ""
    fails: str = ""
    question: str = ""
    problem: Problem = "A"
    rank: int = 0


class Line(NamedTuple):
    """A sentence or two of the report. Within each part, the lowest rank comes first."""

    # The first three answer the questions with which the report opens.
    part: Literal["held", "failed", "new", "limits"] | Problem
    rank: int
    text: str
    # The figure or table that shows it.
    target: str = ""


@dataclass(frozen=True)
class Claim:
    """What the thesis says, what we measured, and the rule that turns the two into a verdict."""

    claim: str
    dataset: str
    thesis: str
    ours: str
    verdict: Verdict
    rule: str
    reason: str
    topic: Topic
    # Its name in the report, where that is not `claim`.
    title: str = ""
    # If it is not comparable, the main cause, as a clause.
    obstacle: str = ""

    @property
    def place(self) -> str:
        """The part of the thesis that makes the claim, such as `Table 4.2`."""
        return self.claim.partition(":")[0]


@dataclass(frozen=True)
class Finding:
    """A statement of the thesis, with the rule by which a run judges it."""

    topic: Topic
    claim: str
    thesis: str
    condition: str = ""
    otherwise: Verdict = Verdict.DIFFERS
    # The whole rule, where one condition cannot state it.
    rule: str = ""
    # Evidence can only support a conjecture.
    if_true: Verdict = Verdict.REPRODUCED
    # Why it does not hold, if it does not.
    because: str = "The result does not meet the rule."
    title: str = ""

    def judge(
        self,
        dataset: str,
        holds: bool,
        ours: str,
        obstacles: Iterable[str] = (),
        doubts: Iterable[str] = (),
        stand_in: bool = False,
    ) -> Claim:
        """Return the verdict on a data set.

        Obstacles are clauses that say how this is not the thesis's setting. Doubts are sentences
        that say why nothing is decided.
        """
        obstacles, doubt = list(obstacles), " ".join(doubts)
        if stand_in and not (holds or doubt):
            obstacles.append(STANDS_IN)
        if obstacles:
            verdict, reason = Verdict.NOT_COMPARABLE, f"In this run, {', and '.join(obstacles)}."
        elif doubt:
            verdict, reason = Verdict.INCONCLUSIVE, doubt
        elif stand_in:
            verdict, reason = Verdict.SUPPORTED, f"In this run, {STANDS_IN}."
        else:
            verdict, reason = (self.if_true, "") if holds else (self.otherwise, self.because)
        rule = self.rule or f"Reproduced if {self.condition}; otherwise {self.otherwise}."
        rule += " Too little evidence is inconclusive."
        judged = self.claim, dataset, self.thesis, ours, verdict, rule, reason, self.topic
        return Claim(*judged, self.title, next(iter(obstacles), ""))

    def untested(self, dataset: str) -> Claim:
        return self.judge(dataset, False, "not measured", ["the config lacks the models"])


@dataclass(frozen=True)
class Measured:
    """What the claims are judged on, and what the report's lines are written from."""

    view: ClaimsView
    # The rows of each table's CSV, by the table's name.
    tables: dict[str, Rows]
    # The files that the studies ask for as evidence.
    files: dict[str, Any]

    @classmethod
    def read(cls, view: ClaimsView, tables: dict[str, Path], files: Files) -> "Measured":
        rows = {
            name: [row | {"anchor": f"{name}-{place}"} for place, row in enumerate(read_csv(path))]
            for name, path in tables.items()
        }
        return cls(view, rows, files)

    def claims(self) -> list[Claim]:
        """Run every judge. Claims of one rank are listed data set by data set."""
        places = {dataset: place for place, dataset in enumerate(self.view.datasets)}
        found = [
            ((rank, places.get(claim.dataset, -1)), claim)
            for judge, rank in self.view.judges
            for claim in resolve_name(judge)(self)
        ]
        return [claim for _, claim in sorted(found, key=lambda pair: pair[0])]

    def binary_tasks(self) -> Iterator[tuple[str, list[str]]]:
        """Yield each data set that Chapter 4's claims apply to, and how it is not the thesis's."""
        for dataset, entry in self.view.datasets.items():
            if entry.has_margins:
                yield dataset, data_obstacles(entry) + radius_obstacles(entry)

    def rows(self, table: str, dataset: str) -> Rows:
        """Return a data set's rows under its first threat."""
        entry = self.view.datasets[dataset]
        rows = (row for row in self.tables[table] if row.get("dataset") == dataset)
        rows = (row for row in rows if row["norm"] == entry.norm)
        return [row for row in rows if math.isclose(row["eps"], entry.eps, rel_tol=1e-6)]


def data_obstacles(entry: DatasetEntry) -> list[str]:
    """Say how these are not the thesis's data, if they are not."""
    if entry.source not in _RADII or entry.resize:
        return [OTHER_DATA]
    default_split = sorted(entry.positive or "56789") == list("56789")
    default_split &= sorted(entry.negative or "01234") == list("01234") and not entry.classes
    return [] if default_split else ["the classes are not split as in the thesis"]


def radius_obstacles(entry: DatasetEntry) -> list[str]:
    same = entry.norm == "l2" and entry.eps == _RADII.get(entry.source, entry.eps)
    return [] if same else [OTHER_THREAT]


def sentence(template: str, *values: object, **named: object) -> Markup:
    """Fill in a template of ours, as `str.format` does. Links stay links, and text stays text."""
    return Markup(template).format(*values, **named)


def link(row: Row, key: str, form: str = ".1f") -> Markup:
    """Return a table's number, as a link to its row in the report. `form` must be the table's."""
    return sentence('<a class="value" href="#{}">{}</a>', row["anchor"], format(row[key], form))


def some_of(count: int, total: int) -> str:
    return f"all {total}" if count == total else f"{count} of the {total}"


def interval(row: Row, key: str, form: str = ".1f") -> str:
    return f"[{row[f'{key}_low']:{form}}, {row[f'{key}_high']:{form}}]"


def claims(options: ClaimsView, tables: dict[str, Path], evidence: Files) -> Table:
    """Verdicts.

    Each checkable claim of the thesis, with its rule and our verdict.
    """
    keys = "claim", "dataset", "thesis", "ours", "verdict", "rule", "reason"
    found = Measured.read(options, tables, evidence).claims()
    rows = [{key: escape(getattr(claim, key)).striptags() for key in keys} for claim in found]
    return Table(rows, [], "")
