"""The kernels of Table 4.1, and their values against a fixed set of points."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from advsimple.arguments import require_positive
from advsimple.devices import row_products
from advsimple.errors import InputError

# Blocks of this many rows and columns stay in the processor's cache.
TILE_ROWS, TILE_COLUMNS = 512, 2048
Columns = slice | Tensor


@dataclass(frozen=True)
class Kernel(ABC):
    name: ClassVar[str]
    # The kernel's row of Table 4.1, as plain text and as LaTeX.
    title: ClassVar[str]
    parameter: ClassVar[tuple[str, str]] = ("", "")
    formula: ClassVar[tuple[str, str]]

    def __call__(self, x: Tensor, z: Tensor) -> Tensor:
        """Return the (N, M) matrix of k(x_i, z_j)."""
        return Basis(self, z.flatten(1)).values(x.flatten(1))

    @abstractmethod
    def diagonal(self, x: Tensor) -> Tensor:
        """Return k(x_i, x_i) for the rows of `x`."""

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}


@dataclass(frozen=True)
class Linear(Kernel):
    name = "linear"
    title = "Linear"
    formula = ("x . x'", r"x^\top x'")

    def diagonal(self, x: Tensor) -> Tensor:
        return x.norm(dim=1).square()


@dataclass(frozen=True)
class Polynomial(Kernel):
    degree: int = 2
    name = "polynomial"
    title = "Polynomial"
    parameter = ("degree k", "degree $k$")
    formula = ("(x . x' + 1)^k", r"(x^\top x' + 1)^k")

    def __post_init__(self) -> None:
        if self.degree < 1 or self.degree != int(self.degree):
            raise InputError(f"degree must be a positive whole number, not {self.degree}")
        object.__setattr__(self, "degree", int(self.degree))

    def diagonal(self, x: Tensor) -> Tensor:
        return (x.norm(dim=1).square() + 1) ** self.degree


@dataclass(frozen=True)
class Radial(Kernel):
    """k = exp(-(|x - x'| / sigma)^power): the shift-invariant kernels of Theorem 4.4.4."""

    sigma: float
    power: ClassVar[int]
    parameter = ("bandwidth sigma", r"bandwidth $\sigma$")

    def __post_init__(self) -> None:
        require_positive(sigma=self.sigma)
        object.__setattr__(self, "sigma", float(self.sigma))

    def diagonal(self, x: Tensor) -> Tensor:
        return x.new_ones(len(x))

    def feature_distance(self, distance: Tensor) -> Tensor:
        """Return delta(d) of Equation 4.4.8: how far apart the embeddings of two points lie."""
        return (-2 * torch.expm1(-((distance / self.sigma) ** self.power))).sqrt()

    def data_distance(self, feature_distance: Tensor) -> Tensor:
        """Return the inverse of `feature_distance`, which is infinite from sqrt(2) on."""
        exponent = -torch.log1p(-(feature_distance.square() / 2).clamp(max=1))
        return self.sigma * exponent ** (1 / self.power)


@dataclass(frozen=True)
class RBF(Radial):
    power = 2
    name = "rbf"
    title = "RBF"
    formula = ("exp(-norm(x - x')^2 / sigma^2)", r"\exp(-\|x - x'\|_2^2 / \sigma^2)")


@dataclass(frozen=True)
class Laplace(Radial):
    power = 1
    name = "laplace"
    title = "Laplace"
    formula = ("exp(-norm(x - x') / sigma)", r"\exp(-\|x - x'\|_2 / \sigma)")


KERNELS: dict[str, Any] = {kind.name: kind for kind in (Linear, Polynomial, RBF, Laplace)}


def build_kernel(description: dict[str, Any]) -> Kernel:
    """Invert `Kernel.describe`."""
    parameters = {key: value for key, value in description.items() if key != "name"}
    return KERNELS[description["name"]](**parameters)


def configured_kernel(settings: dict[str, Any], pixels: int) -> Kernel:
    """Return a config entry's kernel. Its default bandwidth is the pixel box's diameter."""
    kind = KERNELS[settings["kernel"]]
    if issubclass(kind, Radial):
        return kind(settings["sigma"] or math.sqrt(pixels))
    return kind(settings["degree"]) if kind is Polynomial else kind()


class Basis:
    """Points (M, d), prepared so that kernel values against them cost one matrix product."""

    def __init__(self, kernel: Kernel, points: Tensor) -> None:
        self.kernel, self.points = kernel, points
        if isinstance(kernel, Radial):
            # Measuring from the mean keeps |x|^2 + |z|^2 - 2 x.z from cancelling.
            self._origin = points.mean(0)
            blocks = points.split(TILE_ROWS)
            self._squares = torch.cat([(z - self._origin).square_().sum(1) for z in blocks])

    def values(self, x: Tensor, columns: Columns = slice(None)) -> Tensor:
        """Return k(x_i, z_j) for the points z in `columns`."""
        if isinstance(self.kernel, Radial):
            return exp_without_denormals_(self.exponents(x, columns))
        products = row_products(x, self.points[columns])
        if isinstance(self.kernel, Polynomial):
            products.add_(1).pow_(self.kernel.degree)
        return products

    def exponents(self, x: Tensor, columns: Columns = slice(None)) -> Tensor:
        """Return log k(x_i, z_j) of a radial kernel."""
        assert isinstance(self.kernel, Radial)
        points, squares = self.points[columns], self._squares[columns]
        scale = -(self.kernel.sigma**-2) if self.kernel.power == 2 else 1.0
        centred = x - self._origin
        own = (centred * (x + self._origin)).sum(1, keepdim=True)
        result = row_products(centred * (-2 * scale), points, squares * scale).add_(own * scale)
        if self.kernel.power == 2:
            return result
        # The square root magnifies rounding near zero, so close pairs are measured directly.
        close = (result < 1e-3 * (own.abs() + squares.max())).nonzero()
        for pairs in close.split(max(1, TILE_ROWS * TILE_COLUMNS // x.shape[1])):
            i, j = pairs.unbind(1)
            result[i, j] = (x[i] - points[j]).square_().sum(1)
        return result.sqrt_().div_(-self.kernel.sigma)


def exp_without_denormals_(exponents: Tensor) -> Tensor:
    """Exponentiate in place, down to a floor: processors are very slow on denormal numbers."""
    return exponents.clamp_(min=-600 if exponents.dtype == torch.float64 else -60).exp_()


def tiles(start: int, stop: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
