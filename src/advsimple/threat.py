"""Threat models: an L2 or L-infinity ball, cut by a box. Points are rows, (N, d)."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.arguments import as_box, as_norm
from advsimple.errors import InputError
from advsimple.runtime.block_sizes import sizes_for

_MOST_FILL_ROUNDS = 60
# A score's error, in units of the last place, as measured on sums of thousands of kernel values.
_ROUNDING_ERRORS = 32


def fill_level(rate: Tensor, cap: Tensor, target: Tensor, tolerance: float = 1e-6) -> Tensor:
    """Solve sum_i min(level * rate_i, cap_i) = target along the last axis; inf if out of reach.

    This is water-filling. The sum is concave and piecewise linear in the level, so Newton's method
    rises to the solution, and meets it after a few rounds without sorting.
    """
    if sizes_for(rate).check_interval > 1:
        return _sorted_fill_level(rate, cap, target)
    level = target / rate.sum(-1, keepdim=True)
    level = torch.where(target > 0, level, 0)
    largest = torch.finfo(rate.dtype).max
    scratch = torch.empty_like(cap)
    for _ in range(_MOST_FILL_ROUNDS):
        spare = torch.addcmul(cap, rate, level.clamp(max=largest), value=-1, out=scratch)
        # sign() stands in for a mask, since masked sums are several times slower.
        filling = spare.clamp_(min=0).sign_()
        open_rate = torch.linalg.vecdot(filling, rate)[..., None]
        full = torch.linalg.vecdot(filling.neg_().add_(1), cap)[..., None]
        missing = target - full
        raised = torch.maximum(level, torch.where(missing > 0, missing / open_rate, 0))
        settled = bool((raised <= level * (1 + tolerance)).all())
        level = raised
        if settled:
            break
    return level


def _sorted_fill_level(rate: Tensor, cap: Tensor, target: Tensor) -> Tensor:
    """Solve `fill_level` by sorting, which needs no loop that would stall a GPU."""
    order = (cap / rate).nan_to_num_(torch.inf, torch.inf).argsort(-1)
    # In column k, the first k terms have met their caps.
    missing = target - F.pad(cap.gather(-1, order).cumsum(-1), (1, 0))
    open_rate = F.pad(rate.gather(-1, order).flip(-1).cumsum(-1).flip(-1), (0, 1))
    return torch.where(missing > 0, missing / open_rate, 0).amax(-1, keepdim=True)


def unit_scale(vectors: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Split each vector into one whose largest entry is 1, and that scale (N, 1).

    Dividing by the largest entry needs no guard that would shrink tiny gradients.
    """
    scale = vectors.abs().amax(-1, keepdim=True)
    return (vectors / torch.where(scale > 0, scale, 1)).to(dtype), scale


def are_uneven(scales: Tensor) -> bool:
    """Say whether the features' `scales` differ too much for steps of one size."""
    # Many features may be the pixels of an 8-bit image, whose ranges can differ 255-fold.
    return bool(scales.max() > (256 if len(scales) > 256 else 16) * scales.min())


