"""Which stored value is white. Radii are measured against it, so it is never guessed lightly."""

import logging
import math

import numpy as np

from advsimple.errors import InputError

# Cameras and scanners store these depths in 16-bit files.
_SENSOR_WHITES = (2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
# The brightest pixel must come this near to such a level to be evidence for it.
_SATURATED = 0.99
# Resizing in float32 overshoots the range by rounding alone.
_ROUNDING = 1e-5


def find_white(extremes: np.ndarray, given: float | None, origin: object) -> float:
    """Return white for images whose least and greatest values are among `extremes`.

    `extremes` has the images' type. `given` is the user's own answer, which is only checked.
    """
    low, high = float(extremes.min()), float(extremes.max())
    if given is not None and not (isinstance(given, int | float) and 0 < given < math.inf):
        raise InputError(f"white must be a positive number, not {given!r}.")
    white = given or _evident_white(extremes.dtype, high)
    facts = f"{origin} has {extremes.dtype} pixels from {low:g} to {high:g}."
    if white is None:
        likely = next((level for level in (255, *_SENSOR_WHITES) if high <= level), high)
        raise InputError(
            f"{facts} The pixel range does not show which value is white, and eps is measured "
            f"against that. Rescale them, or set the data set's `white`, for example to {likely:g}."
        )
    if not (low >= -_ROUNDING * white and high <= (1 + _ROUNDING) * white):
        raise InputError(
            f"{facts} The pixel range must be 0 to {white:g}: undo any normalisation, or set the "
            "data set's `white`."
        )
    if given is None and high <= white / 4:
        logging.getLogger("advsimple").warning(
            "%s White is %g, and eps is measured against that. If they are not meant to be dark, "
            "set the data set's `white`.",
            facts,
            white,
        )
    return white


def _evident_white(dtype: np.dtype, high: float) -> float | None:
    if dtype.kind == "f":
        is_divided_twice = 0 < high <= (1 + _ROUNDING) / 255
        return None if is_divided_twice or high > 1 + _ROUNDING else 1
    if high <= 255:
        return 1 if high <= 1 else 255
    if dtype.kind == "u" and dtype.itemsize == 2 and high > _SENSOR_WHITES[-2]:
        return _SENSOR_WHITES[-1]
    return next((level for level in _SENSOR_WHITES if _SATURATED * level <= high <= level), None)


def scaled(pixels: np.ndarray, white: float) -> np.ndarray:
    """Return uint8 with white at 255 where that is exact, and otherwise float32 with white at 1."""
    if pixels.dtype.kind != "f" and white in (1, 255):
        pixels = pixels.astype(np.uint8, copy=False)
        return pixels * np.uint8(255) if white == 1 else pixels
    return np.divide(pixels, white, dtype=np.float32).clip(0, 1)
