"""Sums of radial kernel values, and their gradients, that escape underflow."""

from collections.abc import Callable

import torch
from torch import Tensor

from advsimple.kernels.radial import RadialBasis, exp_without_denormals_
from advsimple.models.base import with_pullback


class RadialTerms:
    """The terms of P sums at `points`, kept relative to each point's largest.

    The coefficients, the bias and `product` are an `Expansion`'s, in float64. Autograd goes
    through every result.
    """

    def __init__(
        self,
        basis: RadialBasis,
        coefficients: Tensor,
        bias: Tensor,
        points: Tensor,
        product: Callable[[Tensor, Tensor], Tensor],
    ) -> None:
        self._product = product
        x, kernel, sizes = points.detach(), basis.kernel, coefficients.abs().amax(1)
        self._coefficients, self._bias = coefficients / sizes[:, None], bias
        exponents = basis.exponents(x)
        logits = exponents + sizes.log()
        self._peak = logits.amax(1, keepdim=True)
        terms = exp_without_denormals_(logits.sub_(self._peak))

        def pullback(upstream: Tensor) -> Tensor:
            weights = upstream * terms
            if kernel.power == 1:
                # The Laplace kernel has a cusp at its centre, where zero is a valid subgradient.
                weights *= torch.where(exponents < 0, -1 / exponents, 0)
            pull = _weighted_rows(weights, basis.points) - weights.sum(1, keepdim=True) * x
            return pull * (kernel.power / kernel.sigma**2)

        self._terms = with_pullback(points, terms, pullback)

    def scores(self) -> Tensor:
        # Where even float64 would underflow, all of a point's sums are scaled up alike.
        sums = self._product(self._terms, self._coefficients)
        return sums * self._peak.clamp(min=-600).exp() + self._bias

    def log_odds(self, weights: Tensor | None = None, rows: Tensor | slice = slice(None)) -> Tensor:
        """Return the log of each score's positive part over its negative part.

        It has the score's sign, but no plateau far from the centres. With `weights` (P, C), it is
        for those combinations of the scores.
        """
        alpha, bias = self._coefficients, self._bias
        if weights is not None:
            alpha, bias = alpha @ weights, bias @ weights
        terms = self._terms[rows]
        sums = torch.cat([self._product(terms, side.clamp(min=0)) for side in (alpha, -alpha)], 1)
        logs = sums.clamp(min=1e-300).log() + self._peak[rows]
        positive, negative = logs.logaddexp(torch.cat([bias, -bias]).clamp(min=0).log()).chunk(2, 1)
        return positive - negative


def _weighted_rows(weights: Tensor, rows: Tensor) -> Tensor:
    """Return weights @ rows, multiplied in the rows' dtype, in which `weights` might not fit."""
    scale = weights.abs().amax(1, keepdim=True).clamp(min=1e-300)
    # Denormal numbers are slow, and add nothing.
    return torch.hardshrink(weights / scale, 1e-25).to(rows) @ rows * scale
