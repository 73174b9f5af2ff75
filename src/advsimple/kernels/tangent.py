"""The neural tangent kernel (NTK) of a fully connected ReLU network."""

import math
from dataclasses import dataclass
from numbers import Real

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.errors import InputError
from advsimple.kernels.base import TILE_ROWS, Basis, Columns, Kernel
from advsimple.runtime.block_sizes import sizes_for
from advsimple.runtime.speed import row_products


class TangentBasis(Basis):
    """Each value is |x| |z| f(u), where u is the cosine of the angle between x and z.

    So its gradient in x is |z| (f - u f') x / |x| + f' z. Where x points along z, f has a cusp,
    to which we give the slope zero. At x = 0, we take x / |x| and u to be zero.
    """

    kernel: "NTK"

    def __init__(self, kernel: "NTK", points: Tensor) -> None:
        super().__init__(kernel, points)
        # Images point much the same way, so products round far less when taken from their mean.
        self._origin = _directions(points.detach().mean(0, keepdim=True))[0]
        blocks = (z.double() for z in points.split(TILE_ROWS))
        sums = torch.cat([torch.stack([z.norm(dim=1), z @ self._origin], 1) for z in blocks])
        self._lengths = sums[:, 0].to(points)
        self._origin_gaps = (1 - sums[:, 1] / _or_one(sums[:, 0])).detach().to(points)

    def values(self, x: Tensor, columns: Columns = slice(None)) -> Tensor:
        z, tracked = self.points[columns], x.requires_grad or self.points.requires_grad
        lengths = x.double().norm(dim=1, keepdim=True).to(x) * self._lengths[columns]
        gap = self._gaps(x, columns)
        f, slope = _profile(gap, self.kernel.depth, tracked)
        if slope is None:
            return f.mul_(lengths)
        # Autograd gets the gradient above from this expression, which adds nothing to the values.
        tangent = (f - (1 - gap) * slope) * lengths + slope * (x @ z.T)
        return f * lengths.detach() + (tangent - tangent.detach())

    def _tile(self, x: Tensor, columns: slice, alpha: Tensor, slope: Tensor | None) -> Tensor:
        gap, length = self._gaps(x, columns), x.double().norm(dim=1, keepdim=True)
        f, derivative = _profile(gap, self.kernel.depth, slope is not None)
        weights = alpha * self._lengths[columns]
        total = f.double() @ weights
        if slope is not None and derivative is not None:
            along_x = total.to(x) + gap.sub_(1).mul_(derivative) @ weights.to(x)
            slope.addcmul_(x, (along_x[:, None] / _or_one(length)).to(x))
            slope.addmm_(derivative.mul_(alpha.to(x)), self.points[columns])
        return total * length[:, 0]

    @torch.no_grad()
    def _gaps(self, x: Tensor, columns: Columns) -> Tensor:
        """Return 1 - u for each pair."""
        z, lengths = self.points[columns], _or_one(self._lengths[columns])
        directions = _directions(x)
        gaps = row_products((self._origin - directions).to(x), z.detach())
        gaps.div_(lengths).add_(self._origin_gaps[columns])
        # A small angle is the root of its gap, which magnifies rounding. So measure it directly.
        for pairs in (gaps < 1e-3).nonzero().split(max(1, sizes_for(x).elements // x.shape[1])):
            i, j = pairs.unbind(1)
            gaps[i, j] = (directions[i].to(x) - z[j] / lengths[j, None]).square_().sum(1) / 2
        return gaps.clamp_(max=2)


def _directions(rows: Tensor) -> Tensor:
    return F.normalize(rows.double(), eps=1e-300)


def _or_one(lengths: Tensor) -> Tensor:
    return lengths.where(lengths > 0, 1)


def _profile(gap: Tensor, depth: int, differentiate: bool) -> tuple[Tensor, Tensor | None]:
    """Return f(u) and, if asked, f'(u), for u = 1 - `gap`. docs/models.md has the recursion."""
    f, cusp = 1 - gap, 64 * torch.finfo(gap.dtype).eps
    # The derivatives in u of f, and of the current layer's cosine.
    slope, cosine_slope = (torch.ones_like(gap) if differentiate else None for _ in range(2))
    for _ in range(depth):
        sine = (2 - gap).mul_(gap).sqrt_()
        # The angle over pi is the share of x's active units that z leaves inactive.
        share = (gap / 2).sqrt_().asin_().mul_(2 / math.pi)
        gap = gap.addcmul(share, 1 - gap).sub_(sine, alpha=1 / math.pi).clamp_(min=0)
        active = share.neg_().add_(1)
        if slope is not None and cosine_slope is not None:
            slope.add_(cosine_slope).mul_(active)
            slope.addcdiv_(f * cosine_slope, sine.where(sine > cusp, torch.inf), value=1 / math.pi)
            cosine_slope.mul_(active)
        f.mul_(active).sub_(gap).add_(1)
    return f, slope


@dataclass(frozen=True)
class NTK(Kernel):
    """The neural tangent kernel of an infinitely wide ReLU network, dense and without biases.

    It is the dot product of the untrained network's weight gradients at x and at x'.

    Args:
        depth: The number of hidden layers.
    """

    depth: int = 2
    title = "Neural tangent"
    parameter = ("depth L", "depth $L$")
    formula = ("norm(x) norm(x') f_L(cos(x, x'))", r"\|x\|_2 \|x'\|_2 f_L(\cos(x, x'))")
    is_semidefinite, copies_points = True, False

    def __post_init__(self) -> None:
        if not (isinstance(self.depth, Real) and 1 <= self.depth <= 100 and self.depth % 1 == 0):
            raise InputError(f"depth must be a whole number from 1 to 100, not {self.depth!r}")
        object.__setattr__(self, "depth", int(self.depth))

    def __call__(self, x: Tensor, z: Tensor) -> Tensor:
        return TangentBasis(self, z.flatten(1)).values(x.flatten(1))

    def diagonal(self, x: Tensor) -> Tensor:
        return (self.depth + 1) * x.norm(dim=1).square()

    def basis(self, points: Tensor) -> Basis:
        return TangentBasis(self, points)
