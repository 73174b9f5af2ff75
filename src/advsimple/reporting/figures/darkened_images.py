"""Figure 1.0.2: how visible a perturbation of each size is."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from advsimple.pipeline.config.views import DatasetView
from advsimple.reporting.figures.pixels import image_grid
from advsimple.reporting.style import Plot
from advsimple.storage.arrays import read_arrays


def draw(options: DatasetView, darkened: Path) -> Plot:
    """Figure 1.0.2: sizes of perturbation.

    The first ten test images, with their left halves darkened. The customary radius of 8/255 is
    hard to see.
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
