"""Figure 4.3.1: the same images, attacked for each model."""

import textwrap
from pathlib import Path

import numpy as np

from advsimple.pipeline.config.views import DatasetView
from advsimple.reporting.figures.pixels import image_grid
from advsimple.reporting.style import COLOURS, Plot, plain
from advsimple.storage.arrays import read_arrays

_LABEL_COLUMNS = 14
_NORMS = {"l2": "L2", "linf": "L∞"}


def draw(options: DatasetView, examples: Path) -> Plot:
    """Figure 4.3.1: adversarial examples, {dataset_label}.

    Table 4.2's attack on its naturally trained models. A frame marks an image that kept its label.
    """
    arrays, header = read_arrays(examples)
    settings = header["settings"]
    note = (
        f"The first {len(arrays['clean'])} test images of {options.dataset_label}, in the thesis's "
        f"order, after {settings['steps']} steps of PGD within {_NORMS[settings['norm']]} radius "
        f"{settings['eps']:g}. A frame marks an image that kept its label."
    )
    labels = [options.models[name] for name in header["models"]]
    images = np.concatenate([arrays["clean"][None], arrays["adversarial"]])
    names = [plain(textwrap.fill(label, _LABEL_COLUMNS)) for label in ("Clean", *labels)]
    figure, axes = image_grid(images, names)
    figure.suptitle("Clean test images, and each model's adversarial examples")
    for panel, withstood in zip(axes[1:].flat, arrays["withstood"].flat, strict=True):
        panel.spines[:].set(visible=withstood, color=COLOURS[3], linewidth=2.5)
    return Plot(figure, note)
