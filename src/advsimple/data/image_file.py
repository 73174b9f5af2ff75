"""Decode one image file."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from advsimple.data.notes import Notes
from advsimple.errors import InputError
from advsimple.storage.header import require_file

MOST_PIXELS = 120_000_000


class StoredImage(NamedTuple):
    # (C, H, W), grey or RGB, in the file's own values: uint8, uint16 or float32.
    pixels: np.ndarray
    # (H, W) as uint8, unless the image is opaque.
    alpha: np.ndarray | None = None
    # Whether the file has 16-bit channels, of which `pixels` are the upper 8 bits.
    rounded: bool = False


def open_image(path: str | Path, notes: Notes) -> StoredImage:
    """Return the first frame of an image, turned upright."""
    path = require_file(path)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as stored,
        ):
            if stored.width * stored.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            bits = _bits_per_channel(stored)
            if getattr(stored, "is_animated", False):
                notes["several frames, of which only the first is read"].append(path)
            image = ImageOps.exif_transpose(stored)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has over {MOST_PIXELS:,} pixels. Shrink it first.") from error
    # Pillow's decoders raise whatever the damaged bytes happen to lead them to.
    except Exception as error:
        raise InputError(
            f"{path} is damaged or is not an image ({error}). Replace it with a JPEG or PNG file."
        ) from error
    if image.mode.startswith(("I", "F")):
        return StoredImage(_deep_grey(image, bits, path)[None])
    alpha = None
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = np.asarray(image.getchannel("A"))
    pixels = np.atleast_3d(np.asarray(image.convert(mode))).transpose(2, 0, 1)
    if alpha is not None and alpha.max() <= 1:
        # Some programs write a mask of zeros and ones, and some leave an unused channel at zero.
        is_unused = not alpha.any() and np.ptp(pixels, axis=(1, 2)).any()
        alpha = (alpha + np.uint8(is_unused)) * np.uint8(255)
    return StoredImage(pixels, None if alpha is None or alpha.min() == 255 else alpha, bits > 8)


def _bits_per_channel(stored: ImageFile.ImageFile) -> int:
    """Pillow has no mode for deep colour, and drops the low bits without a word."""
    if stored.format == "TIFF":
        return int(np.max(stored.getexif().get(ExifTags.Base.BitsPerSample, 8)))
    decoding = stored.tile[0][3] if stored.tile else None
    if stored.format == "PPM" and isinstance(decoding, tuple) and isinstance(decoding[-1], int):
        return 16 if decoding[-1] > 255 else 8
    return 16 if stored.format == "PNG" and ";16" in str(decoding) else 8


def _deep_grey(image: Image.Image, bits: int, path: Path) -> np.ndarray:
    values = np.asarray(image)
    most = np.finfo(np.float32).max if image.mode == "F" else 65535
    if not (values.min() >= 0 and values.max() <= most):
        raise InputError(f"{path} has pixels that are NaN, negative or too large. Rescale them.")
    if bits == 12:  # Pillow stretches the other depths that a file can declare.
        values = np.rint(values * (65535 / 4095))
    return values if image.mode == "F" else values.astype(np.uint16)
