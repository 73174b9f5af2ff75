"""Fit a figure to the width of its page.

Panels move to further rows, legends and titles break into more lines, and only then does the text
get smaller.
"""

import itertools
import logging
import math
import textwrap
import warnings
from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

# A panel may be squeezed to this share of the width that it was designed for.
_SQUEEZE = 0.75
_SHRINK, _ATTEMPTS = 0.9, 20
_EDGE = 0.03  # inches kept clear above and below


def scale_text(figure: Figure, factor: float) -> None:
    for text in set(figure.findobj(Text)):
        text.set_fontsize(factor * float(text.get_fontsize()))


def set_width(figure: Figure, width: float) -> None:
    """Resize the figure, and rearrange its panels in as many columns as there is room for."""
    ratio, height = width / figure.get_figwidth(), figure.get_figheight()
    grid = figure.axes[0].get_gridspec()
    assert grid is not None
    columns = max(1, math.floor(grid.ncols * ratio / _SQUEEZE))
    if all(panel.images for panel in figure.axes):
        height *= max(1, ratio)
    elif columns < grid.ncols:
        height *= _rearrange(figure, columns) / grid.nrows
        height *= min(1, ratio * grid.ncols / columns) ** 0.5
    figure.set_size_inches(width, height)


def lay_out(figure: Figure) -> Bbox:
    """Fix the layout with nothing beyond the figure's sides. Return the page, in inches."""
    scale = 1.0
    for _ in range(_ATTEMPTS):
        _break_legends(figure)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "constrained_layout not applied")
            figure.draw_without_rendering()
        drawn, crowded = figure.get_tightbbox(), _crowded_headings(figure)
        changes = [*map(_slant_ticks, figure.axes), *(_wrap(*each) for each in crowded)]
        if not any(changes):
            if not crowded and drawn.x0 >= 0 and drawn.x1 <= figure.get_figwidth():
                break
            scale *= _SHRINK
            scale_text(figure, _SHRINK)
    if scale < 1:
        logging.getLogger("advsimple").warning(
            "To fit style.width, this figure's text has %.0f%% of its size.", 100 * scale
        )
    # From here on nothing may move, between formats or when the page is cropped.
    figure.set_layout_engine("none")
    for legend in figure.legends:
        anchor = legend.get_bbox_to_anchor().transformed(figure.transFigure.inverted())
        legend.set_bbox_to_anchor(anchor, figure.transFigure)
    return Bbox.from_extents(0, drawn.y0 - _EDGE, figure.get_figwidth(), drawn.y1 + _EDGE)


def _rearrange(figure: Figure, columns: int) -> int:
    """Put the panels into fewer columns, each with its own labels. Return the number of rows."""
    places = {panel: spec for panel in figure.axes if (spec := panel.get_subplotspec())}
    cells = {panel: (spec.rowspan.start, spec.colspan.start) for panel, spec in places.items()}
    heights = np.ravel(places[figure.axes[0]].get_gridspec().get_height_ratios()).tolist()
    # Rows of unequal height are parts of one plot, and stay together.
    stack = heights if len(set(heights)) > 1 else [1]
    plots = sorted({(row // len(stack), column) for row, column in cells.values()})
    bands = math.ceil(len(plots) / columns)
    grid = figure.add_gridspec(bands * len(stack), columns, height_ratios=stack * bands)
    labels = {row: panel.get_ylabel() for panel, (row, column) in cells.items() if column == 0}
    for panel, (row, column) in cells.items():
        band, place = divmod(plots.index((row // len(stack), column)), columns)
        panel.set_subplotspec(grid[band * len(stack) + row % len(stack), place])
        panel.tick_params(labelbottom=row % len(stack) == len(stack) - 1)
        if len(stack) == 1 or place == 0:
            panel.tick_params(labelleft=True)
            panel.set_ylabel(panel.get_ylabel() or labels.get(row, ""))
    return grid.nrows


def _break_legends(figure: Figure) -> None:
    """Replace each legend that is too wide, since a legend's columns cannot be changed."""
    for legend in list(figure.legends):
        handles, texts = legend.legend_handles, legend.get_texts()
        before = legend.get_window_extent().height
        for columns in range(len(texts), 0, -1):
            if legend.get_window_extent().width <= figure.bbox.width:
                break
            legend.remove()
            legend = figure.legend(
                filter(None, handles),
                [text.get_text() for text in texts],
                loc="outside lower center",
                ncols=columns,
                fontsize=texts[0].get_fontsize(),
            )
        growth = (legend.get_window_extent().height - before) / figure.dpi
        figure.set_figheight(figure.get_figheight() + max(0, growth))


def _crowded_headings(figure: Figure) -> list[tuple[Text, float]]:
    """Return the headings that overlap or overhang, each with the width that it should have."""
    rooms = dict.fromkeys(figure.texts, 0.95 * figure.bbox.width)
    for panel in (each for axes in figure.axes for each in (axes, *axes.child_axes)):
        rooms |= dict.fromkeys((panel.title, panel.xaxis.label), panel.bbox.width)
    boxes = {text: text.get_window_extent() for text in rooms if text.get_text()}
    return [
        (text, rooms[text])
        for text, box in boxes.items()
        if box.x0 < 0
        or box.x1 > figure.bbox.width
        or any(box.overlaps(other) for other in boxes.values() if other is not box)
    ]


def _wrap(text: Text, room: float) -> bool:
    """Break the text's lines to about `room` pixels, and say whether that changed it."""
    before = text.get_text()
    lines = before.split("\n")
    letters = max(12, int(max(map(len, lines)) * room / text.get_window_extent().width))
    wrapped = (
        line if "$" in line else textwrap.fill(line, letters, break_long_words=False)
        for line in lines
    )
    text.set_text("\n".join(wrapped))
    return text.get_text() != before


def _slant_ticks(panel: Axes) -> bool:
    """Slant the labels under the panel if they collide, and say whether that was needed."""
    low, high = sorted(panel.get_xlim())
    shown = [text for text in panel.get_xticklabels() if low <= text.get_position()[0] <= high]
    if needed := panel.axison and _collide(text for text in shown if not text.get_rotation()):
        panel.tick_params("x", labelrotation=60)
    return needed


def _collide(texts: Iterable[Text]) -> bool:
    boxes = (text.get_window_extent() for text in texts if text.get_text())
    return any(first.overlaps(second) for first, second in itertools.pairwise(boxes))
