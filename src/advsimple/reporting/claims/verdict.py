"""One row of claims.csv."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    SUPPORTED = "supported"
    DIFFERS = "differs"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"
    NOT_COMPARABLE = "not comparable"


@dataclass(frozen=True)
class Claim:
    """What the thesis says, what we measured, and the rule that turns the two into a verdict."""

    claim: str
    dataset: str
    thesis: str
    ours: str
    verdict: Verdict
    rule: str
    reason: str = ""


@dataclass(frozen=True)
class Finding:
    claim: str
    thesis: str
    condition: str = ""
    otherwise: Verdict = Verdict.DIFFERS
    # The whole rule, where one condition cannot state it.
    rule: str = ""

    def judge(
        self,
        dataset: str,
        holds: bool,
        ours: str,
        obstacles: Iterable[str] = (),
        doubts: Iterable[str] = (),
        stand_in: bool = False,
    ) -> Claim:
        """Obstacles say why this is not the thesis's setting; doubts, why nothing is decided."""
        verdict, reason = Verdict.REPRODUCED if holds else self.otherwise, " ".join(obstacles)
        if reason:
            verdict = Verdict.NOT_COMPARABLE
        elif reason := " ".join(doubts):
            verdict = Verdict.INCONCLUSIVE
        elif stand_in:
            verdict = Verdict.SUPPORTED if holds else Verdict.NOT_COMPARABLE
            reason = "A stand-in took the place of the thesis's network."
        rule = self.rule or f"Reproduced if {self.condition}; otherwise {self.otherwise}."
        rule += " Too little evidence is inconclusive."
        return Claim(self.claim, dataset, self.thesis, ours, verdict, rule, reason)

    def untested(self, dataset: str) -> Claim:
        return self.judge(dataset, False, "not measured", ["The config lacks the models for it."])
