"""Open an image file the way that a viewer shows it."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from advsimple.errors import InputError
from advsimple.storage.header import require_file


def open_image(path: str | Path) -> Image.Image:
    """Return the image upright, on white where it is transparent, as 8-bit grey or RGB."""
    path = require_file(path)
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has too many pixels to open. Shrink it first.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or is not an image ({error}). Replace it with a JPEG or PNG file."
        ) from error
    if image.mode.startswith(("I", "F")):
        return _to_8_bits(image, path)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert(mode)


def _to_8_bits(image: Image.Image, path: Path) -> Image.Image:
    # Pillow's own conversion clips at 255, which turns a 16-bit image white.
    white = 1 if image.mode == "F" else 65535
    values = np.asarray(image, dtype=np.float32) / white
    if not (values.min() >= 0 and values.max() <= 1):
        raise InputError(f"{path} has pixels that are NaN or outside the range 0 to {white}.")
    return Image.fromarray(np.rint(255 * values).astype(np.uint8))
