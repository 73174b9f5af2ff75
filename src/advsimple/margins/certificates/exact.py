"""The exact certificate of a linear model."""

from typing import Any

from torch import Tensor

from advsimple.margins.certificates.claim import Certificate, Claim
from advsimple.models.linear import LinearClassifier


class Exact(Certificate):
    @staticmethod
    def applies(model: Any) -> bool:
        return isinstance(model, LinearClassifier)

    def radius(self, claim: Claim, known: Tensor) -> Tensor:
        # Rounding grows with the radius, so it is bounded at the radius that ignores it.
        return claim.reach.radius(claim.lead - claim.allowance(claim.reach.radius(claim.lead)))
