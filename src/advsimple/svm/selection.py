"""The choice of C on validation images."""

import logging
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels.base import Kernel
from advsimple.models.base import Storable

Model = TypeVar("Model", bound=Storable)
# A trial fits with one C, and returns the validation examples' scores and facts about the fit.
Trial = Callable[[float], tuple[Tensor, dict[str, Any]]]
log = logging.getLogger("advsimple")


def scaled_grid(grid: Sequence[float], kernel: Kernel, points: Tensor) -> list[float]:
    """Return the values of C, rising. `grid` is in units of 1 / mean k(x, x)."""
    size = float(kernel.diagonal(points).double().mean())
    if not 0 < size < math.inf:
        raise InputError(f"C cannot be scaled to these data: {kernel} has the mean k(x, x) {size}")
    unit = 1 / size
    return [value * unit for value in sorted(grid)]


def choose_C(
    candidates: Sequence[float], trial: Trial, labels: Tensor
) -> tuple[float, list[dict[str, Any]]]:
    """Return the first C that is most accurate on validation, and a report on each candidate."""
    sweep = []
    for C in candidates:
        scores, facts = trial(C)
        accuracy = float(_correct(scores, labels).double().mean())
        sweep.append({"C": C, **facts, "validation": accuracy})
        log.info("C = %.3g: %.2f%% on validation", C, 100 * accuracy)
    return max(sweep, key=lambda tried: tried["validation"])["C"], sweep


def select_by_refitting(
    fit: Callable[[Tensor, Tensor, float], Model],
    x: Tensor,
    y: Tensor,
    candidates: Sequence[float],
    held_out: int,
) -> Model:
    """Choose C by accuracy on the first `held_out` points, then refit on all of them."""

    def trial(C: float) -> tuple[Tensor, dict[str, Any]]:
        return fit(x[held_out:], y[held_out:], C)(x[:held_out]), {}

    best, sweep = choose_C(candidates, trial, y[:held_out])
    model = fit(x, y, best)
    model.report |= {"C": best, "sweep": sweep}
    return model


def _correct(scores: Tensor, labels: Tensor) -> Tensor:
    """Say which examples the scores, (N,) or (N, K), get right. A tie is an error."""
    if scores.ndim == 2:
        return (scores >= scores.gather(1, labels[:, None])).sum(1) == 1
    return torch.where(labels > 0, scores, -scores) > 0
