"""Test images, and the learned centres that are nearest to them."""

import textwrap
from pathlib import Path

import numpy as np

from advsimple.pipeline.config.views import ModelsView
from advsimple.reporting.figures.pixels import draw_image
from advsimple.reporting.style import Plot, new_figure, plain
from advsimple.storage.arrays import read_arrays

_LABEL_COLUMNS, _ROW_HEIGHT = 14, 0.58


def draw(options: ModelsView, pictures: dict[str, Path]) -> Plot:
    """The centres of the certified models.

    Under a test image of each class is the centre that lies nearest to it, which all but decides
    its label. Training has moved the centres away from the images, to where they defend most.
    """
    first = {row.dataset: name for name, row in reversed(options.rows.items())}
    rows, notes = [], []
    for name in (name for name in options.rows if name in first.values()):
        (arrays, header), label = read_arrays(pictures[name]), options.rows[name].dataset_label
        rows += [(label, arrays["images"]), ("Nearest centre", arrays["centres"].clip(0, 1))]
        notes.append(f"{label}: {header['centres']:,} centres.")
    columns = max(len(images) for _, images in rows)
    figure, axes = new_figure(len(rows), columns, height=_ROW_HEIGHT * len(rows))
    figure.set_layout_engine("compressed", w_pad=0.015, h_pad=0.015, wspace=0, hspace=0)
    for panels, (label, images) in zip(axes, rows, strict=True):
        blanks = np.ones((columns - len(images), *images.shape[1:]))
        for panel, image in zip(panels, [*images, *blanks], strict=True):
            draw_image(panel, image)
        name = plain(textwrap.fill(label, _LABEL_COLUMNS))
        panels[0].set_ylabel(name, rotation=0, ha="right", va="center")
    return Plot(figure, " ".join([*notes, "For display, they are clipped to the pixel range."]))
