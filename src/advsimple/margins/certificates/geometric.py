"""The certificate of Theorem 4.4.4, from the geometric margin of a radial model."""

import math
from typing import Any

from torch import Tensor

from advsimple.kernels.radial import RBF, Laplace
from advsimple.margins.certificates.claim import Certificate, Claim


class Geometric(Certificate):
    @staticmethod
    def applies(model: Any) -> bool:
        return type(getattr(model, "kernel", None)) in (RBF, Laplace)

    def radius(self, claim: Claim, known: Tensor) -> Tensor:
        duel, lead = self.duel, claim.lead - claim.allowance(claim.limit)
        margin = lead.clamp(min=0) / math.sqrt(duel.squared_norm)
        radius = duel.model.kernel.data_distance(margin) / duel.stretch
        return radius if duel.threat.box else radius.minimum(claim.limit)
