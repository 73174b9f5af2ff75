"""The inner maximisation of Equation 4.6.1."""

from collections.abc import Callable

import torch
from torch import Tensor

from advsimple.attacks.threat import Threat
from advsimple.methods.training import Descent

_RADIUS_WARM_UP = 0.1


def warmed_radius(eps: float, progress: float) -> float:
    return eps * min(1.0, progress / _RADIUS_WARM_UP)


def worst_points(
    score: Callable[[Tensor], Tensor], x: Tensor, y: Tensor, eps: float, options: Descent
) -> Tensor:
    """Lower y score(x) over ball and box, each step against the mean of the gradients so far."""
    threat, current, direction = Threat(options.norm), x, torch.zeros_like(x)
    for _ in range(options.steps):
        probe = current.detach().requires_grad_()
        (gradient,) = torch.autograd.grad((y * score(probe)).sum(), probe)
        direction = direction - gradient
        current = threat.furthest(x, direction, eps)
    return current
