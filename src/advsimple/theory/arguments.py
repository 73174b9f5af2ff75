"""Checks of the arguments that the theory's functions share."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from advsimple.errors import InputError

Array = NDArray[np.float64]


def finite_array(name: str, value: ArrayLike) -> Array:
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers ({error}).") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity.")
    return array


def require_number(name: str, value: float, low: float, high: float = math.inf) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and low <= value <= high):
        allowed = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a finite number {allowed}, not {value!r}.")


def require_count(name: str, value: int, low: int) -> None:
    if not (isinstance(value, Integral) and value >= low):
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}.")
