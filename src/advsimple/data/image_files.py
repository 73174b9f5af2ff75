"""Read image files into one array, with one size, one scale and one background."""

import io
import warnings
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyvips
from PIL import ExifTags, Image, ImageOps

from advsimple.data.labelled import Notes, ReadOptions, check_memory, find_white, resized, scaled
from advsimple.errors import InputError
from advsimple.runtime.progress import Progress
from advsimple.storage.header import require_file

MOST_PIXELS = 120_000_000
# In order of preference.
BACKGROUNDS = {"white": 255, "black": 0, "grey": 128}
# A pixel counts as hidden if it is within this many levels of the background.
_CONTRAST = 25
# A background is good enough if it hides at most this share of any image.
_HARMLESS = 0.25
# The usual value of a white pixel, for each type of pixel.
_WHITES = {"uint8": 255.0, "uint16": 65535.0, "float32": 1.0}


class StoredImage(NamedTuple):
    # (C, H, W), grey or RGB, in the file's own values: uint8, uint16 or float32.
    pixels: np.ndarray
    # (H, W) from 0 to 1, unless the image is opaque.
    opacity: np.ndarray | None = None


def open_image(path: str | Path, notes: Notes) -> StoredImage:
    """Return the first frame of an image, turned upright."""
    path = require_file(path)
    try:
        values, has_frames = _decode(path.read_bytes())
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has over {MOST_PIXELS:,} pixels. Shrink it first.") from error
    except MemoryError:
        raise
    # Decoders raise whatever the damaged bytes happen to lead them to.
    except Exception as error:
        raise InputError(
            f"{path} is damaged or is not an image ({error}). Replace it with a JPEG or PNG file."
        ) from error
    if has_frames:
        notes["several frames, of which only the first is read"].append(path)
    values = np.atleast_3d(values).transpose(2, 0, 1)
    if values.dtype != np.uint8:
        kind, most = ("f4", np.finfo("f4").max) if values.dtype.kind == "f" else ("u2", 65535)
        if not (values.min() >= 0 and values.max() <= most):
            raise InputError(f"{path} has pixels that are NaN, negative or too large.")
        values = values.astype(kind)
    if len(values) > 4:
        raise InputError(f"{path} has {len(values)} channels. Save it as grey or RGB.")
    if len(values) in (1, 3):
        return StoredImage(values)
    pixels, alpha = values[:-1], values[-1]
    # Some programs write a mask of zeros and ones, and some leave an unused channel at zero.
    opacity = alpha / np.float32(_WHITES[alpha.dtype.name] if alpha.max() > 1 else 1)
    is_unused = not alpha.any() and np.ptp(pixels, axis=(1, 2)).any()
    return StoredImage(pixels, None if is_unused or opacity.min() == 1 else opacity)


def _decode(content: bytes) -> tuple[np.ndarray, bool]:
    """Return the upright values (H, W) or (H, W, C), alpha last, and whether more frames follow.

    libvips keeps every bit, and survives faulty metadata. Its wheel reads no BMP, PNM or JPEG 2000,
    gives grey GIF and AVIF files three channels, and leaves some 8-bit TIFF files in YCbCr. Pillow
    reads those formats.
    """
    with suppress(pyvips.Error):
        image = pyvips.Image.new_from_buffer(content, "", fail_on="error")
        if image.width * image.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        if image.format != "uchar" or image.get("vips-loader").startswith(("jpeg", "png", "webp")):
            values = image.autorot().numpy()
            if image.interpretation == "cmyk":
                light = np.iinfo(values.dtype).max - values
                shade = light[..., 3:4] / np.iinfo(values.dtype).max
                values = np.rint(light[..., :3] * shade).astype(values.dtype)
            is_animated_png = content[1:4] == b"PNG" and b"acTL" in content.partition(b"IDAT")[0]
            return values, image.get_n_pages() > 1 or is_animated_png
    # Given a path, Pillow would scramble an uncompressed TIFF file that is stored on its side.
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        Image.open(io.BytesIO(content)) as stored,
    ):
        if stored.width * stored.height > MOST_PIXELS:
            raise Image.DecompressionBombError
        image = ImageOps.exif_transpose(stored)
        if not image.mode.startswith(("I", "F")):
            colours = "L" if image.mode in ("1", "L", "LA") else "RGB"
            image = image.convert(colours + "A" if image.has_transparency_data else colours)
        values = np.asarray(image)
        # Pillow stretches the other depths that a file can declare.
        if stored.getexif().get(ExifTags.Base.BitsPerSample) == 12:
            values = np.rint(values * (65535 / 4095)).astype(np.uint16)
        return values, getattr(stored, "is_animated", False)


