"""Open an image file the way that a viewer shows it."""

import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from advsimple.data.notes import Notes
from advsimple.errors import InputError
from advsimple.storage.header import require_file

MOST_PIXELS = 120_000_000


def open_image(path: str | Path, notes: Notes) -> Image.Image:
    """Return the image upright, and on white where it is transparent.

    Its mode is 8-bit grey or RGB, or floats in [0, 1] for a grey image with more than 8 bits.
    """
    path = require_file(path)
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as stored,
        ):
            if stored.width * stored.height > MOST_PIXELS:
                raise Image.DecompressionBombError
            is_deep = stored.mode.startswith(("I", "F"))
            if not is_deep and _stores_more_than_8_bits(stored):
                notes["more than 8 bits a channel, rounded to 8"].append(path)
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
    if is_deep:
        return _as_floats(image, path)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if np.asarray(image.getchannel("A")).min() < 255:
            notes["partly transparent, and laid on white"].append(path)
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return image.convert(mode)


def _stores_more_than_8_bits(stored: ImageFile.ImageFile) -> bool:
    """Pillow has no mode for deep colour, and drops the low bits without a word."""
    if stored.format == "TIFF":
        return np.max(stored.getexif().get(ExifTags.Base.BitsPerSample, 8)) > 8
    decoding = stored.tile[0][3] if stored.tile else None
    if stored.format == "PPM" and isinstance(decoding, tuple):
        return isinstance(decoding[-1], int) and decoding[-1] > 255
    return stored.format == "PNG" and ";16" in str(decoding)


def _as_floats(image: Image.Image, path: Path) -> Image.Image:
    # Pillow's own conversion clips at 255, which turns a 16-bit image white.
    white = 1 if image.mode == "F" else 65535
    values = np.asarray(image, dtype=np.float32) / white
    if not (values.min() >= 0 and values.max() <= 1):
        raise InputError(
            f"{path} has pixels that are NaN or outside the range 0 to {white}. Rescale them."
        )
    return Image.fromarray(values)
