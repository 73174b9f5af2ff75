"""Read image files into one array, with one size, one scale and one background."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from advsimple.data.image_file import StoredImage, open_image
from advsimple.data.labelled import ReadOptions, check_memory
from advsimple.data.notes import Notes
from advsimple.data.resize import resized
from advsimple.data.transparency import choose_background, flattened, hidden_shares
from advsimple.data.white import find_white, scaled
from advsimple.errors import InputError
from advsimple.runtime.progress import Progress

# For each type of file, the white that its format intends.
_WHITES = {"uint8": 255.0, "uint16": 65535.0, "float32": 1.0}


def read_images(files: list[Path], options: ReadOptions, notes: Notes) -> np.ndarray:
    """Return pixels (N, C, H, W): in colour if any image is, and as floats if any is deep."""
    images: list[np.ndarray] = []
    peaks, hidden, rounded, channels = defaultdict(list), {}, [], 1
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
        if image.rounded:
            rounded.append((image.pixels.max(), file))
        if image.alpha is not None:
            hidden[file] = hidden_shares(image)
        peaks[image.pixels.dtype.name].append(flattened(image, "white").max())
        images.append(_converted(image, _WHITES, "white", options))
        progress.report(f"{len(images)} of {len(files)} images")

    whites = _find_whites(peaks, rounded, options, notes)
    background = choose_background(hidden) if hidden else "white"
    if hidden:
        notes[f"partly transparent, and laid on {background}"] += hidden
    # Both depend on all the images. Most need neither changed, and are read only once.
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
    pixels = scaled(flattened(image, background), whites[image.pixels.dtype.name])
    return resized(pixels, options.resize) if options.resize else pixels


def _find_whites(
    peaks: Mapping[str, list], rounded: list[tuple[int, Path]], options: ReadOptions, notes: Notes
) -> dict[str, float]:
    """Return white for each type of file. The user's own answer is for the deepest type."""
    whites, given = dict(_WHITES), options.white
    if rounded:
        peak, brightest = max(rounded)
        if given != 65535 and (given or peak < 64):
            raise InputError(
                f"{brightest} has 16-bit channels whose upper bits seem unused. Only the upper 8 "
                "bits of colour can be read, so save the images in an .npz file. If they are "
                "meant to be dark, set the data set's `white` to 65535."
            )
        notes["more than 8 bits a channel, rounded to 8"] += [file for _, file in rounded]
    kinds = [kind for kind in _WHITES if kind in peaks]
    for kind in kinds:
        # Beside deeper files, 8 bits mean what they say.
        if kind != "uint8" or (len(kinds) == 1 and not rounded):
            ends = np.array([0, max(peaks[kind])], kind)
            whites[kind] = find_white(ends, given if kind == kinds[-1] else None, options.path)
    return whites