def hidden_shares(image: StoredImage) -> list[float]:
    """Return how much of what is drawn in the image each background would hide."""
    assert image.opacity is not None
    levels = image.pixels * np.float32(255 / _WHITES[image.pixels.dtype.name])
    darkest, brightest = levels.min(0), levels.max(0)
    return [
        image.opacity[(darkest >= level - _CONTRAST) & (brightest <= level + _CONTRAST)].sum()
        / (image.opacity.sum() or 1)
        for level in BACKGROUNDS.values()
    ]


def choose_background(hidden: Mapping[Path, list[float]]) -> str:
    """Return one background for all images. Separate backgrounds could reveal their classes."""
    shares, names = np.array(list(hidden.values())), list(BACKGROUNDS)
    worst = shares.max(0)
    if worst.min() > 0.99:
        files = [list(hidden)[row] for row in shares.argmax(0)]
        lost = ", ".join(f"{file} on {name}" for file, name in zip(files, names, strict=True))
        raise InputError(
            f"Some transparent image would be blank on any background: {lost}. "
            "Save the images on a background that suits them."
        )
    return names[worst.clip(min=_HARMLESS).argmin()]


def read_images(files: list[Path], options: ReadOptions, notes: Notes) -> np.ndarray:
    """Return pixels (N, C, H, W): in colour if any image is, and as floats if any is deep."""
    images: list[np.ndarray] = []
    peaks, hidden, channels = defaultdict(list), {}, 1
    progress = Progress(f"Reading {options.path}")
    for file in files:
        image = open_image(file, notes)
        if not images:
            height, width = options.resize or image.pixels.shape[1:]
        channels = max(channels, len(image.pixels))
        check_memory(len(files) * channels * height * width, options.memory_gb, options.path)
        if not options.resize and image.pixels.shape[1:] != (height, width):
            raise InputError(
                f"Mixed image sizes: {file} is {image.pixels.shape[2]}x{image.pixels.shape[1]}, "
                f"but {files[0]} is {width}x{height}. Set `resize` to bring them all to one size."
            )
        if image.opacity is not None:
            hidden[file] = hidden_shares(image)
        # A transparent drawing in 8 bits may hold nothing but dark ink.
        is_drawing = file in hidden and image.pixels.dtype == np.uint8
        peaks[image.pixels.dtype.name].append(255 if is_drawing else image.pixels.max())
        images.append(_converted(image, _WHITES, "white", options))
        progress.report(f"{len(images)} of {len(files)} images")

    whites = _find_whites(peaks, options)
    background = choose_background(hidden) if hidden else "white"
    if hidden:
        notes[f"partly transparent, and laid on {background}"] += hidden
    # White and the background depend on all the images. Read again any image that they change.
    for index, file in enumerate(files):
        if whites != _WHITES or (file in hidden and background != "white"):
            image = open_image(file, defaultdict(list))
            images[index] = _converted(image, whites, background, options)
            progress.report(f"{index + 1} of {len(files)} images, again")
    if any(pixels.dtype != np.uint8 for pixels in images):
        images = [p / np.float32(255) if p.dtype == np.uint8 else p.clip(0, 1) for p in images]
    return np.stack([np.broadcast_to(pixels, (channels, height, width)) for pixels in images])


def _converted(
    image: StoredImage, whites: Mapping[str, float], background: str, options: ReadOptions
) -> np.ndarray:
    pixels = scaled(image.pixels, whites[image.pixels.dtype.name])
    if image.opacity is not None:
        in_bytes = pixels.dtype == np.uint8
        ground = BACKGROUNDS[background] / (1 if in_bytes else 255)
        pixels = image.opacity * pixels + (1 - image.opacity) * ground
        pixels = np.rint(pixels).astype(np.uint8) if in_bytes else pixels
    return resized(pixels, options.resize) if options.resize else pixels


def _find_whites(peaks: Mapping[str, list], options: ReadOptions) -> dict[str, float]:
    """Return white for each type of pixel. The user's `white` applies to the deepest type."""
    whites, given = dict(_WHITES), options.white
    kinds = [kind for kind in _WHITES if kind in peaks]
    for kind in kinds:
        # If other files have more bits, white in the 8-bit files is taken to be 255.
        if kind != "uint8" or len(kinds) == 1:
            ends = np.array([0, max(peaks[kind])], kind)
            whites[kind] = find_white(ends, given if kind == kinds[-1] else None, options.path)
    return whites
