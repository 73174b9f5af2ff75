"""Figures 1.0.1 and 1.0.2: an adversarial image, and how visible a change of each size is."""

import math
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from advsimple.pipeline.plan.study import DatasetView
from advsimple.reporting.style import (
    COLOURS,
    TEXT_WIDTH,
    Plot,
    draw_image,
    image_grid,
    new_figure,
    plain,
)
from advsimple.storage.arrays import read_arrays

_TEXT_HEIGHT = 0.65  # inches, for the titles and labels
_LABEL_COLUMNS = 35


def figure_1_0_1(photo: Path) -> Plot:
    """Figure 1.0.1: an adversarial image.

    An attack changes each pixel slightly, until the classifier gives the image a chosen wrong
    label, the target. Under each image are the classifier's label and its confidence.
    """
    arrays, header = read_arrays(photo)
    figure = plot_adversarial_image(
        arrays["images"], arrays["probabilities"], header["class_names"], header["target"]
    )
    note = (
        f"The attack takes {header['steps']} steps, within an L-infinity radius of "
        f"{255 * header['eps']:.4g}/255. The image is saved with 8 bits, so a pixel changes by a "
        f"whole number of 255ths, and by {math.floor(255 * header['eps'] + 1e-9)}/255 at most. "
        f"The confidences are those of the saved images. {header['description']}"
    )
    return Plot(figure, note)


def plot_adversarial_image(
    images: np.ndarray, probabilities: np.ndarray, class_names: Sequence[str], target: int
) -> Figure:
    """Shapes: images (2, C, H, W) as uint8 and probabilities (2, K), the original first."""
    aspect = np.clip(images.shape[2] / images.shape[3], 0.3, 1.5)
    figure, axes = new_figure(1, 3, height=aspect * TEXT_WIDTH / 3 + _TEXT_HEIGHT)
    original, perturbed, difference = axes[0]
    predicted = probabilities.argmax(axis=1)
    succeeded = predicted[1] == target

    def reading(role: str, row: int, label: int) -> str:
        text = f"{role} “{class_names[label]}”: {_percent(probabilities[row, label])}"
        return plain(textwrap.fill(text, _LABEL_COLUMNS))

    for row, panel in enumerate((original, perturbed)):
        draw_image(panel, images[row] / 255)
        lines = [reading("Prediction", row, predicted[row])]
        if predicted[row] != target:
            lines.append(reading("Target", row, target))
        panel.set_xlabel("\n".join(lines), color=COLOURS[int(predicted[row] != predicted[0])])
    original.set_title("Original")
    perturbed.set_title("Adversarial" if succeeded else "Attack failed: target not reached")

    change = images[1].astype(int) - images[0]
    largest = np.abs(change).max()
    draw_image(difference, 0.5 + change / (2 * max(largest, 1)))
    difference.set_title("Difference, magnified")
    difference.set_xlabel(f"At most {largest}/255 a pixel\nMid-grey is no change")
    return figure


def _percent(probability: float) -> str:
    """Never round a confidence to certainty."""
    if probability > 0.9999:
        return ">99.99%"
    return "<0.01%" if probability < 0.0001 else f"{probability:.2%}"


def figure_1_0_2(options: DatasetView, darkened: Path) -> Plot:
    """Figure 1.0.2: sizes of perturbation.

    In each row, every pixel in the left half of an image is darkened by ε, where white is 1. The
    customary radius of 8/255 is hard to see.
    """
    arrays, _ = read_arrays(darkened)
    note = (
        f"The first {arrays['images'].shape[1]} test images of {options.dataset_label}, in the "
        "thesis's order. Pixels that would go negative are clipped to 0."
    )
    return Plot(plot_darkened_images(arrays["images"], arrays["radii"]), note)


def plot_darkened_images(images: np.ndarray, radii: np.ndarray) -> Figure:
    """Shapes: images (R, N, C, H, W) in [0, 1], and radii (R,) in 255ths."""
    figure, _ = image_grid(images, [rf"$\epsilon$ = {radius:g}/255" for radius in radii])
    figure.suptitle(r"The left half of each image, darkened by $\epsilon$")
    return figure
