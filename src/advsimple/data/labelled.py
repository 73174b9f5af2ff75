"""Images and labels as a source gives them, checked and brought into one layout."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from advsimple.errors import InputError
from advsimple.pixels import white_level

_CHANNEL_COUNTS = (1, 3)
# Resizing in float32 overshoots [0, 1] by rounding alone.
_ROUNDING = 1e-5
DEFAULT_MEMORY_GB = 16
log = logging.getLogger("advsimple")


@dataclass(frozen=True)
class Labelled:
    """Images (N, C, H, W), as uint8 or as float32 in [0, 1], and their class names (N,)."""

    pixels: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, images: np.ndarray, labels: np.ndarray, origin: str) -> "Labelled":
        """Convert arrays in any accepted layout. `origin` names them in a refusal."""
        pixels = _in_range(_channels_first(images, origin), origin)
        warn_if_dim(pixels.max(), 255 if pixels.dtype == np.uint8 else 1, origin)
        names = _class_names(labels, origin)
        if len(names) != len(pixels):
            raise InputError(f"{origin} has {len(pixels)} images but {len(names)} labels.")
        return cls(pixels, names)


@dataclass(frozen=True)
class ReadOptions:
    """What every reader is given. `path` is the user's, or `data_dir` for a downloaded source.

    A reader may apply `resize`, a height and a width, to save memory. Otherwise its caller does.
    """

    path: Path
    memory_gb: float | None = None
    resize: tuple[int, int] | None = None


@dataclass(frozen=True)
class Source:
    """The images that a reader found. Official data sets fix the order of classes and tests."""

    train: Labelled
    test: Labelled | None = None
    class_names: tuple[str, ...] | None = None
    official_order: bool = False
    # The share held out by default where there is no `test`.
    test_fraction: float = 0.2


def check_memory(values: int, memory_gb: float | None, origin: object) -> None:
    needed_gb = 4 * values / 1e9
    limit = DEFAULT_MEMORY_GB if memory_gb is None else memory_gb
    if needed_gb > limit:
        raise InputError(
            f"{origin} needs {needed_gb:.3g} GB as float32, but memory_gb is {limit:g}. "
            "Use fewer or smaller images, or raise memory_gb."
        )


def warn_if_dim(brightest: float, white: int, origin: object) -> None:
    """Radii are measured on the whole range, so a model of dim images looks fragile."""
    if brightest <= white / 4:
        log.warning(
            "The brightest pixel of %s is %.2g%% of white, and eps is measured against white. "
            "If these are 12-bit values stored in 16 bits, or were divided twice, rescale them.",
            origin,
            100 * float(brightest) / white,
        )


def _channels_first(images: np.ndarray, origin: str) -> np.ndarray:
    if images.size == 0:
        raise InputError(f"{origin} holds no images.")
    if images.ndim == 3:
        return images[:, None]
    if images.ndim == 4 and images.shape[1] in _CHANNEL_COUNTS:
        if images.shape[3] in _CHANNEL_COUNTS:
            log.warning("%s has the shape %s, read as (N, C, H, W).", origin, images.shape)
        return images
    if images.ndim == 4 and images.shape[3] in _CHANNEL_COUNTS:
        return images.transpose(0, 3, 1, 2)
    raise InputError(
        f"{origin} has images of shape {images.shape}. Reshape them to (N, H, W), (N, C, H, W) "
        "or (N, H, W, C), with C = 1 or 3."
    )


def _in_range(images: np.ndarray, origin: str) -> np.ndarray:
    if images.dtype.kind not in "biuf":
        raise InputError(f"{origin} has pixels of type {images.dtype}, which are not numbers.")
    low, high = float(images.min()), float(images.max())
    if not (math.isfinite(low) and math.isfinite(high)):
        first = np.isfinite(images).all(axis=(1, 2, 3)).argmin()
        raise InputError(f"{origin} has NaN or infinite pixels, first in image {first}.")
    if images.dtype.kind == "f":
        if low >= -_ROUNDING and high <= 1 + _ROUNDING:
            return images.astype(np.float32, copy=False).clip(0, 1)
    elif white_level(images) == 255:
        return images.astype(np.uint8, copy=False)
    elif low >= 0 and high <= 1:
        log.info("%s has only the pixel values 0 and 1: read as black and white.", origin)
        return images.astype(np.uint8) * np.uint8(255)
    raise InputError(
        f"{origin} has {images.dtype} pixels from {low:g} to {high:g}. The pixel range must be "
        "[0, 1] for floats and 0 to 255 for integers: rescale them, and undo any normalisation."
    )


def _class_names(labels: np.ndarray, origin: str) -> np.ndarray:
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    elif labels.ndim == 2 and _is_one_hot(labels):
        labels = labels.argmax(axis=1)
    if labels.ndim != 1:
        raise InputError(f"{origin} has labels of shape {labels.shape}; give one class an image.")
    if labels.dtype.kind == "U":
        return labels
    if labels.dtype.kind == "S":
        return np.char.decode(labels, "utf-8", "backslashreplace")
    if labels.dtype.kind not in "biuf" or not np.all(np.isfinite(labels)) or np.any(labels % 1):
        raise InputError(f"{origin} has labels that are NaN, or neither whole numbers nor text.")
    return np.array([str(int(label)) for label in labels.tolist()], dtype=str)


def _is_one_hot(labels: np.ndarray) -> bool:
    ones = labels == 1
    return bool(np.all(ones | (labels == 0)) and np.all(ones.sum(axis=1) == 1))
