"""The perturbation that Figure 1.0.2 shows."""

from collections.abc import Sequence

import numpy as np

from advsimple.errors import InputError


def darken_left_halves(images: np.ndarray, radii: Sequence[float]) -> np.ndarray:
    """Lower the left half of images (N, C, H, W) by each radius, given in 255ths.

    Returns (R, N, C, H, W), clipped at 0.
    """
    if not radii or not all(0 <= radius <= 255 for radius in radii):
        raise InputError(f"radii must be one or more levels from 0 to 255, not {list(radii)}.")
    left = np.arange(images.shape[-1]) < images.shape[-1] // 2
    return np.stack([(images - left * radius / 255).clip(min=0) for radius in radii], dtype="f4")
