"""The one look that all figures share, and how they are written."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from advsimple.errors import InputError
from advsimple.pipeline.config.config import Style
from advsimple.pipeline.plan.study import View
from advsimple.reporting.page import lay_out, scale_text, set_width
from advsimple.storage.atomic import atomic_path

TEXT_WIDTH = Style().width  # inches
# Okabe and Ito's palette: blue, vermilion, green, orange, purple, sky blue, yellow, black.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")
_STYLE: dict[Any, Any] = {
    # These fonts ship with matplotlib, so every machine draws the same glyphs.
    "font.family": "sans-serif",
    "font.sans-serif": [Style().font],
    "mathtext.fontset": "dejavusans",
    "font.size": Style().font_size,
    "axes.titlesize": 8.5,
    "figure.titlesize": 9,
    "figure.labelsize": 8,
    "legend.fontsize": 7.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.prop_cycle": f"cycler('color', {list(COLOURS)})",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "grid.color": "0.9",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "image.interpolation": "nearest",
    "figure.dpi": 200,
    "text.hinting": "no_hinting",  # so that text is as wide in the PNG as in the PDF
    "pdf.fonttype": 42,  # TrueType; publishers reject the default, Type 3
}
_LABEL_WIDTH = 0.85  # inches
_TITLE_HEIGHT = 0.25  # inches


@dataclass(frozen=True)
class Plot:
    figure: Figure
    # The data and sample sizes behind it, for its caption.
    note: str

    def write(self, paths: Iterable[Path], view: View) -> None:
        save_figure(self.figure, paths, view.full_note(self.note), view.style)


def new_figure(
    rows: int, columns: int, *, height: float, **subplots_kwargs: Any
) -> tuple[Figure, np.ndarray]:
    """Return a figure as wide as the text, `height` inches tall, and its (rows, columns) axes."""
    # Ticks and fonts read the settings again when drawn, so the style has to outlive this call.
    # Starting from the defaults shuts out a personal matplotlibrc.
    mpl.rcdefaults()
    mpl.rcParams.update(_STYLE)
    figure = Figure(figsize=(TEXT_WIDTH, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure, figure.subplots(rows, columns, squeeze=False, **subplots_kwargs)


def panels(
    count: int,
    *,
    columns: int,
    row_height: float,
    extra_height: float = 0.3,
    **subplots_kwargs: Any,
) -> tuple[Figure, np.ndarray]:
    """Return a figure with `count` axes, in rows of at most `columns`."""
    rows, columns = -(-count // columns), min(count, columns)
    height = rows * row_height + extra_height
    figure, axes = new_figure(rows, columns, height=height, **subplots_kwargs)
    for spare in axes.flat[count:]:
        spare.remove()
    return figure, axes.flatten()[:count]


def legend_below(
    figure: Figure, *, columns: int, first: Iterable[str] = (), **legend_kwargs: Any
) -> None:
    """Add one legend for all panels, with each label once. The labels in `first` lead it."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    entries = {label: entries[label] for label in first if label in entries} | entries
    figure.legend(
        entries.values(), entries, loc="outside lower center", ncols=columns, **legend_kwargs
    )


def plain(text: str) -> str:
    """Escape a user's text, such as a data set's name, so that it is never read as mathtext."""
    return text.replace("$", r"\$")


def save_figure(figure: Figure, paths: Iterable[Path], note: str, style: Style) -> None:
    """Write `figure` to each .pdf or .png path, with `note` in the file's metadata."""
    # A creation date would make two runs differ.
    metadata = {"pdf": {"Subject": note, "CreationDate": None}, "png": {"Description": note}}
    _restyle(figure, style)
    page = lay_out(figure)
    for path in paths:
        kind = path.suffix.removeprefix(".")
        with atomic_path(path) as scratch:
            figure.savefig(scratch, format=kind, bbox_inches=page, metadata=metadata[kind])


def _restyle(figure: Figure, style: Style) -> None:
    """Apply the font and width, and scale the height with the size of the text."""
    if style.font not in fontManager.get_font_names():
        raise InputError(f"style.font: matplotlib finds no font named {style.font!r}.")
    # Every text asks for this family, and looks it up only when it is drawn.
    mpl.rcParams["font.sans-serif"] = [style.font]
    if style.font != Style().font:
        mpl.rcParams["mathtext.fontset"] = "stix" if "STIX" in style.font else "stixsans"
    scale = style.font_size / Style().font_size
    scale_text(figure, scale)
    figure.set_size_inches(scale * figure.get_size_inches())
    set_width(figure, style.width)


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
