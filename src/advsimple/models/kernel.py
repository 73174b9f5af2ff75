"""The kernel classifier of Equation 4.1.2: f(x) = b + sum_i alpha_i k(z_i, x)."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from advsimple.devices import row_products
from advsimple.kernels import (
    TILE_COLUMNS,
    TILE_ROWS,
    Basis,
    Kernel,
    Polynomial,
    Radial,
    build_kernel,
    exp_without_denormals_,
    tiles,
)
from advsimple.models.base import AnalyticClassifier

Derived = TypeVar("Derived")


class KernelClassifier(AnalyticClassifier):
    kind = "kernel"
    centres: Tensor
    coefficients: Tensor
    bias: Tensor

    def __init__(
        self, kernel: Kernel, centres: Tensor, coefficients: Tensor, bias: Tensor | float
    ) -> None:
        super().__init__()
        self.kernel = kernel
        self.pixels = centres.shape[1:].numel()
        # Positive terms come first, so that each sign is one slice of the centres.
        order = torch.cat([(coefficients > 0).nonzero(), (coefficients < 0).nonzero()])[:, 0]
        centres = centres.detach().flatten(1)
        in_order = torch.equal(order, torch.arange(len(centres), device=order.device))
        self.register_buffer("centres", centres if in_order else centres[order])
        self.register_buffer("coefficients", coefficients.detach()[order].double())
        self.register_buffer("bias", torch.as_tensor(bias, dtype=torch.float64).to(centres.device))
        self._stamp: object = None
        self._derived: dict[object, Any] = {}

    def describe(self) -> dict[str, Any]:
        return {"kernel": self.kernel.describe()}

    @classmethod
    def restore(cls, description: dict[str, Any], state: dict[str, Tensor]) -> "KernelClassifier":
        return cls(build_kernel(description["kernel"]), **state)

    def basis(self, dtype: torch.dtype) -> Basis:
        return self._derive(dtype, lambda: Basis(self.kernel, self.centres.to(dtype)))

    def quadratic_form(self) -> tuple[Tensor, Tensor]:
        """Return A and v, in float64, for which a degree-2 score is x.A.x + v.x + a constant."""

        def form() -> tuple[Tensor, Tensor]:
            alpha = self.coefficients.double()
            matrix, vector = alpha.new_zeros(self.pixels, self.pixels), alpha.new_zeros(self.pixels)
            for rows in tiles(0, len(alpha), TILE_COLUMNS):
                block = self.centres[rows].double()
                matrix.addmm_(block.T, alpha[rows, None] * block)
                vector += 2 * alpha[rows] @ block
            return matrix, vector

        return self._derive("quadratic", form)

    def _derive(self, name: object, compute: Callable[[], Derived]) -> Derived:
        """Return what `compute` derives from the weights, cached until they change."""
        weights = self.centres, self.coefficients
        stamp = [(w.data_ptr(), w.dtype, w.is_inference() or w._version) for w in weights]
        if stamp != self._stamp:
            self._stamp, self._derived = stamp, {}
        if name not in self._derived:
            self._derived[name] = compute()
        return self._derived[name]

    def weight_norm(self) -> float:
        """Return |w| in the kernel's Hilbert space, in float64."""
        basis, alpha = self.basis(torch.float64), self.coefficients.double()
        total = 0.0
        for rows in tiles(0, len(alpha), TILE_ROWS):
            x = basis.points[rows]
            total += float(alpha[rows] @ basis.values(x, rows) @ alpha[rows])
            for columns in tiles(rows.stop, len(alpha), TILE_COLUMNS):
                total += 2 * float(alpha[rows] @ basis.values(x, columns) @ alpha[columns])
        return math.sqrt(max(total, 0.0))

    def surrogate_and_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return a score of the same sign that is easier to attack, and its gradient.

        Far from all centres a radial model's score is flat, so descending it leads nowhere.
        The log of its positive terms' sum over its negative terms' sum has no such plateau.
        """
        if not isinstance(self.kernel, Radial):
            return self.score_and_gradient(x)
        points = self._flatten(x)
        score, gradient = points.new_zeros(len(x), dtype=torch.float64), torch.zeros_like(points)
        for sign, log_sum, slope in self._signed_sums(points, gradient=True):
            total = torch.logaddexp(log_sum, (sign * self.bias).clamp(min=0).log())
            total = total.clamp(min=-1e30)
            score += sign * total
            gradient.addcmul_(slope, (sign * (log_sum - total).exp()).to(slope.dtype)[:, None])
        return score, gradient.view(x.shape)

    def _evaluate(self, points: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
        if self.kernel == Polynomial(2) and len(self.centres) > self.pixels:
            return self._evaluate_quadratic(points)
        if not isinstance(self.kernel, Radial):
            return self._evaluate_polynomial(points, gradient)
        sums = self._signed_sums(points, gradient)
        # Where even float64 would underflow, both sums are scaled up alike to keep the sign.
        lift = (-700 - torch.maximum(sums[0][1], sums[1][1])).clamp(min=0, max=1e30)
        terms = [(sign * (log_sum + lift).exp(), slope) for sign, log_sum, slope in sums]
        score = terms[0][0] + terms[1][0] + self.bias
        if not gradient:
            return score, None
        return score, terms[0][0][:, None] * terms[0][1] + terms[1][0][:, None] * terms[1][1]

    def _evaluate_quadratic(self, points: Tensor) -> tuple[Tensor, Tensor]:
        matrix, vector = self.quadratic_form()
        matrix = self._derive(("quadratic", points.dtype), lambda: matrix.to(points.dtype))
        half = row_products(points, matrix, vector.to(points))
        score = torch.linalg.vecdot(half, points).double() + (self.bias + self.coefficients.sum())
        return score, half.mul_(2).sub_(vector.to(points))

    def _evaluate_polynomial(self, points: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
        degree, offset = (self.kernel.degree, 1) if isinstance(self.kernel, Polynomial) else (1, 0)
        centres, alpha = self.basis(points.dtype).points, self.coefficients.double()
        score = self.bias.double().repeat(len(points))
        slope = torch.zeros_like(points) if gradient else None
        for rows in tiles(0, len(points), TILE_ROWS):
            for columns in tiles(0, len(centres), TILE_COLUMNS):
                base = (points[rows] @ centres[columns].T).add_(offset)
                score[rows] += base.to(alpha, copy=True).pow_(degree) @ alpha[columns]
                if slope is not None:
                    weights = base.pow_(degree - 1).mul_(alpha[columns].to(base))
                    slope[rows].addmm_(weights, centres[columns], alpha=degree)
        return score, slope

    def _signed_sums(self, points: Tensor, gradient: bool) -> list[tuple[int, Tensor, Tensor]]:
        """For each sign of alpha, return log sum |alpha_i| k(z_i, x) and that log's gradient."""
        positives = int((self.coefficients > 0).sum())
        sums = []
        for sign, start, stop in ((1, 0, positives), (-1, positives, len(self.centres))):
            blocks = [self._log_sum(x, start, stop, gradient) for x in points.split(TILE_ROWS)]
            log_sums, slopes = zip(*blocks, strict=True)
            sums.append((sign, torch.cat(log_sums), torch.cat(slopes)))
        return sums

    def _log_sum(self, x: Tensor, start: int, stop: int, gradient: bool) -> tuple[Tensor, Tensor]:
        assert isinstance(self.kernel, Radial)
        basis, power = self.basis(x.dtype), self.kernel.power
        # Terms are kept relative to the largest exponent so far, so that none underflows.
        peak = x.new_full((len(x), 1), -math.inf)
        total = x.new_zeros((len(x), 1), dtype=torch.float64)
        pull = torch.zeros_like(x if gradient else x[:, :0])
        pull_weight = torch.zeros_like(total)
        for columns in tiles(start, stop, TILE_COLUMNS):
            exponents = basis.exponents(x, columns)
            # The Laplace kernel has a cusp at its centre, where zero is a valid subgradient.
            inverse_distance = None
            if gradient and power == 1:
                inverse_distance = torch.where(exponents < 0, -1 / exponents, 0)
            new_peak = torch.maximum(peak, exponents.amax(1, keepdim=True))
            rescale, peak = (peak.double() - new_peak).exp(), new_peak
            terms = exp_without_denormals_(exponents.sub_(peak))
            alpha = self.coefficients[columns].abs().double()
            mass = terms.double() @ alpha[:, None]
            total = total * rescale + mass
            if gradient:
                terms.mul_(alpha.to(terms))
                if inverse_distance is not None:
                    mass = terms.mul_(inverse_distance).sum(1, keepdim=True)
                pull.mul_(rescale.to(pull)).addmm_(terms, basis.points[columns])
                pull_weight = pull_weight * rescale + mass
        if gradient and stop > start:
            pull.addcmul_(x, pull_weight.to(x), value=-1)
            pull.mul_((power / self.kernel.sigma**2 / total).to(x))
        return (total.log() + peak)[:, 0], pull
