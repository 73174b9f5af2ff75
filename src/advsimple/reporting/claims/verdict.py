"""One row of claims.csv."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    REPRODUCED = "reproduced"
    DIFFERS = "differs"
    REFUTED = "refuted"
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
