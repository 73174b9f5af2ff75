"""The kernels of Table 4.1 that depend on the distance."""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from advsimple.arguments import require_positive
from advsimple.errors import InputError
from advsimple.kernels.base import TILE_ROWS, Basis, Columns, Kernel, tiles
from advsimple.runtime.block_sizes import sizes_for
from advsimple.runtime.speed import edit_stamp, row_products

# Above this rounding error in its exponents, an RBF kernel counts as narrow.
_NARROW = {torch.float32: 1e-5, torch.float64: 1e-10}


@dataclass(frozen=True)
class Radial(Kernel):
    """k = exp(-(|x - x'| / sigma)^power): the shift-invariant kernels of Theorem 4.4.4."""

    sigma: float
    power: ClassVar[float]
    parameter = ("bandwidth sigma", r"bandwidth $\sigma$")

    def __post_init__(self) -> None:
        require_positive(sigma=self.sigma)
        if not 1e-100 < self.sigma < 1e100:
            raise InputError(f"sigma must lie between 1e-100 and 1e100, not {self.sigma}")
        object.__setattr__(self, "sigma", float(self.sigma))

    def __call__(self, x: Tensor, z: Tensor) -> Tensor:
        return RadialBasis(self, z.flatten(1)).values(x.flatten(1))

    def feature_distance(self, distance: Tensor) -> Tensor:
        """Return delta(d) of Equation 4.4.8: how far apart the embeddings of two points lie."""
        return (-2 * torch.expm1(-((distance / self.sigma) ** self.power))).sqrt()

    def data_distance(self, feature_distance: Tensor) -> Tensor:
        """Return the inverse of `feature_distance`, which is infinite from sqrt(2) on."""
        exponent = -torch.log1p(-(feature_distance.square() / 2).clamp(max=1))
        return self.sigma * exponent ** (1 / self.power)


@dataclass(frozen=True)
class RBF(Radial):
    """The Gaussian kernel exp(-|x - x'|^2 / sigma^2), of the thesis's Table 4.1.

    Args:
        sigma: The bandwidth. scikit-learn's gamma is 1 / sigma^2.
    """

    power = 2
    title = "RBF"
    formula = ("exp(-norm(x - x')^2 / sigma^2)", r"\exp(-\|x - x'\|_2^2 / \sigma^2)")

    def diagonal(self, x: Tensor) -> Tensor:
        return x.new_ones(len(x))

    def basis(self, points: Tensor) -> "RadialBasis":
        return RadialBasis(self, points)


@dataclass(frozen=True)
class Laplace(Radial):
    """The kernel exp(-|x - x'| / sigma) in the L2 norm, of the thesis's Table 4.1.

    Args:
        sigma: The bandwidth.
    """

    power = 1
    title = "Laplace"
    formula = ("exp(-norm(x - x') / sigma)", r"\exp(-\|x - x'\|_2 / \sigma)")

    def diagonal(self, x: Tensor) -> Tensor:
        return x.new_ones(len(x))

    def basis(self, points: Tensor) -> "RadialBasis":
        return RadialBasis(self, points)


