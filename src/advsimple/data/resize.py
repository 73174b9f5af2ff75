"""Stretch an image to another size."""

import numpy as np
from PIL import Image


def resized(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Stretch pixels (C, H, W) to (height, width), as torchvision's `Resize` does a PIL image."""
    planes = (
        Image.fromarray(plane).resize(size[::-1], Image.Resampling.BILINEAR) for plane in pixels
    )
    return np.stack([np.asarray(plane) for plane in planes])
