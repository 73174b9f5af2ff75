"""Bounds on how far computed scores lie from exact ones. docs/certificates.md derives them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from advsimple.kernels.polynomial import Linear, Polynomial
from advsimple.kernels.radial import RBF, Laplace, Radial
from advsimple.models.expansions import (
    FeatureExpansion,
    KernelExpansion,
    LinearExpansion,
    PairwiseExpansion,
)
from advsimple.models.features import FeatureClassifier
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier

# Radial sums raise terms below exp(-600) to that floor.
_FLOOR = math.exp(-599)
# This many roundings cover taking the log of any float64 and exponentiating it again.
LOG_ROUNDINGS = 4096
# As `Expansion.product`.
Product = Callable[[Tensor, Tensor], Tensor]


def gamma(roundings: float, dtype: torch.dtype = torch.float64) -> float:
    """Bound the relative error of that many roundings and a few more, twice over."""
    return (roundings + 16) * torch.finfo(dtype).eps


def lengths(rows: Tensor) -> Tensor:
    """Return the rows' L2 norms, and a little more for squares that underflow."""
    return rows.double().norm(dim=-1) + 1e-150


class Rounding(ABC):
    """For P scores that weigh the same M terms by `coefficients`, (M, P) or (M,)."""

    def __init__(self, coefficients: Tensor, bias: Tensor) -> None:
        self.sizes = coefficients.double().abs().reshape(len(coefficients), -1)
        self.bias = bias.double().abs().reshape(-1)

    @abstractmethod
    def score(self, x: Tensor, distance: Tensor) -> Tensor:
        """Bound the scores' errors, (N, P), at all points within an L2 `distance` (N,) of `x`."""

    def gradient(self, x: Tensor) -> Tensor:
        """Bound the L2 norms of the gradients' errors at `x`, (N, P)."""
        raise NotImplementedError

    def slope(self, x: Tensor, distance: Tensor) -> Tensor:
        """Bound the exact scores' Lipschitz constants, (N, P), within `distance` of `x`."""
        raise NotImplementedError


class LinearRounding(Rounding):
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype = torch.float64) -> None:
        super().__init__(weight, bias)
        self._gamma = gamma(len(weight), dtype)
        self._underflow = len(weight) * torch.finfo(dtype).tiny

    def score(self, x: Tensor, distance: Tensor) -> Tensor:
        terms = x.abs() @ self.sizes + distance[:, None] * lengths(self.sizes.T)
        return self._gamma * (terms + self.bias) + self._underflow

    def gradient(self, x: Tensor) -> Tensor:
        return x.new_zeros(len(x), len(self.bias))

    def slope(self, x: Tensor, distance: Tensor) -> Tensor:
        return lengths(self.sizes.T).expand(len(x), -1)


class FeatureRounding(Rounding):
    def __init__(
        self, frequencies: Tensor, phases: Tensor, amplitudes: Tensor, bias: Tensor
    ) -> None:
        super().__init__(amplitudes, bias)
        self._lengths, self._phases = lengths(frequencies), phases.double().abs()
        self._angle, self._sum = gamma(frequencies.shape[1]), gamma(len(phases))

    def score(self, x: Tensor, distance: Tensor) -> Tensor:
        return self._terms(lengths(x) + distance) @ self.sizes + self._sum * self.bias + _FLOOR

    def gradient(self, x: Tensor) -> Tensor:
        return (self._terms(lengths(x)) * self._lengths) @ self.sizes + _FLOOR

    def _terms(self, length: Tensor) -> Tensor:
        return self._angle * (length[:, None] * self._lengths + self._phases) + self._sum


class PolynomialRounding(Rounding):
    def __init__(
        self,
        kernel: Polynomial,
        centres: Tensor,
        coefficients: Tensor,
        bias: Tensor,
        product: Product = torch.matmul,
    ) -> None:
        super().__init__(coefficients, bias)
        self._degree, self._gamma, self._offset = kernel.degree, kernel.gamma, abs(kernel.offset)
        self._slopes = kernel.gamma * lengths(centres)
        self._diagonal = self._slopes * lengths(centres) + self._offset
        self._weigh = lambda terms: product(terms, self.sizes)
        self.relative = gamma(kernel.degree * (centres.shape[1] + 4) + len(centres))

    def score(self, x: Tensor, distance: Tensor) -> Tensor:
        terms = self._bases(lengths(x) + distance) ** self._degree
        return self.relative * (self._weigh(terms + _FLOOR) + self.bias) + _FLOOR

    def gradient(self, x: Tensor) -> Tensor:
        return self.relative * self.slope(x, x.new_zeros(len(x))) + _FLOOR

    def slope(self, x: Tensor, distance: Tensor) -> Tensor:
        bases = self._bases(lengths(x) + distance)
        return self._weigh(self._degree * self._slopes * bases ** (self._degree - 1))

    def embedding_slope(self, x: Tensor, distance: Tensor) -> Tensor:
        """Bound the Lipschitz constant of the kernel's embedding within `distance` of `x`, (N,)."""
        base = self._gamma * (lengths(x) + distance).square() + self._offset
        return self._degree * math.sqrt(self._gamma) * base ** ((self._degree - 1) / 2)

    def squared_norm(self) -> Tensor:
        """Bound the error of |w|^2 under the kernel whose offset is this one's size, (P,)."""
        mass = self._weigh(self._diagonal[None] ** (self._degree / 2) + _FLOOR)[0]
        return 2 * self.relative * mass.square() + _FLOOR

    def _bases(self, length: Tensor) -> Tensor:
        return length[:, None] * self._slopes + self._offset


