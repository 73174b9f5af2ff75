"""Lay transparent images on a background against which they can be seen."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from advsimple.data.image_file import StoredImage
from advsimple.errors import InputError

# In order of preference.
BACKGROUNDS = {"white": 255, "black": 0, "grey": 128}
# A pixel within this many levels of the background is hidden by it.
_CONTRAST = 25
# A background is good enough if it hides at most this share of any image.
_HARMLESS = 0.25


def hidden_shares(image: StoredImage) -> list[float]:
    """Return how much of what is drawn in the image each background would hide."""
    assert image.alpha is not None
    darkest, brightest = image.pixels.min(0), image.pixels.max(0)
    return [
        image.alpha[(darkest >= level - _CONTRAST) & (brightest <= level + _CONTRAST)].sum()
        / max(1, image.alpha.sum())
        for level in BACKGROUNDS.values()
    ]


def choose_background(hidden: Mapping[Path, list[float]]) -> str:
    """Return one background for all the images, since one for each could give its class away."""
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


def flattened(image: StoredImage, background: str) -> np.ndarray:
    if image.alpha is None:
        return image.pixels
    opacity = image.alpha / np.float32(255)
    blend = opacity * image.pixels + (1 - opacity) * BACKGROUNDS[background]
    return np.rint(blend).astype(np.uint8)
