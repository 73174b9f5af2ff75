"""The certificate from an RBF model's score, gradient and norm, for wide kernels."""

import math
from typing import Any

import torch
from torch import Tensor

from advsimple.kernels.radial import RBF
from advsimple.margins.certificates.claim import Certificate, Claim, first_failure
from advsimple.models.rounding import gamma


class FirstOrder(Certificate):
    @staticmethod
    def applies(model: Any) -> bool:
        return type(getattr(model, "kernel", None)) is RBF

    def radius(self, claim: Claim, known: Tensor) -> Tensor:
        duel, sigma = self.duel, self.duel.model.kernel.sigma
        bias = claim.sign[:, None] * float(duel.model.bias)
        value, unit = claim.lead[:, None] - bias, sigma / math.sqrt(2)
        # Lower bounds on the sizes of w's known coordinates give an upper bound on the rest.
        along = (value.abs() - claim.score_error[:, None]).clamp(min=0)
        across = (unit * claim.gradient).norm(dim=1, keepdim=True) - unit * claim.gradient_error
        explained = (along.square() + across.clamp(min=0).square()).nan_to_num(0, 0)
        rest = (duel.squared_norm - explained * (1 - duel.slack)).clamp(min=0).sqrt()
        offset = bias - claim.allowance(claim.limit)[:, None]

        def bound(inner: Tensor, outer: Tensor) -> Tensor:
            lead, twice = value - claim.fall(outer), 2 * (outer * duel.stretch / sigma).square()
            decay = torch.where(lead > 0, -twice / 2, -(inner / sigma).square()).exp()
            # 1 - exp(-u) (1 + u), and the error of its cancellation.
            whole = -torch.expm1(-twice)
            unknown = whole - twice * (-twice).exp() + gamma(0) * whole
            return offset + decay * lead - rest * unknown.sqrt()

        return first_failure(bound, claim.limit)
