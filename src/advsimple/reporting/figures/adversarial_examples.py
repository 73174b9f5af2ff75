"""Figure 4.3.1: the same images, attacked for each model."""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from advsimple.reporting.figures.pixels import image_grid
from advsimple.reporting.style import COLOURS, plain

_LABEL_COLUMNS = 14


def plot_adversarial_examples(arrays: dict[str, np.ndarray], labels: list[str]) -> Figure:
    """Shapes: clean (N, C, H, W), labels (N,), adversarial (M, N, C, H, W), scores (M, N)."""
    images = np.concatenate([arrays["clean"][None], arrays["adversarial"]])
    names = [plain(textwrap.fill(label, _LABEL_COLUMNS)) for label in ("Clean", *labels)]
    figure, axes = image_grid(images, names)
    figure.suptitle("Clean test images, and each model's adversarial examples")
    for panel, withstood in zip(
        axes[1:].flat, (arrays["scores"] * arrays["labels"] > 0).flat, strict=True
    ):
        panel.spines[:].set(visible=withstood, color=COLOURS[3], linewidth=2.5)
    return figure
