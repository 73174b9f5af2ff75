"""The perturbation that Figure 1.0.2 shows."""

from collections.abc import Sequence

import numpy as np


def darken_left_halves(images: np.ndarray, radii: Sequence[float]) -> np.ndarray:
    """Lower the left half of images (N, C, H, W) by each radius, given in 255ths.

    Returns (R, N, C, H, W), clipped at 0.
    """
    left = np.arange(images.shape[-1]) < images.shape[-1] // 2
    return np.stack([(images - left * radius / 255).clip(min=0) for radius in radii], dtype="f4")
