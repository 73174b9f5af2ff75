"""The certificate of a model whose Hessian has one bound everywhere."""

import math
from typing import Any

import torch
from torch import Tensor

from advsimple.kernels.polynomial import Linear, Polynomial
from advsimple.margins.certificates.base import Boundary, Certificate, Query, first_failure
from advsimple.models.features import FeatureClassifier
from advsimple.models.rounding import gamma, lengths


class Curvature(Certificate):
    @staticmethod
    def applies(model: Any) -> bool:
        kernel = getattr(model, "kernel", None)
        low_degree = type(kernel) is Linear or (type(kernel) is Polynomial and kernel.degree <= 2)
        return low_degree or isinstance(model, FeatureClassifier)

    def __init__(self, boundary: Boundary) -> None:
        super().__init__(boundary)
        # How fast the score can bend downwards and upwards.
        self._down = self._up = 0.0
        model = boundary.model
        if isinstance(model, FeatureClassifier):
            self._down = self._up = _bends(model.frequencies.double(), model.amplitudes.abs())[1]
        elif model.is_quadratic:
            centres = model.basis(torch.float64).points
            weights = 2 * model.kernel.gamma**2 * model.coefficients.double()
            hessian = 2 * model.quadratic_form()[0] if len(centres) > model.pixels else None
            self._down, self._up = _bends(centres, weights, hessian)

    def radius(self, query: Query, known: Tensor) -> Tensor:
        bend = query.x.new_tensor([self._down, self._up])[(query.sign < 0).long()]
        bend = bend * self.boundary.stretch**2 / 2 * (1 + self.boundary.slack)
        limit = (
            query.support.radius(query.margin).fmin((query.margin / bend).sqrt()).fmin(query.limit)
        )
        margin = (query.margin - query.allowance(limit))[:, None]

        def bound(inner: Tensor, outer: Tensor) -> Tensor:
            return margin - query.fall(outer) - bend[:, None] * outer.square()

        return first_failure(bound, limit)


def _bends(rows: Tensor, weights: Tensor, matrix: Tensor | None = None) -> tuple[float, float]:
    """Bound minus the least eigenvalue, and the largest, of `matrix` = sum_i w_i r_i r_i^T."""
    count, pixels = rows.shape
    trace = float(weights.abs() @ lengths(rows).square())
    if not math.isfinite(trace):
        return math.inf, math.inf
    if matrix is None:
        # Few rows span a small space, on which the matrix has all its nonzero eigenvalues.
        short = torch.linalg.qr(rows.T, mode="r").R.T if count < pixels else rows
        matrix = short.T @ (weights[:, None] * short)
    eigenvalues = torch.linalg.eigvalsh(matrix)
    error = gamma(count + 16 * len(matrix) * pixels) * trace
    return max(0.0, -float(eigenvalues[0])) + error, max(0.0, float(eigenvalues[-1])) + error
