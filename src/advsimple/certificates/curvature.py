"""The certificate of a model whose Hessian has one bound everywhere."""

import math

import torch
from torch import Tensor

from advsimple.certificates.base import Boundary, Certificate, Query, first_failure
from advsimple.certificates.tangents import LowerBound, Tangent, tangent_radii
from advsimple.kernels.bounds import gamma, lengths
from advsimple.models.features import FeatureClassifier

# A radius this close to the distance of the tangent plane, as a share, is not worth improving.
_LEAST_GAIN = 0.03


class Curvature(Certificate):
    def __init__(self, boundary: Boundary) -> None:
        super().__init__(boundary)
        # How fast the score can bend downwards and upwards.
        self._down = self._up = 0.0
        model = boundary.model
        self._is_quadratic = hasattr(model, "kernel") and model.kernel.is_quadratic
        if isinstance(model, FeatureClassifier):
            self._down = self._up = _bends(model.frequencies.double(), model.amplitudes.abs())[1]
        elif self._is_quadratic:
            centres = model.basis(torch.float64).points
            weights = 2 * model.kernel.gamma**2 * model.coefficients.double()
            hessian = 2 * model.quadratic_form()[0] if len(centres) > model.pixels else None
            self._down, self._up = _bends(centres, weights, hessian)

    def radius(self, query: Query, known: Tensor) -> Tensor:
        bend = query.x.new_tensor([self._down, self._up])[(query.sign < 0).long()]
        bend = bend * self.boundary.stretch**2 / 2 * (1 + self.boundary.slack)
        limit = query.to_tangent.fmin((query.margin / bend).sqrt())
        margin = (query.margin - query.allowance(limit))[:, None]

        def bound(inner: Tensor, outer: Tensor) -> Tensor:
            return margin - query.fall(outer) - bend[:, None] * outer.square()

        radius = first_failure(bound, limit)
        if not self._is_quadratic:
            return radius
        wanted = (radius < query.enough) & (radius < (1 - _LEAST_GAIN) * query.to_tangent)
        if not len(rows := wanted.nonzero()[:, 0]):
            return radius
        return radius.fmax(tangent_radii(query, rows, query.to_tangent, self._parabola))

    def _parabola(self, centre: Tensor, sign: Tensor, error: Tensor, _: Tensor) -> LowerBound:
        """Bound a quadratic score around `centre`, from how fast the score can bend."""
        changes = self.boundary.changes
        scales = changes.scales.to(centre)
        bends = centre.new_tensor([self._down, self._up]) * changes.gain**2
        down, stride = bends[(sign < 0).long(), None], 1 / bends.sum()

        def tangent(point: Tensor, length: Tensor) -> Tangent:
            there = Query(self.boundary, centre + point / scales, length[:, 0], sign)
            point, margin = scales * (there.x - centre), there.margin[:, None]
            gradient = changes.pull(sign[:, None] * there.gradient) / scales
            level = margin - torch.linalg.vecdot(gradient + down * point / 2, point)[:, None]
            level -= (error + 2 * there.score_error)[:, None] + changes.slack * margin.abs()
            far, steep = lengths(point)[:, None], lengths(gradient)[:, None]

            def rest(length: Tensor) -> Tensor:
                apart = length + far
                rounding = changes.slack * (steep + down * apart)
                unsure = there.gradient_error * changes.gain + rounding
                return level - down * length.square() / 2 - unsure * apart

            return gradient + down * point, rest, stride

        return tangent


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
