"""The table and the figure of a sweep."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from advsimple.reporting.accuracy import accuracy_row, suspicion
from advsimple.reporting.results import Result, threat_name
from advsimple.reporting.style import Plot, legend_below, new_figure, plain
from advsimple.reporting.table import Column, Table, answer, distance, percent, text
from advsimple.storage.frames import read_frame
from advsimple.studies.sweeps.study import SweepView

# For each group of points, each seed's file.
Points = dict[str, list[Path]]
# A median of fewer distances would mislead.
_FEWEST_DISTANCES = 10
_OWN_SAMPLE = (
    "A sweep has its own training and test images, so its accuracies can differ from those of the "
    "same settings in other tables."
)
_PANELS = {
    "natural": "Natural",
    "robust": "Robust",
    "certified": "Certified",
    "median_distance": "Median distance",
}


def sweep_rows(view: SweepView, points: Points) -> tuple[list[dict[str, Any]], str]:
    """Return each point's swept values and accuracies, and a sentence on what was measured."""
    rows, samples = [], []
    for name, group in view.groups.items():
        frames, headers = zip(*map(read_frame, points[name]), strict=True)
        threat = {key: headers[0]["settings"][key] for key in ("eps", "norm")}
        for index, values in enumerate(group.values):
            runs = [f[f["point"] == index].dropna(axis="columns", how="all") for f in frames]
            facts = [header["points"][index] for header in headers]
            result = Result(
                **dict(group.row),
                runs=runs,
                **threat,
                report=facts[0]["report"],
                warnings=list(dict.fromkeys(text for each in facts for text in each["warnings"])),
            )
            row = {key: value for key, value in accuracy_row(result).items() if key[:4] != "all_"}
            del row["median_distance"]
            # A swept key keeps its name, though a column such as `C` or `eps` may have it too.
            row |= _distances(runs) | {"radius": result.eps} | values
            rows.append(row | {"marked": values == group.marked})
            radius = threat_name(result.norm, result.eps)
            trained = row["training_images"] and f"{row['training_images']:,} training images, "
            samples.append(
                f"{result.dataset_label}: {radius}, {trained or ''}{row['n']:,} test images."
            )
    seeds = f"with means over {len(frames)} seeds" if len(frames) > 1 else "from one seed"
    sentences = f"The model is “{rows[0]['label']}”, {seeds}.", *dict.fromkeys(samples), _OWN_SAMPLE
    return rows, " ".join(sentences)


def _distances(runs: list[pd.DataFrame]) -> dict[str, float]:
    """Return the median distance to an error, over the searched images that it gets right."""
    if (searched := int(runs[0]["searched"].sum())) < _FEWEST_DISTANCES:
        return {}
    medians = pd.Series(
        [run["distance"][run["searched"] & run["correct"]].median() for run in runs]
    )
    spread = {"median_distance_std": medians.std()} if len(runs) > 1 else {}
    return {"median_distance": medians.mean(), **spread, "distance_n": searched}


def shown(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def sweep(options: SweepView, points: Points) -> Table:
    """Sweep: {name}.

    The model is trained and attacked once for each combination of the settings in the first
    columns.
    """
    rows, description = sweep_rows(options, points)
    columns = [
        text("Data", "dataset_label"),
        *map(_swept_column, options.swept),
        percent("Natural", "natural"),
        percent("Robust", "robust"),
        percent("Certified", "certified"),
        answer(options.mark, "marked", no=""),
    ]
    if "median_distance" in rows[0]:
        columns.insert(-1, distance("Median distance", "median_distance"))
        description += (
            f" Distances are to the nearest error found, for those of the first "
            f"{rows[0]['distance_n']:,} images that are classified right."
        )
    notes = dict.fromkeys([description, *map(suspicion, rows)])
    return Table(
        rows,
        columns,
        f"Accuracies are in percent, with 95% intervals. {' '.join(filter(None, notes))}",
    )


def _swept_column(key: str) -> Column:
    return Column(key, lambda row: shown(row[key]), [key], numeric=False)


def figure_sweep(options: SweepView, points: Points) -> Plot:
    """Sweep: {name}, plotted.

    One setting of the model runs along each axis, and each line is a value of the other settings.
    The panels give natural, robust and certified accuracy, and the median distance from a correctly
    classified image to an error. For an SVM, bandwidth is the kernel's width, and absolute_C is
    the penalty for a training error: a larger one fits the training images more closely.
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
