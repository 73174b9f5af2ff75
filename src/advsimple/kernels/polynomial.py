"""The kernels of Table 4.1 that depend on the dot product."""

import math
from dataclasses import dataclass
from numbers import Real

import torch
from torch import Tensor

from advsimple.arguments import require_positive
from advsimple.errors import InputError
from advsimple.kernels.base import Basis, Kernel, tiles
from advsimple.runtime.block_sizes import sizes_for
from advsimple.runtime.speed import row_products


@dataclass(frozen=True)
class Linear(Kernel):
    """The kernel x.x', of the thesis's Table 4.1."""

    title = "Linear"
    formula = ("x . x'", r"x^\top x'")

    def __call__(self, x: Tensor, z: Tensor) -> Tensor:
        return row_products(x.flatten(1), z.flatten(1))

    def diagonal(self, x: Tensor) -> Tensor:
        return x.norm(dim=1).square()

    def basis(self, points: Tensor) -> Basis:
        return PolynomialBasis(self, points, Polynomial(1, offset=0))


@dataclass(frozen=True)
class Polynomial(Kernel):
    """The kernel (gamma x.x' + offset)^degree. The defaults give the thesis's, in Table 4.1.

    Args:
        degree: A positive whole number.
        gamma: A positive scale.
        offset: scikit-learn's `coef0`.
    """

    degree: int = 2
    gamma: float = 1.0
    offset: float = 1.0
    title = "Polynomial"
    parameter = ("degree k", "degree $k$")
    formula = ("(x . x' + 1)^k", r"(x^\top x' + 1)^k")

    def __post_init__(self) -> None:
        if not (isinstance(self.degree, Real) and self.degree >= 1 and self.degree % 1 == 0):
            raise InputError(f"degree must be a positive whole number, not {self.degree!r}")
        require_positive(gamma=self.gamma)
        if not (isinstance(self.offset, Real) and math.isfinite(self.offset)):
            raise InputError(f"offset must be a finite number, not {self.offset!r}")
        for field, kind in (("degree", int), ("gamma", float), ("offset", float)):
            object.__setattr__(self, field, kind(getattr(self, field)))

    def __call__(self, x: Tensor, z: Tensor) -> Tensor:
        return self.base_(row_products(x.flatten(1), z.flatten(1))).pow_(self.degree)

    def diagonal(self, x: Tensor) -> Tensor:
        return self.base_(x.norm(dim=1).square()) ** self.degree

    def basis(self, points: Tensor) -> Basis:
        return PolynomialBasis(self, points, self)

    def base_(self, products: Tensor) -> Tensor:
        """Turn x.x' into gamma x.x' + offset, in place."""
        return products.mul_(self.gamma).add_(self.offset)


class PolynomialBasis(Basis):
    def __init__(self, kernel: Kernel, points: Tensor, form: Polynomial) -> None:
        super().__init__(kernel, points)
        self._form = form

    def scores(
        self, x: Tensor, alpha: Tensor, bias: Tensor, gradient: bool
    ) -> tuple[Tensor, Tensor | None]:
        degree, gamma = self._form.degree, self._form.gamma
        score = bias.double().repeat(len(x))
        slope = torch.zeros_like(x) if gradient else None
        tile = sizes_for(x)
        for rows in tiles(0, len(x), tile.rows):
            for columns in tiles(0, len(alpha), tile.columns):
                base = self._form.base_(x[rows] @ self.points[columns].T)
                score[rows] += base.to(alpha, copy=True).pow_(degree) @ alpha[columns]
                if slope is not None:
                    weights = base.pow_(degree - 1).mul_(alpha[columns].to(base))
                    slope[rows].addmm_(weights, self.points[columns], alpha=degree * gamma)
        return score, slope
