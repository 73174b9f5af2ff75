"""Figure 1.0.2: how visible a perturbation of each size is."""

import numpy as np
from matplotlib.figure import Figure

from advsimple.reporting.figures.pixels import draw_image
from advsimple.reporting.style import TEXT_WIDTH, new_figure

_LABEL_WIDTH = 0.85  # inches
_TITLE_HEIGHT = 0.25  # inches


def plot_darkened_images(images: np.ndarray, radii: np.ndarray) -> Figure:
    """Shapes: images (R, N, C, H, W) in [0, 1], and radii (R,) in 255ths."""
    rows, columns, _, height, width = images.shape
    row_height = np.clip((TEXT_WIDTH - _LABEL_WIDTH) / columns * height / width, 0.25, 1)
    figure, axes = new_figure(rows, columns, height=rows * row_height + _TITLE_HEIGHT)
    figure.set_layout_engine("compressed", w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)
    figure.suptitle(r"The left half of each image, darkened by $\epsilon$")
    for panel, image in zip(axes.flat, np.concatenate(images), strict=True):
        draw_image(panel, image)
    for panel, radius in zip(axes[:, 0], radii, strict=True):
        panel.set_ylabel(rf"$\epsilon$ = {radius:g}/255", rotation=0, ha="right", va="center")
    return figure
