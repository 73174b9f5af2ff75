"""The choice of C on validation images."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels.base import Kernel
from advsimple.models.base import Storable

Model = TypeVar("Model", bound=Storable)


def scaled_grid(grid: Sequence[float], kernel: Kernel, points: Tensor) -> list[float]:
    """Return C in rising order. `grid` is in units of 1 / mean k(x, x), which suit any kernel."""
    size = float(kernel.diagonal(points).double().mean())
    if not 0 < size < math.inf:
        raise InputError(f"C cannot be scaled to these data: {kernel} has the mean k(x, x) {size}")
    unit = 1 / size
    return [value * unit for value in sorted(grid)]


def select_by_refitting(
    fit: Callable[[Tensor, Tensor, float], Model],
    x: Tensor,
    y: Tensor,
    candidates: Sequence[float],
    held_out: int,
) -> Model:
    """Choose C by accuracy on the first `held_out` points, then refit on all of them."""
    sweep = []
    for C in candidates:
        model = fit(x[held_out:], y[held_out:], C)
        scores, labels = model(x[:held_out]), y[:held_out]
        if scores.ndim == 2:
            right = (scores >= scores.gather(1, labels[:, None])).sum(1) == 1
        else:
            right = torch.where(labels > 0, scores, -scores) > 0
        accuracy = float(right.double().mean())
        sweep.append({"C": C, "validation": accuracy})
    best = max(sweep, key=lambda tried: tried["validation"])["C"]
    model = fit(x, y, best)
    model.report |= {"C": best, "sweep": sweep}
    return model