class Threat:
    """The changes that an attacker may make. `as_norm` and `as_box` read the two arguments."""

    def __init__(self, norm: Any = "l2", box: Any = True) -> None:
        self.norm, self.box = as_norm(norm), as_box(box)

    def require_radius(self, eps: float, pixels: int) -> None:
        """Refuse a ball that holds the whole box, on examples of this many values."""
        if self.box is None:
            return
        across = float(self.size(self.box.sides(torch.empty(pixels, dtype=torch.float64))))
        if eps >= across:
            raise InputError(
                f"eps is {eps:g}, which allows any change at all: the box is only {across:.4g} "
                f'across in {self.norm}. Pixels lie in [0, 1], so write 8 grey levels as "8/255".'
            )

    def size(self, change: Tensor) -> Tensor:
        return change.norm(dim=-1) if self.norm == "l2" else change.abs().amax(-1)

    def slack(self, x: Tensor) -> float:
        """Return about how far rounding in a model's score can shift its boundary near `x`."""
        pixel = _ROUNDING_ERRORS * torch.finfo(x.dtype).eps * float(x.abs().max())
        return pixel * math.sqrt(x.shape[-1]) if self.norm == "l2" else pixel

    def span(self, x: Tensor) -> float:
        """Return the scale of a pixel: the box's mean side, or without a box the spread of `x`."""
        if self.box is None:
            return float(x.std(correction=0)) or 1.0
        return 1.0 if self.box.is_unit else float(self.box.sides(x).mean())

    def clip(self, x: Tensor) -> Tensor:
        return x.clamp(*self.box.bounds(x)) if self.box else x

    def inward(self, x: Tensor, step: Tensor) -> Tensor:
        """Return `step`, reversed for each pixel that it would take out of the box."""
        return step.where(self.clip(x + step) == x + step, -step)

    def scales(self, x: Tensor) -> Tensor:
        """Return the scale of each feature of the examples `x`, (N, ...), as (d,).

        With a box, the scale is the box's side. The scale is the range of the feature's values if
        there is no box, or if `x` is a table whose ranges are uneven.
        """
        low, high = x.flatten(1).aminmax(dim=0)
        scales = high - low
        if x.ndim == 2:
            # Very few rows say little about a range, so the values' size counts too.
            scales = scales.maximum(high.abs() / len(x) ** 2).where(high > low, high.abs())
        scales = scales.where(scales > 0, scales[scales > 0].median().nan_to_num(self.span(x)))
        if self.box is None or (x.ndim == 2 and are_uneven(scales)):
            return scales
        sides = self.box.sides(low)
        return sides.where(sides > 0, sides.max())

    def room(self, x: Tensor, direction: Tensor) -> Tensor:
        """Return how far each pixel can move along `direction`; zero where that is zero."""
        sign = direction.sign()
        if not self.box:
            return sign.abs_().mul_(1e9)
        if self.box.is_unit:
            return sign.abs().mul_(0.5).addcmul_(sign, 0.5 - x).clamp_(min=0)
        # The shorter form above would lose the digits of `x` in a very wide box.
        low, high = self.box.bounds(x)
        return torch.maximum(sign * (high - x), sign * (low - x)).clamp_(min=0)

    def unit_step(self, x: Tensor, direction: Tensor) -> Tensor:
        """Return the steepest step of size 1 along `direction` that the box does not block."""
        free = direction * self.room(x, direction).sign_() if self.box else direction
        if self.norm == "linf":
            return free.sign()
        free, _ = unit_scale(free, x.dtype)
        return free / free.norm(dim=-1, keepdim=True).clamp(min=1)

    def project(self, x: Tensor, proposal: Tensor, eps: float) -> Tensor:
        """Return the allowed point nearest to `proposal`."""
        change = proposal - x
        if self.norm == "linf":
            return self.clip(x + change.clamp_(-eps, eps))
        shrink = self._l2_level(x, change, eps).clamp(max=1)
        return self.clip(torch.addcmul(x, change, shrink))

    def furthest(self, x: Tensor, direction: Tensor, eps: float | Tensor) -> Tensor:
        """Return the allowed point that maximises its product with `direction`."""
        if self.norm == "linf":
            return self.clip(x + eps * direction.sign().to(x.dtype))
        direction, _ = unit_scale(direction, x.dtype)
        return self.clip(torch.addcmul(x, direction, self._l2_level(x, direction, eps)))

    def nearest_gain(self, x: Tensor, direction: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
        """Return the nearest z in the box with direction . (z - x) >= gain, and if z exists."""
        direction, scale = unit_scale(direction, x.dtype)
        step = direction if self.norm == "l2" else direction.sign()
        gain = torch.where(gain[:, None] > 0, gain[:, None] / scale, 0).to(x.dtype)
        cap = self.room(x, direction).mul_(direction.abs())
        level = fill_level(direction * step, cap, gain, _tolerance(x))
        return self.clip(torch.addcmul(x, step, _finite(level))), level[:, 0].isfinite()

    def shrink(self, change: Tensor, factor: Tensor) -> Tensor:
        """Return the nearest change whose size is `factor` (N, 1) times as large."""
        if self.norm == "l2":
            return change * factor
        limit = self.size(change)[:, None] * factor
        return change.clamp(-limit, limit)

    def _l2_level(self, x: Tensor, direction: Tensor, eps: float | Tensor) -> Tensor:
        target = x.new_ones(*direction.shape[:-1], 1) * eps**2
        cap = self.room(x, direction).square_()
        return _finite(fill_level(direction.square(), cap, target, _tolerance(x)).sqrt())


def _finite(level: Tensor) -> Tensor:
    return level.clamp(max=math.sqrt(torch.finfo(level.dtype).max))


def _tolerance(x: Tensor) -> float:
    return 1e-12 if x.dtype == torch.float64 else 1e-4