class RadialRounding(Rounding):
    """It follows `RadialBasis`, which measures distances from the centres' mean, the origin."""

    def __init__(
        self,
        kernel: Radial,
        centres: Tensor,
        coefficients: Tensor,
        bias: Tensor,
        product: Product = torch.matmul,
    ) -> None:
        super().__init__(coefficients, bias)
        self.kernel, self._origin = kernel, centres.mean(0)
        self._mass = product(self.sizes.new_ones(1, len(centres)), self.sizes)[0]
        self.spread = max(float(lengths(z - self._origin).max()) for z in centres.split(512))
        self._shift = float(lengths(self._origin))
        self._product, self._sum = gamma(centres.shape[1]), gamma(len(centres) + LOG_ROUNDINGS)
        self._floor = _FLOOR * len(centres) * (1 + float(self.sizes.max()))
        # The error of a weighted mean of the centres.
        self.mean = self._sum * (self.spread + self._shift)
        # The error of log k between two points among the centres.
        self.among_centres = float(self.log_term(self._origin.new_tensor(self.spread + self.mean)))

    def from_origin(self, x: Tensor) -> Tensor:
        return lengths(x - self._origin)

    def score(self, x: Tensor, distance: Tensor) -> Tensor:
        relative = self.log_term(self.from_origin(x) + distance).expm1()
        return relative[:, None] * self._mass + self._sum * self.bias + self._floor

    def log_sum(self, x: Tensor, distance: Tensor) -> Tensor:
        """Bound the error in the log of any sum of terms of one sign, (N,)."""
        floored = self._floor / float(self.sizes.amax(1).min())
        return self.log_term(self.from_origin(x) + distance) + floored

    def gradient(self, x: Tensor) -> Tensor:
        away = self.from_origin(x)[:, None]
        relative, arm = self.log_term(away).expm1(), away + self.spread
        pull = (relative * arm + 2 * self._sum * (arm + 2 * self._shift)) * self._mass
        return 2 / self.kernel.sigma**2 * (pull + self._floor * arm)

    def slope(self, x: Tensor, distance: Tensor) -> Tensor:
        return (self._mass * (1 + self._sum) / self.kernel.sigma).expand(len(x), -1)

    def embedding_slope(self, x: Tensor, distance: Tensor) -> Tensor:
        """Return the Lipschitz constant of an RBF kernel's embedding, (N,)."""
        return torch.full_like(distance, math.sqrt(2) / self.kernel.sigma)

    def squared_norm(self) -> Tensor:
        """Bound the error of |w|^2, (P,)."""
        mass, relative = self._mass, self.sizes.new_tensor(self.among_centres).expm1()
        return mass * (2 * relative * mass + self._floor) + self._floor

    def log_term(self, away: Tensor) -> Tensor:
        """Bound the error in the log of each term, for points up to `away` from the origin."""
        arm, sigma = away + self.spread, self.kernel.sigma
        squared = self._product * (arm**2 + 4 * away * self._shift)
        if self.kernel.power == 2:
            return squared / sigma**2 + self._sum
        # Distances under sqrt(0.001) of the spread are measured directly.
        plain = torch.minimum(squared.sqrt(), squared / (0.03 * self.spread))
        return (plain + self._product * arm) / sigma + self._sum


def rounding_of(model: Any) -> Rounding | None:
    """Return the bounds for one of our own models. A subclass may compute anything else."""
    kind = type(model)
    if kind in (LinearClassifier, LinearExpansion):
        return LinearRounding(
            model.coefficients if kind is LinearExpansion else model.weight, model.bias
        )
    if kind in (FeatureClassifier, FeatureExpansion):
        amplitudes = model.coefficients if kind is FeatureExpansion else model.amplitudes
        return FeatureRounding(model.frequencies, model.phases, amplitudes, model.bias)
    if kind not in (KernelClassifier, KernelExpansion, PairwiseExpansion):
        return None
    kernel: Any = Polynomial(1, offset=0) if model.kernel.is_exactly(Linear) else model.kernel
    product = getattr(model, "product", torch.matmul)
    weights = model.basis(torch.float64).points, model.coefficients, model.bias, product
    if kernel.is_exactly(Polynomial):
        return PolynomialRounding(kernel, *weights)
    return RadialRounding(kernel, *weights) if kernel.is_exactly(RBF, Laplace) else None
