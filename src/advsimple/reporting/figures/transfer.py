"""Attacks that are carried from one model to another, as two matrices."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from advsimple.pipeline.config.views import TransferView
from advsimple.reporting.style import Plot, new_figure, plain
from advsimple.reporting.transfer import describe_transfer, transfer_rows

_ROW_HEIGHT, _MARGIN = 0.19, 0.6  # inches


def draw(options: TransferView, transfers: dict[str, Path]) -> Plot:
    """Do kernels and networks fail in the same directions?

    A row's images were changed to fool that model, and a column is the model that then classifies
    them. Noise of the same size shows what no shared weakness gives, and a second seed of the same
    model shows how much can be expected.
    """
    rows = transfer_rows(options, transfers)
    groups = [group for _, group in pd.DataFrame(rows).groupby("dataset", sort=False)]
    heights = [_ROW_HEIGHT * group["source"].nunique() + _MARGIN for group in groups]
    figure, axes = new_figure(len(groups), 2, height=sum(heights), sharey="row")
    for (left, right), group in zip(axes, groups, strict=True):
        data = plain(group["dataset_label"].iloc[0])
        _matrix(left, group, "accuracy", "{:.0f}", "Oranges_r", (0, 100))
        _matrix(right, group, "cosine", "{:z.2f}", "Blues", (0, 1))
        left.set_title(f"{data}: accuracy (%)")
        right.set_title("Cosine of the gradients")
        sources = group.drop_duplicates("source")["source_label"].map(plain)
        # The two controls come first, and are no targets.
        names = [name + f" ({place - 1})" * (place > 1) for place, name in enumerate(sources)]
        left.set_yticks(np.arange(len(names)) + 0.5, names)
        left.set(ylabel="Attack made for", ylim=(len(names), 0))
    return Plot(figure, describe_transfer(rows))


def _matrix(
    panel: Axes, group: pd.DataFrame, key: str, form: str, colours: str, ends: tuple[float, float]
) -> None:
    values = group[key].to_numpy().reshape(group["source"].nunique(), -1)
    mesh = panel.pcolormesh(values, cmap=colours, vmin=ends[0], vmax=ends[1])
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            ink = "white" if np.mean(mesh.to_rgba(value)[:3]) < 0.5 else "black"
            place = column + 0.5, row + 0.5
            panel.text(*place, form.format(value), ha="center", va="center", color=ink, size=6)
    count = values.shape[1]
    panel.set_xticks(np.arange(count) + 0.5, [f"({n})" for n in range(1, count + 1)])
    panel.set_xlabel("Tested on")
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
