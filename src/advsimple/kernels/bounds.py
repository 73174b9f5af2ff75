"""What certificates need from a kernel: bounds on its rounding errors, and its Taylor series.

docs/certificates.md derives both, and defines the matrix N.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from advsimple.kernels.base import Basis

# Radial sums round each term up to at least exp(-600). Adding this to a bound covers that error.
FLOOR = math.exp(-599)
# This many roundings cover taking the log of any float64 and exponentiating it again.
LOG_ROUNDINGS = 4096
# Weighs terms (N, M) by coefficients, as `Expansion.product` does.
Product = Callable[[Tensor, Tensor], Tensor]


def gamma(roundings: float, dtype: torch.dtype = torch.float64) -> float:
    """Bound the relative error that so many roundings add up to, with a safety factor of two."""
    return (roundings + 16) * torch.finfo(dtype).eps


def lengths(rows: Tensor) -> Tensor:
    """Return the rows' L2 norms, and a little more for squares that underflow."""
    return rows.double().norm(dim=-1) + 1e-150


class Rounding(ABC):
    """Error bounds for P scores that weigh the same M terms by `coefficients`, (M, P) or (M,)."""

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


class Series(ABC):
    """The Taylor series of any score on the functions of `basis`.

    Around the point u, a change of the features is written delta / `unit`. The score is then

        bias + exp(-`decay` |delta|^2) sum_n sum_i alpha_i c_n,i (v_i . delta)^n / n!

    for the factors c_n,i of `factors`, and the vectors v_i = `vectors`[i] - `shift`(u).
    """

    unit: float
    vectors: Tensor
    decay: float
    # This share of the gradient's outer product may be subtracted from N.
    explained: float

    def __init__(self, basis: Basis) -> None:
        self.basis = basis
        self.kernel: Any = basis.kernel

    @abstractmethod
    def shift(self, u: Tensor) -> Tensor: ...

    @abstractmethod
    def factors(self, u: Tensor) -> list[Tensor]:
        """Return c_0, c_1 and c_2, each (N, M)."""

    @abstractmethod
    def sizes(self, u: Tensor, rounding: Any) -> tuple[Tensor, Tensor]:
        """Bound the size of c_0, c_1 and c_2, (N, 3), and their errors relative to it, (N,)."""

    @abstractmethod
    def pairs(self, rounding: Any) -> tuple[Basis, float, float]:
        """Return the kernel k' of N = sum_ij alpha_i alpha_j k'(z_i, z_j) v_i v_j^T.

        Also return a bound on the values of k', and their error relative to that bound.
        """

    @abstractmethod
    def remainder(self, u: Tensor, length: Tensor) -> Tensor:
        """Bound the terms beyond n = 2 over sqrt(delta.N.delta), for |delta| <= `length` (N, k)."""

    @abstractmethod
    def beyond_tangent(self, u: Tensor, distance: Tensor) -> Tensor:
        """Bound how far the embedding strays from its tangent within `distance` (N,) of `u`."""

    def gradients(self, u: Tensor, rows: Tensor, alpha: Tensor) -> Tensor:
        """Return the gradient at u[rows[j]] of the score with the coefficients alpha[j]."""
        weights = self.factors(u)[1][rows] * alpha
        return self.unit * weighted_sum(weights, self.vectors, self.shift(u)[rows])


def batch_product(left: Tensor, right: Tensor) -> Tensor:
    """Return left @ right. On a GPU, torch would need a C compiler for batched outer products."""
    return left * right if left.shape[-1] == 1 else left @ right


def weighted_sum(weights: Tensor, vectors: Tensor, shift: Tensor) -> Tensor:
    """Return sum_i weights_i (vectors_i - shift) for each row of `weights` and `shift`."""
    return torch.addmm(shift * -weights.sum(1, keepdim=True), weights, vectors)
