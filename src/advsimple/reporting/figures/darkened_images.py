"""Figure 1.0.2: how visible a perturbation of each size is."""

import numpy as np
from matplotlib.figure import Figure

from advsimple.reporting.figures.pixels import image_grid


def plot_darkened_images(images: np.ndarray, radii: np.ndarray) -> Figure:
    """Shapes: images (R, N, C, H, W) in [0, 1], and radii (R,) in 255ths."""
    figure, _ = image_grid(images, [rf"$\epsilon$ = {radius:g}/255" for radius in radii])
    figure.suptitle(r"The left half of each image, darkened by $\epsilon$")
    return figure
