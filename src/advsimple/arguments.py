"""Checks on the arrays and numbers that users pass to the library."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.errors import InputError


def _as_tensor(values: Any) -> Tensor:
    if isinstance(values, Tensor):
        return values.detach()
    return torch.from_numpy(np.require(values, requirements=["C", "W"]))


def as_points(x: Any) -> Tensor:
    """Return `x`, shaped (N, ...), in float32 or float64. uint8 pixels are scaled to [0, 1]."""
    points = _as_tensor(x)
    if points.ndim < 2 or points.numel() == 0:
        raise InputError(f"x must hold examples, shaped (N, ...), not {tuple(points.shape)}")
    if points.dtype == torch.uint8:
        return points.float().div_(255)
    if points.dtype != torch.float64:
        points = points.float()
    if not all(extreme.isfinite() for extreme in points.aminmax()):
        raise InputError("x contains NaN or infinity")
    return points


def as_images(x: Any) -> Tensor:
    images = as_points(x)
    low, high = images.aminmax()
    if low < 0 or high > 1:
        raise InputError(
            f"pixels must lie in the range [0, 1], but x spans [{low:g}, {high:g}]. "
            "Divide 0..255 images by 255, and normalise inside the model."
        )
    return images


def as_classes(y: Any, count: int) -> Tensor:
    labels = _as_tensor(y)
    if labels.shape != (count,):
        raise InputError(f"y must have shape ({count},), like x, not {tuple(labels.shape)}")
    if not torch.equal(labels.long().to(labels.dtype), labels):
        raise InputError("labels must be whole numbers")
    return labels.long()


def as_signs(y: Any, count: int) -> Tensor:
    """Return binary labels as -1 and +1; 0 and 1 are read as those."""
    labels = as_classes(y, count)
    found = set(labels.unique().tolist())
    if not (found <= {-1, 1} or found <= {0, 1}):
        raise InputError(f"binary labels must be -1 and +1 (or 0 and 1), not {sorted(found)[:10]}")
    return torch.where(labels > 0, 1, -1)


def require_positive(**numbers: float) -> None:
    for name, value in numbers.items():
        if not (value > 0 and math.isfinite(value)):
            raise InputError(f"{name} must be a positive number, not {value}")
