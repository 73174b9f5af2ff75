"""Certificates from a model's score and gradient at the image. See docs/certificates.md."""

from collections.abc import Callable

import torch
from torch import Tensor

from advsimple.kernels import RBF

_CELLS, _PASSES = 256, 2


class Reach:
    """h(r): the largest direction . D over changes with |D| <= r that stay in the pixel box."""

    def __init__(self, room: Tensor, direction: Tensor) -> None:
        # Along the best path, pixels meet the box in the order of room / |direction|.
        size = direction.abs()
        level, order = torch.where(size > 0, room / size, 0).sort(1)
        size, room = size.gather(1, order), room.gather(1, order)
        zero = size.new_zeros(len(size), 1)
        self._gained = torch.cat([zero, (size * room).cumsum(1)], 1)
        self._spent = torch.cat([zero, room.square().cumsum(1)], 1)
        self._open = torch.cat([size.square().flip(1).cumsum(1).flip(1), zero], 1)
        self._breaks = self._spent[:, 1:] + (level * self._open[:, 1:].sqrt()).square()

    def __call__(self, radii: Tensor) -> Tensor:
        full = torch.searchsorted(self._breaks, radii.square())
        left = (radii.square() - self._spent.gather(1, full)).clamp(min=0)
        return self._gained.gather(1, full) + (left * self._open.gather(1, full)).sqrt()


def first_failure(bound: Callable[[Tensor, Tensor], Tensor], limit: Tensor) -> Tensor:
    """Return the end of the first unbroken run of cells [a, b] on which `bound(a, b)` > 0.

    `bound` must hold throughout a cell, so that nothing can hide between grid points.
    """
    low, high = torch.zeros_like(limit), limit
    fractions = torch.linspace(0, 1, _CELLS + 1, dtype=limit.dtype, device=limit.device)
    for _ in range(_PASSES + 1):
        edges = low + (high - low) * fractions
        safe = (bound(edges[:, :-1], edges[:, 1:]) > 0).long().cumprod(1).sum(1, keepdim=True)
        low, high = edges.gather(1, safe), edges.gather(1, (safe + 2).clamp(max=_CELLS))
    return low[:, 0]


def rbf_radius(
    kernel: RBF,
    norm: float,
    bias: float,
    score: Tensor,
    gradient: Tensor,
    reach: Reach,
    limit: float,
) -> Tensor:
    """Return the first-order certificate, from |w|, b, and the scores and their gradients."""
    sign, width = score.sign()[:, None], kernel.sigma**2
    value = score[:, None] - bias
    known = value.square() + width / 2 * gradient.square().sum(1, keepdim=True)
    # The slack covers rounding in a difference that can cancel.
    rest = (norm**2 * (1 + 1e-9) - known).clamp(min=0).sqrt()

    def bound(inner: Tensor, outer: Tensor) -> Tensor:
        lead, twice = sign * value - reach(outer), 2 * outer.square() / width
        decay = torch.where(lead > 0, -twice / 2, -inner.square() / width).exp()
        # 1 - exp(-u) (1 + u), without cancellation.
        unknown = torch.special.gammainc(torch.full_like(twice, 2), twice).sqrt()
        return sign * bias + decay * lead - rest * unknown

    return first_failure(bound, torch.full_like(value, limit))


def curvature_radius(score: Tensor, curvature: Tensor, reach: Reach, limit: float) -> Tensor:
    """Return the radius for a model whose Hessian shrinks |f| by at most `curvature` r^2 / 2."""
    lead = score.abs()[:, None]

    def bound(inner: Tensor, outer: Tensor) -> Tensor:
        return lead - reach(outer) - curvature[:, None] * outer.square() / 2

    return first_failure(bound, torch.full_like(lead, limit))
