"""Projected gradient descent: the textbook form, and one that adapts its step to each image."""

from dataclasses import dataclass

import torch
from torch import Tensor

from advsimple.attacks.target import Target
from advsimple.attacks.threat import Threat

_MOMENTUM = 0.25
_PATIENCE = 3
# As fractions of the radius: a step this small, or a move this short, ends the search.
_SMALLEST_STEP, _SHORTEST_MOVE = 1 / 50, 1e-3


@dataclass
class Descent:
    worst: Tensor
    margin: Tensor
    # The gradient vanished at the starting point.
    stalled: Tensor
    # The steps ran out while the margin was falling fast enough to reach zero in as many again.
    unfinished: Tensor


def plain_pgd(
    target: Target,
    threat: Threat,
    x: Tensor,
    y: Tensor,
    eps: float,
    steps: int,
    early_stop: bool = True,
) -> Tensor:
    """Return where steps of 2.5 eps / steps lead (Madry et al., 2018), clipped to the box."""
    current, active = x.clone(), torch.arange(len(x), device=x.device)
    for _ in range(steps):
        margin, _, direction, _ = target.descent(current[active], y[active], "cross_entropy")
        if early_stop:
            active, direction = active[margin > 0], direction[margin > 0]
        if not len(active):
            break
        ball, origin = Threat(threat.norm, box=False), x[active]
        change = current[active] - origin + 2.5 * eps / steps * ball.unit_step(origin, direction)
        excess = (eps / ball.size(change)[:, None]).nan_to_num(1.0).clamp(max=1)
        current[active] = threat.clip(origin + ball.shrink(change, excess))
    return current


def adaptive_pgd(
    target: Target,
    threat: Threat,
    x: Tensor,
    y: Tensor,
    eps: float,
    steps: int,
    start: Tensor,
    goal: str,
    rival: Tensor | None = None,
) -> Descent:
    """Descend with momentum, halving an image's step whenever it stops improving.

    The scheme follows APGD (Croce and Hein, 2020), but projects exactly onto ball and box, and
    drops an image from the batch once it is broken or has converged.
    """
    count = len(x)
    infinite = x.new_full((count,), torch.inf, dtype=torch.float64)
    flags = torch.zeros(2, count, dtype=torch.bool, device=x.device)
    result = Descent(start.clone(), infinite.clone(), flags[0], flags[1])
    active = torch.arange(count, device=x.device)
    current, previous, best, best_direction = start, start, start.clone(), torch.zeros_like(x)
    best_value, stride, failures = infinite, x.new_full((count, 1), 2 * eps), torch.zeros_like(y)
    earlier_margin = infinite.clone()

    for step in range(steps + 1):
        rivals = None if rival is None else rival[active]
        margin, value, direction, scale = target.descent(current, y[active], goal, rivals)
        lower = margin < result.margin[active]
        result.worst[active[lower]], result.margin[active[lower]] = current[lower], margin[lower]
        if step == 0:
            result.stalled = (scale == 0) & (margin > 0)
        if step == steps * 3 // 4:
            earlier_margin = result.margin.clone()
        if step == steps:
            fall = earlier_margin[active] - result.margin[active]
            result.unfinished[active] = (result.margin[active] > 0) & (4 * fall > margin.abs())
            break

        better = value < best_value
        # A gain that could not close the margin in a thousand steps is no progress.
        failures = torch.where(value < best_value - 1e-3 * value.abs(), 0, failures + 1)
        best[better], best_direction[better] = current[better], direction[better]
        best_value = torch.minimum(best_value, value)
        back = (failures >= _PATIENCE)[:, None]
        stride, failures = torch.where(back, stride / 2, stride), failures * ~back[:, 0]
        current, previous = torch.where(back, best, current), torch.where(back, best, previous)
        direction = torch.where(back, best_direction, direction)

        origin = x[active]
        moved = current + stride * threat.unit_step(current, direction)
        moved = threat.project(origin, moved, eps)
        converged = threat.size(moved - current) < _SHORTEST_MOVE * eps
        if step:
            moved = threat.project(origin, moved.lerp(2 * current - previous, _MOMENTUM), eps)
        keep = (margin > 0) & ~converged & (stride[:, 0] > _SMALLEST_STEP * eps)
        if not keep.any():
            break
        state = active, moved, current, best, best_direction, best_value, stride, failures
        active, current, previous, best, best_direction, best_value, stride, failures = (
            state if keep.all() else (tensor[keep] for tensor in state)
        )
    return result
