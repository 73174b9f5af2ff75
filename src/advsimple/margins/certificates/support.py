"""The support function of a ball cut by the pixel box: how far a linear function rises there."""

import torch
from torch import Tensor

from advsimple.attacks.threat import unit_scale
from advsimple.margins.perturbations import Perturbations


class SupportFunction:
    """h(r): the largest direction . D over changes D that `changes` allows at the radius r."""

    def __init__(self, changes: Perturbations, x: Tensor, direction: Tensor) -> None:
        threat = changes.threat
        size, self._scale = unit_scale(direction.abs(), x.dtype)
        # Squares of smaller entries would underflow, and they matter less than rounding.
        size = torch.hardshrink(size, 1e-100)
        self._l2 = threat.norm == "l2"
        # A pixel's step grows at this speed, until it meets the box.
        speed, zero = size if self._l2 else size.sign(), x.new_zeros(len(x), 1)
        if not threat.box:
            self._gained = self._spent = zero
            self._open = (size * speed).sum(1, keepdim=True)
            self._radius_breaks = self._gain_breaks = zero[:, :0]
            return
        room = torch.where(direction < 0, *changes.room(x)) * size.sign()
        level, order = torch.where(size > 0, room / speed, 0).sort(1)
        rate, gain = (size * speed).gather(1, order), (size * room).gather(1, order)
        # Column k is for the part of the path on which k pixels have met the box.
        self._gained = torch.cat([zero, gain.cumsum(1)], 1)
        self._spent = torch.cat([zero, room.gather(1, order).square().cumsum(1)], 1)
        self._open = torch.cat([rate.flip(1).cumsum(1).flip(1), zero], 1)
        pending = level * self._open[:, 1:]
        self._gain_breaks = self._gained[:, 1:] + pending
        self._radius_breaks = (self._spent[:, 1:] + level * pending).sqrt() if self._l2 else level

    def __call__(self, radii: Tensor) -> Tensor:
        """Return h at `radii`, (N, k)."""
        gained, spent, open_ = self._part(self._radius_breaks, radii)
        if self._l2:
            return self._scale * (gained + ((radii.square() - spent).clamp(min=0) * open_).sqrt())
        return self._scale * (gained + radii * open_)

    def radius(self, gain: Tensor) -> Tensor:
        """Return the least r at which h reaches `gain`, (N,); inf if it never does."""
        wanted = gain[:, None] / self._scale
        gained, spent, open_ = self._part(self._gain_breaks, wanted)
        left = wanted - gained
        radii = (spent + left * (left / open_)).sqrt() if self._l2 else left / open_
        return torch.where(gain > 0, radii[:, 0], 0)

    def _part(self, breaks: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        full = torch.searchsorted(breaks.contiguous(), values.contiguous())
        return self._gained.gather(1, full), self._spent.gather(1, full), self._open.gather(1, full)
