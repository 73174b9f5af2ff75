"""A user's data set in a folder, with one subfolder of images for each class."""

from pathlib import Path

import numpy as np

from advsimple.data.image_file import open_image
from advsimple.data.labelled import Labelled, ReadOptions, Source, check_memory, warn_if_dim
from advsimple.data.notes import Notes, taking_notes
from advsimple.data.resize import resized
from advsimple.data.sources.listing import list_splits
from advsimple.errors import InputError
from advsimple.runtime.progress import Progress


def read_folder(options: ReadOptions) -> Source:
    with taking_notes() as notes:
        try:
            listings = list_splits(options.path, notes)
        except PermissionError as error:
            raise InputError(f"{error.filename} cannot be read. Check its permissions.") from error
        pixels = _read_images([file for listing in listings for file in listing], options, notes)
    train, *test = (
        Labelled(images, np.array(list(listing.values())))
        for images, listing in zip(np.split(pixels, [len(listings[0])]), listings, strict=False)
    )
    return Source(train, test[0] if test else None)


def _read_images(files: list[Path], options: ReadOptions, notes: Notes) -> np.ndarray:
    """Return pixels (N, C, H, W): in colour if any image is, and as floats if any is deep."""
    images: list[np.ndarray] = []
    channels = 1
    progress = Progress(f"Reading {options.path}")
    for file in files:
        pixels = np.atleast_3d(np.asarray(open_image(file, notes))).transpose(2, 0, 1)
        if not images:
            height, width = options.resize or pixels.shape[1:]
        channels = max(channels, len(pixels))
        check_memory(len(files) * channels * height * width, options.memory_gb, options.path)
        if options.resize:
            pixels = resized(pixels, options.resize)
        elif pixels.shape[1:] != (height, width):
            raise InputError(
                f"Mixed image sizes: {file} is {pixels.shape[2]}x{pixels.shape[1]}, but "
                f"{files[0]} is {width}x{height}. Set `resize` to bring them all to one size."
            )
        images.append(pixels)
        progress.report(f"{len(images)} of {len(files)} images")
    if deep := [pixels.max() for pixels in images if pixels.dtype != np.uint8]:
        warn_if_dim(max(deep), 1, f"{options.path} (its images of more than 8 bits)")
        images = [p / np.float32(255) if p.dtype == np.uint8 else p.clip(0, 1) for p in images]
    else:
        warn_if_dim(max(pixels.max() for pixels in images), 255, options.path)
    return np.stack([np.broadcast_to(pixels, (channels, height, width)) for pixels in images])
