"""A figure of adversarial examples beside their originals."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from advsimple.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROWS = ("Original", "Adversarial", "Change")
_INCHES = 1.2


def draw_examples(
    clean: np.ndarray, adversarial: np.ndarray, titles: list[list[Any]], shape: Sequence[int] | None
) -> "Figure":
    """Draw a column for each image. A change is magnified, with grey for none."""
    import matplotlib.pyplot as plt

    clean, adversarial = (_channels_last(images, shape) for images in (clean, adversarial))
    change = adversarial - clean
    largest = np.abs(change).max((1, 2, 3), keepdims=True)
    low, high = min(clean.min(), adversarial.min(), 0), max(clean.max(), adversarial.max(), 1)
    pictures = [(images - low) / (high - low) for images in (clean, adversarial)]
    pictures.append((1 + change / np.where(largest > 0, largest, 1)) / 2)
    size = _INCHES * len(clean) + 0.4, (_INCHES + 0.25) * len(_ROWS)
    figure, axes = plt.subplots(
        len(_ROWS), len(clean), figsize=size, squeeze=False, layout="constrained"
    )
    for row, name, images, texts in zip(axes, _ROWS, pictures, titles, strict=True):
        row[0].set_ylabel(name)
        for ax, image, text in zip(row, images, texts, strict=True):
            ax.imshow(image.clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            ax.set_title(str(text), fontsize="medium", parse_math=False)
            ax.set(xticks=[], yticks=[])
    return figure


def _channels_last(images: np.ndarray, shape: Sequence[int] | None) -> np.ndarray:
    pixels = images[0].size
    if shape is None:
        shape = images.shape[1:] if images.ndim > 2 else (math.isqrt(pixels),) * 2
    shape = (*shape, 1) if len(shape) == 2 else tuple(shape)
    if len(shape) != 3 or math.prod(shape) != pixels or not {shape[0], shape[2]} & {1, 3}:
        raise InputError(
            f"examples shaped {images.shape[1:]} cannot be drawn as grey or colour images. "
            "Give an image's shape, as in shape=(3, 32, 32)."
        )
    images = images.reshape(-1, *shape)
    return images if shape[2] in (1, 3) else images.transpose(0, 2, 3, 1)
