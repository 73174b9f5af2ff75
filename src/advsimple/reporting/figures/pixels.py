"""Drawing images in panels."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from advsimple.reporting.style import TEXT_WIDTH, new_figure

_LABEL_WIDTH = 0.85  # inches
_TITLE_HEIGHT = 0.25  # inches


def draw_image(axes: Axes, image: np.ndarray) -> None:
    """Draw a grey or colour image (C, H, W) in [0, 1], with its contrast left as it is."""
    # "none" embeds the very pixels in a PDF, where resampling would blur a perturbation.
    axes.imshow(image.transpose(1, 2, 0), cmap="gray", vmin=0, vmax=1, interpolation="none")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def image_grid(images: np.ndarray, row_labels: list[str]) -> tuple[Figure, np.ndarray]:
    """Draw images (rows, columns, C, H, W), and leave room for a title."""
    rows, columns, _, height, width = images.shape
    row_height = np.clip((TEXT_WIDTH - _LABEL_WIDTH) / columns * height / width, 0.25, 1)
    figure, axes = new_figure(rows, columns, height=rows * row_height + _TITLE_HEIGHT)
    figure.set_layout_engine("compressed", w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)
    for panel, image in zip(axes.flat, np.concatenate(images), strict=True):
        draw_image(panel, image)
    for panel, label in zip(axes[:, 0], row_labels, strict=True):
        panel.set_ylabel(label, rotation=0, ha="right", va="center")
    return figure, axes