class RadialBasis(Basis):
    """Values cost one matrix product. Sums are kept as logarithms, so that none underflows."""

    kernel: Radial

    def __init__(self, kernel: Radial, points: Tensor) -> None:
        super().__init__(kernel, points)
        # Measuring from the mean keeps |x|^2 + |z|^2 - 2 x.z from cancelling.
        self._origin = points.mean(0)
        blocks = points.split(TILE_ROWS)
        self._squares = torch.cat([(z - self._origin).square_().sum(1) for z in blocks])
        # The size of the terms that cancel in the squared distance of a close pair.
        spread = float(self._squares.detach().max().sqrt()) if len(points) else 0.0
        self._cancelled = spread * (spread + 2 * float(self._origin.detach().norm()))
        rounding = torch.finfo(points.dtype).eps * self._cancelled / kernel.sigma**2
        self._is_smooth = kernel.power == 2 and not rounding > _NARROW.get(points.dtype, math.inf)
        self._counted: tuple[Tensor, object, int] | None = None

    def values(self, x: Tensor, columns: Columns = slice(None)) -> Tensor:
        return exp_without_denormals_(self.exponents(x, columns))

    def exponents(self, x: Tensor, columns: Columns = slice(None)) -> Tensor:
        """Return log k(x_i, z_j) for the points z in `columns`."""
        points, squares = self.points[columns], self._squares[columns]
        sigma, power = self.kernel.sigma, self.kernel.power
        scale = -(sigma**-2) if self._is_smooth else 1.0
        centred = x - self._origin
        own = (centred * (x + self._origin)).sum(1, keepdim=True)
        result = row_products(centred * (-2 * scale), points, squares * scale).add_(own * scale)
        if self._is_smooth:
            return result
        # A root or a small sigma magnifies rounding, so close pairs are measured directly.
        sizes = sizes_for(x)
        if sizes.check_interval > 1 and x.dtype == torch.float32 and result.numel():
            # Finding them all would wait for the device. float32 only serves searches.
            nearest = result.detach().argmin(1)
            close = torch.stack([torch.arange(len(x), device=x.device), nearest], 1)
            result = result.clamp(min=0)
        else:
            close = (result < 1e-3 * (own.abs() + self._cancelled)).nonzero()
        for pairs in close.split(max(1, sizes.rows * sizes.columns // x.shape[1])):
            i, j = pairs.unbind(1)
            result[i, j] = (x[i] - points[j]).square_().sum(1)
        if power == 2:
            return result.div_(-sigma).div_(sigma).clamp_(min=torch.finfo(x.dtype).min)
        if power == 1 and not result.requires_grad:
            return result.sqrt_().div_(-sigma)
        # The floor gives autograd a slope of zero at the cusp.
        return result.clamp(min=torch.finfo(x.dtype).tiny) ** (power / 2) / -(sigma**power)

    def scores(
        self, x: Tensor, alpha: Tensor, bias: Tensor, gradient: bool
    ) -> tuple[Tensor, Tensor | None]:
        sums = self.signed_sums(x, alpha, gradient)
        # Where even float64 would underflow, both sums are scaled up alike to keep the sign.
        lift = (-700 - torch.maximum(sums[0][1], sums[1][1])).clamp(min=0, max=1e30)
        terms = [(sign * (log_sum + lift).exp(), slope) for sign, log_sum, slope in sums]
        score = terms[0][0] + terms[1][0] + bias
        if not gradient:
            return score, None
        return score, terms[0][0][:, None] * terms[0][1] + terms[1][0][:, None] * terms[1][1]

    def signed_sums(
        self, x: Tensor, alpha: Tensor, gradient: bool
    ) -> list[tuple[int, Tensor, Tensor]]:
        """For each sign of alpha, return log sum |alpha_j| k(x_i, z_j) and that log's gradient."""
        positives, tile, sums = self._count_positives(alpha), sizes_for(x), []
        for sign, start, stop in ((1, 0, positives), (-1, positives, len(alpha))):
            parts = tiles(start, stop, tile.columns)
            blocks = [self._log_sum(rows, alpha, parts, gradient) for rows in x.split(tile.rows)]
            log_sums, slopes = zip(*blocks, strict=True)
            sums.append((sign, torch.cat(log_sums), torch.cat(slopes)))
        return sums

    def _count_positives(self, alpha: Tensor) -> int:
        """Count once for each `alpha`, since that waits for the device."""
        if self._counted is None or self._counted[1] != edit_stamp(alpha):
            # Holding `alpha` keeps another tensor from taking its address.
            self._counted = alpha, edit_stamp(alpha), int((alpha > 0).sum())
        return self._counted[2]

    def _log_sum(
        self, x: Tensor, alpha: Tensor, parts: list[slice], gradient: bool
    ) -> tuple[Tensor, Tensor]:
        power = self.kernel.power
        # Terms are kept relative to the largest exponent so far.
        peak = x.new_full((len(x), 1), -math.inf)
        total = x.new_zeros((len(x), 1), dtype=torch.float64)
        pull = torch.zeros_like(x if gradient else x[:, :0])
        pull_weight = torch.zeros_like(total)
        for columns in parts:
            exponents = self.exponents(x, columns)
            # The Laplace kernel has a cusp at its centre, where zero is a valid subgradient.
            inverse_distance = None
            if gradient and power == 1:
                inverse_distance = torch.where(exponents < 0, -1 / exponents, 0)
            new_peak = torch.maximum(peak, exponents.amax(1, keepdim=True))
            rescale, peak = (peak.double() - new_peak).exp(), new_peak
            terms = exp_without_denormals_(exponents.sub_(peak))
            sizes = alpha[columns].abs()
            mass = terms.double() @ sizes[:, None]
            total = total * rescale + mass
            if gradient:
                terms.mul_(sizes.to(terms))
                if inverse_distance is not None:
                    mass = terms.mul_(inverse_distance).sum(1, keepdim=True)
                pull.mul_(rescale.to(pull)).addmm_(terms, self.points[columns])
                pull_weight = pull_weight * rescale + mass
        if gradient and parts:
            pull.addcmul_(x, pull_weight.to(x), value=-1)
            pull.mul_((power / self.kernel.sigma**2 / total).to(x))
        return (total.log() + peak)[:, 0], pull


def exp_without_denormals_(exponents: Tensor) -> Tensor:
    """Exponentiate in place, down to a floor: processors are very slow on denormal numbers."""
    return exponents.clamp_(min=-600 if exponents.dtype == torch.float64 else -60).exp_()
