"""Images and labels as a source gives them, checked and brought into one layout."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image

from advsimple.arguments import (
    PIXEL_ROUNDING,
    SENSOR_WHITES,
    evident_white,
    read_labels,
    require_positive,
)
from advsimple.errors import InputError

_CHANNEL_COUNTS = (1, 3)
DEFAULT_MEMORY_GB = 16
# Maps what happened to some files, such as "skipped as hidden", to those files. A fact about the
# data as a whole is a full sentence, and has no files.
Notes = defaultdict[str, list[Path]]


@dataclass(frozen=True)
class Labelled:
    """Images (N, C, H, W), as uint8 or as float32 in [0, 1], and their class names (N,)."""

    pixels: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(
        cls, images: np.ndarray, labels: np.ndarray, origin: str, white: float | None = None
    ) -> "Labelled":
        """Convert arrays in any accepted layout. Error messages call the arrays `origin`."""
        white = find_white(extremes(images, origin), white, origin)
        pixels = scaled(_channels_first(images, origin), white)
        try:
            found = read_labels(labels, len(pixels)).tolist()
        except InputError as error:
            raise InputError(f"{origin}: {error}.") from error
        return cls(pixels, np.array([y if isinstance(y, str) else str(int(y)) for y in found]))


@dataclass(frozen=True)
class ReadOptions:
    """What every reader is given. `path` is the user's, or `data_dir` for a downloaded source.

    A reader may apply `resize`, a height and a width, to save memory. If not, the caller resizes.
    `white` is the stored value of a white pixel, if the user has named one.
    In `notes`, a reader records what someone who uses the data should know about them.
    """

    path: Path
    memory_gb: float | None = None
    resize: tuple[int, int] | None = None
    white: float | None = None
    notes: Notes = field(default_factory=lambda: defaultdict(list))


@dataclass(frozen=True)
class Source:
    """The images that a reader found. `class_names` fixes the classes' order, if given."""

    train: Labelled
    test: Labelled | None = None
    class_names: tuple[str, ...] | None = None
    # The share held out by default where there is no `test`.
    test_fraction: float = 0.2

    @classmethod
    def of(cls, splits: dict[str, Labelled]) -> "Source":
        """Take a user's "train" and "test" splits. If there is only "test", all is held out."""
        if "train" in splits:
            return cls(splits["train"], splits.get("test"))
        return cls(splits["test"], test_fraction=1)


@contextmanager
def taking_notes() -> Iterator[Notes]:
    """Log the notes as warnings when the block ends, even if it fails: a note may say why."""
    notes: Notes = defaultdict(list)
    try:
        yield notes
    finally:
        for sentence in sentences(notes, examples=True):
            logging.getLogger("advsimple").warning("%s", sentence)


def sentences(notes: Notes, examples: bool = False) -> Iterator[str]:
    """Yield each note as a sentence. With `examples`, a note on files gives one file's path."""
    for text, files in notes.items():
        count = "1 file" if len(files) == 1 else f"{len(files):,} files"
        if files and examples:
            count += f", {files[0]}" if len(files) == 1 else f", such as {files[0]}"
        yield f"{count}: {text}." if files else text


def check_memory(values: int, memory_gb: float | None, origin: object) -> None:
    needed_gb = 4 * values / 1e9
    limit = DEFAULT_MEMORY_GB if memory_gb is None else memory_gb
    if needed_gb > limit:
        raise InputError(
            f"{origin} needs {needed_gb:.3g} GB as float32, but memory_gb is {limit:g}. "
            "Use fewer or smaller images, or raise memory_gb."
        )


def _channels_first(images: np.ndarray, origin: str) -> np.ndarray:
    if images.ndim == 3:
        return images[:, None]
    axes = [axis for axis in (1, 3) if images.ndim == 4 and images.shape[axis] in _CHANNEL_COUNTS]
    if len(axes) != 1:
        raise InputError(
            f"{origin} has images of shape {images.shape}, which does not show their channels. "
            "Reshape them to (N, H, W), or to just one of (N, C, H, W) and (N, H, W, C) with C = 1 "
            "or 3; or save them as image files."
        )
    return np.moveaxis(images, axes[0], 1)


def extremes(images: np.ndarray, origin: str) -> np.ndarray:
    """Return the least and the greatest pixel. Refuse pixels that are not finite numbers."""
    if images.dtype.kind not in "biuf":
        raise InputError(f"{origin} has pixels of type {images.dtype}, which are not numbers.")
    if images.size == 0:
        raise InputError(f"{origin} holds no images.")
    if not np.isfinite(ends := np.array([images.min(), images.max()])).all():
        first = np.isfinite(images).reshape(len(images), -1).all(axis=1).argmin()
        raise InputError(f"{origin} has NaN or infinite pixels, first in image {first}.")
    return ends


def find_white(extremes: np.ndarray, given: float | None, origin: object) -> float:
    """Return white for images whose least and greatest values are among `extremes`.

    `extremes` has the images' type. `given` is the user's `white`, which is checked and returned.
    """
    low, high = float(extremes.min()), float(extremes.max())
    if given is not None:
        require_positive(white=given)
    white = given or evident_white(extremes.dtype, high)
    facts = f"{origin} has {extremes.dtype} pixels from {low:g} to {high:g}."
    if white is None:
        usual = (255, *SENSOR_WHITES) if high > 1 else (1,)
        likely = next((level for level in usual if high <= level), high)
        raise InputError(
            f"{facts} The pixel range does not show which value is white, and eps is relative "
            f"to white. Rescale the data, or set the data set's `white`, for example to {likely:g}."
        )
    if extremes.dtype == np.uint8 and white > 255:
        raise InputError(f"{facts} Pixels that are read in 8 bits cannot have white at {white:g}.")
    if not (low >= -PIXEL_ROUNDING * white and high <= (1 + PIXEL_ROUNDING) * white):
        raise InputError(
            f"{facts} The pixel range must be 0 to {white:g}: undo any normalisation, or set the "
            "data set's `white`."
        )
    return white


def scaled(pixels: np.ndarray, white: float) -> np.ndarray:
    """Return uint8 with white at 255 where that is exact, and otherwise float32 with white at 1."""
    if pixels.dtype.kind != "f" and white in (1, 255):
        pixels = pixels.astype(np.uint8, copy=False)
        return pixels * np.uint8(255) if white == 1 else pixels
    return np.divide(pixels, white, dtype=np.float32).clip(0, 1)


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Stretch pixels (C, H, W) to (height, width), as torchvision's `Resize` does a PIL image."""
    planes = (
        Image.fromarray(plane).resize(size[::-1], Image.Resampling.BILINEAR) for plane in pixels
    )
    return np.stack([np.asarray(plane) for plane in planes])
