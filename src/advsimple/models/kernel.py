"""The kernel classifier of Equation 4.1.2: f(x) = b + sum_i alpha_i k(z_i, x)."""

import math
from typing import Any

import torch
from torch import Tensor

from advsimple.kernels.base import TILE_COLUMNS, TILE_ROWS, tiles
from advsimple.kernels.radial import RadialBasis
from advsimple.kernels.registry import as_kernel, build_kernel
from advsimple.models.base import AnalyticClassifier, Storable
from advsimple.runtime.speed import row_products


class OnCentres(Storable):
    """A model whose terms are a kernel's values at some centres."""

    kernel: Any
    centres: Tensor
    pixels: int

    def extra_repr(self) -> str:
        return f"{self.kernel}, {len(self.centres)} centres, {self.pixels} inputs"

    def describe(self) -> dict[str, Any]:
        return {"kernel": self.kernel.describe()}

    @classmethod
    def restore(cls: Any, description: dict[str, Any], state: dict[str, Tensor]) -> Any:
        return cls(build_kernel(description["kernel"]), **state)

    def basis(self, dtype: torch.dtype) -> Any:
        """Return the kernel's own kind of `Basis` on the centres."""
        return self._derive(dtype, lambda: self.kernel.basis(self.centres.to(dtype)))


class KernelClassifier(OnCentres, AnalyticClassifier):
    """A module from examples (N, ...) to the scores (N,) of the thesis's Equation 4.1.2.

    Args:
        kernel: The function k.
        centres: The points z, (M, ...).
        coefficients: Their weights alpha, (M,).
        bias: The constant b.
    """

    kind = "kernel"
    coefficients: Tensor
    bias: Tensor

    def __init__(
        self, kernel: Any, centres: Tensor, coefficients: Tensor, bias: Tensor | float
    ) -> None:
        super().__init__()
        self.kernel = as_kernel(kernel)
        self.pixels = centres.shape[1:].numel()
        self.register_buffer("centres", centres.detach().flatten(1))
        self.register_buffer("coefficients", coefficients.detach().to(torch.float64, copy=True))
        self.register_buffer("bias", torch.as_tensor(bias, dtype=torch.float64).to(centres.device))
        self._sort_terms()

    def _sort_terms(self) -> None:
        """Put positive terms first, so that each sign is one slice of the centres."""
        alpha = self.coefficients
        order = torch.cat([(alpha > 0).nonzero(), (alpha < 0).nonzero()])[:, 0]
        if not torch.equal(order, torch.arange(len(alpha), device=order.device)):
            self.centres, self.coefficients = self.centres[order], alpha[order]

    def basis(self, dtype: torch.dtype) -> Any:
        # The user may have changed the coefficients' signs.
        self._derive("order", self._sort_terms)
        return super().basis(dtype)

    @property
    def certificates(self) -> tuple[str, ...]:
        return self.kernel.certificates

    def quadratic_form(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return A, v and c, in float64, for which a degree-2 score is x.A.x + v.x + c."""
        gamma, offset = self.kernel.gamma, self.kernel.offset

        def form() -> tuple[Tensor, Tensor]:
            alpha = self.coefficients.double()
            matrix, vector = alpha.new_zeros(self.pixels, self.pixels), alpha.new_zeros(self.pixels)
            for rows in tiles(0, len(alpha), TILE_COLUMNS):
                block = self.centres[rows].double()
                matrix.addmm_(block.T, alpha[rows, None] * block)
                vector += 2 * alpha[rows] @ block
            return matrix.mul_(gamma**2), vector.mul_(gamma * offset)

        constant = self.bias + offset**2 * self.coefficients.double().sum()
        return *self._derive("quadratic", form), constant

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

        Far from all centres a radial model's score is flat, so gradient descent stalls.
        The log of its positive terms' sum over its negative terms' sum has no such plateau.
        """
        points = self._flatten(x).detach()
        basis = self.basis(points.dtype)
        if not isinstance(basis, RadialBasis):
            return self.score_and_gradient(x)
        score, gradient = points.new_zeros(len(x), dtype=torch.float64), torch.zeros_like(points)
        for sign, log_sum, slope in basis.signed_sums(points, self.coefficients.double(), True):
            total = torch.logaddexp(log_sum, (sign * self.bias).clamp(min=0).log())
            total = total.clamp(min=-1e30)
            score += sign * total
            gradient.addcmul_(slope, (sign * (log_sum - total).exp()).to(slope.dtype)[:, None])
        return score, gradient.view(x.shape)

    def _evaluate(self, points: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
        if self.kernel.is_quadratic and len(self.centres) > self.pixels:
            return self._evaluate_quadratic(points)
        basis = self.basis(points.dtype)
        return basis.scores(points, self.coefficients.double(), self.bias, gradient)

    def _evaluate_quadratic(self, points: Tensor) -> tuple[Tensor, Tensor]:
        matrix, vector, constant = self.quadratic_form()
        matrix = self._derive(("quadratic", points.dtype), lambda: matrix.to(points.dtype))
        half = row_products(points, matrix, vector.to(points))
        score = torch.linalg.vecdot(half, points).double() + constant
        return score, half.mul_(2).sub_(vector.to(points))
