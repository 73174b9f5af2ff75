"""A sweep over a model's keys."""

import pandas as pd
from matplotlib.figure import Figure

from advsimple.pipeline.config.views import SweepView
from advsimple.reporting.style import Plot, legend_below, new_figure, plain
from advsimple.reporting.sweep_rows import Points, shown, sweep_rows

_PANELS = {
    "natural": "Natural",
    "robust": "Attacked",
    "certified": "Certified",
    "median_distance": "Median distance",
}


def draw(options: SweepView, points: Points) -> Plot:
    """Sweep: {name}, plotted.

    How natural, attacked and certified accuracy follow the swept keys.
    """
    rows, description = sweep_rows(options, points)
    if "natural_std" in rows[0]:
        description += " Bars reach one standard deviation over the seeds."
    return Plot(plot_sweep(pd.DataFrame(rows), options.swept, options.mark), description)


def plot_sweep(rows: pd.DataFrame, keys: list[str], mark: str) -> Figure:
    """The first key is the axis, and each combination of the others a line."""
    axis, *others = keys
    is_number = pd.api.types.is_numeric_dtype(rows[axis])
    texts = rows[keys].map(lambda value: plain(shown(value)))
    rows = rows.assign(
        place=rows[axis] if is_number else pd.factorize(texts[axis])[0],
        tick=rows[axis].map("{:.3g}".format) if is_number else texts[axis],
        line=[", ".join(f"{key} = {text[key]}" for key in others) for _, text in texts.iterrows()],
    )
    # Side by side, so that equal values at a name do not hide one another.
    lines = pd.factorize(rows["line"])[0]
    rows["at"] = rows["place"] + (
        0 if is_number else (lines - lines.max() / 2) / (2 * lines.max() + 4)
    )
    datasets, measures = rows.groupby("dataset", sort=False), [k for k in _PANELS if k in rows]
    figure, grid = new_figure(len(datasets), len(measures), height=1.9 * len(datasets) + 0.6)
    for axes, (_, data) in zip(grid, datasets, strict=True):
        for panel, key in zip(axes, measures, strict=True):
            for label, line in data.groupby("line", sort=False):
                line = line.sort_values("place")
                (dots,) = panel.plot(
                    line["at"], line[key], "o-" if is_number else "o", label=label or None
                )
                if (spread := line.get(f"{key}_std")) is not None:
                    ends = line[key] - spread, line[key] + spread
                    panel.vlines(line["at"], *ends, color=dots.get_color(), lw=1)
            if len(marked := data[data["marked"]]):
                panel.plot(marked["at"], marked[key], "k*", ms=9, fillstyle="none", label=mark)
            if data["place"].max() > 5 * data["place"].min() > 0:
                panel.set_xscale("log")
                panel.minorticks_off()
            ticks = data.drop_duplicates("place")
            panel.set_xticks(ticks["place"], ticks["tick"])
            panel.set(title=_PANELS[key], xlabel=axis)
            if not is_number:
                panel.set_xlim(-0.5, rows["place"].max() + 0.5)
            if key == "median_distance":
                panel.set_ylim(0, 1.05 * panel.get_ylim()[1])
            else:
                trivial = data["trivial"].iloc[0]
                panel.axhline(trivial, color="k", ls=":", lw=0.8, label="Best constant")
                panel.set_ylim(-3, 103)
        axes[0].set_ylabel(f"{plain(data['dataset_label'].iloc[0])}\naccuracy (%)")
    legend_below(figure, columns=3)
    return figure
