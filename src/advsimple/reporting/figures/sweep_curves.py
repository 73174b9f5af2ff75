"""A sweep over a model's keys."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from advsimple.pipeline.config.views import SweepView
from advsimple.reporting.style import Plot, legend_below, new_figure, plain
from advsimple.reporting.sweep_rows import describe_sweep, sweep_rows

_PANELS = {"natural": "Natural", "robust": "Attacked", "certified": "Certified"}


def draw(options: SweepView, points: dict[str, Path]) -> Plot:
    """Sweep: {name}, plotted.

    How natural, attacked and certified accuracy follow the swept keys.
    """
    rows = sweep_rows(options, points)
    return Plot(
        plot_sweep(pd.DataFrame(rows), options.swept, options.mark), describe_sweep(options, rows)
    )


def plot_sweep(rows: pd.DataFrame, keys: list[str], mark: str) -> Figure:
    """The first key is the axis, and each combination of the others a line."""
    (axis, *others), datasets = keys, rows.groupby("dataset", sort=False)
    shown = [key for key in _PANELS if key in rows]
    figure, grid = new_figure(
        len(datasets), len(shown), height=1.9 * len(datasets) + 0.6, sharey=True
    )
    for axes, (_, data) in zip(grid, datasets, strict=True):
        data = data.sort_values([*others, axis])
        for panel, key in zip(axes, shown, strict=True):
            for _, line in data.groupby([*others, "dataset"]):
                label = ", ".join(f"{name} = {line[name].iloc[0]:g}" for name in others)
                panel.plot(line[axis], line[key], "o-", label=label or None)
            if len(marked := data[data["marked"]]):
                panel.plot(marked[axis], marked[key], "k*", ms=9, fillstyle="none", label=mark)
            panel.axhline(data["trivial"].iloc[0], color="k", ls=":", lw=0.8, label="Best constant")
            if data[axis].max() > 5 * data[axis].min() > 0:
                panel.set_xscale("log")
                panel.minorticks_off()
            panel.set_xticks(ticks := data[axis].unique(), [f"{tick:.3g}" for tick in ticks])
            panel.set(title=_PANELS[key], xlabel=axis, ylim=(-3, 103))
        axes[0].set_ylabel(f"{plain(data['dataset_label'].iloc[0])}\naccuracy (%)")
    legend_below(figure, columns=3)
    return figure
