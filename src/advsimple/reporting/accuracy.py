"""Accuracies in percent with their intervals, and the tables of accuracy under attack."""

from collections.abc import Callable, Sequence
from functools import partial
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from advsimple.pipeline.config.load import STAND_IN
from advsimple.reporting.results import NORM_NAMES, Result, as_typed, describe_data
from advsimple.reporting.table import MISSING, Column, Row, Table, as_in_csv, percent, text

NAMES = [text("Data", "dataset_label"), text("Model", "label")]
THREAT = Column(
    "Radius",
    lambda row: f"{as_typed(row['eps'])} ({NORM_NAMES[row['norm']]})",
    ["eps", "norm"],
    False,
)
_READING = (
    "Accuracies are in percent, with 95% Wilson intervals in brackets. Natural is on clean images. "
    "PGD-20 is under 20 plain gradient steps, which stop at the first error. Robust counts an "
    "image only if every attack fails on it. Attacks keep pixels within their range."
)
_PART = "A heading that counts images is for that part of the test set only."
STAND_IN_NOTE = "A stand-in is a small network of ours in place of the thesis's."
_PRINTED = (
    "Beside a stand-in, the last column gives what the thesis reports for its own network: the "
    "natural accuracy, and then the accuracy under the thesis's attack."
)


def wilson(percent: float, count: int, confidence: float = 0.95) -> tuple[float, float]:
    """Return Wilson's score interval, which stays valid at 0% and 100%."""
    z, share = NormalDist().inv_cdf((1 + confidence) / 2), percent / 100
    centre = share + z**2 / (2 * count)
    half = z * np.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
    low, high = (100 * (centre + side * half) / (1 + z**2 / count) for side in (-1, 1))
    return min(max(float(low), 0.0), percent), max(min(float(high), 100.0), percent)


def accuracy(name: str, outcomes: Sequence[pd.Series]) -> dict[str, float]:
    """Return the columns for one accuracy, given each seed's verdicts on the same images.

    The interval covers the choice of test images; `_std` is the spread over seeds.
    """
    percents = [100 * float(verdicts.mean()) for verdicts in outcomes]
    mean = as_in_csv(np.mean(percents))
    low, high = wilson(mean, len(outcomes[0]))
    columns = {name: mean, f"{name}_low": low, f"{name}_high": high}
    if len(percents) > 1:
        columns[f"{name}_std"] = float(np.std(percents, ddof=1))
    return columns


def trivial_accuracy(labels: pd.Series) -> float:
    """Return the accuracy of the constant classifier that is best on these very labels."""
    return 100 * float(labels.value_counts(normalize=True).max())


def accuracy_beyond(images: pd.DataFrame, column: str, radii: np.ndarray) -> np.ndarray:
    """Return the percentage of images that are correct, with `column` above each radius."""
    distances = np.sort(images[column].where(images["correct"], 0).to_numpy())
    return 100 * (1 - distances.searchsorted(radii, side="right") / len(distances))


class Measure(NamedTuple):
    # Its column in a row of `accuracy_row`, and the flag of the images that it was measured on.
    column: Column
    measured: str | None = None


NATURAL = Measure(percent("Natural", "all_natural"))
PGD = Measure(percent("PGD-20", "all_pgd", interval=False))
ROBUST = Measure(percent("Robust", "robust"), "attacked")


def names(result: Result) -> dict[str, Any]:
    keys = ("dataset", "model", "dataset_label", "label")
    return {key: getattr(result, key) for key in keys}


def accuracy_row(result: Result) -> dict[str, Any]:
    """Return accuracies on the images of the strongest attack, and `all_` on every image."""
    attacked = [run[run["attacked"]] for run in result.runs]
    searched = pd.concat(run["distance"][run["searched"] & run["correct"]] for run in result.runs)
    outcomes: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
        "natural": lambda run: run["correct"],
        "robust": lambda run: run["robust"],
        "pgd": lambda run: run["pgd_robust"],
    }
    if "certified" in attacked[0]:
        outcomes["certified"] = lambda run: run["correct"] & (run["certified"] > result.eps)
    row = names(result)
    for prefix, runs in (("", attacked), ("all_", result.runs)):
        row[f"{prefix}n"] = len(runs[0])
        for name, outcome in outcomes.items():
            # Beyond the first n images only PGD has run, and that must not pass for `robust`.
            if prefix + name != "all_robust":
                row |= accuracy(prefix + name, [outcome(run) for run in runs])
        row[f"{prefix}trivial"] = trivial_accuracy(runs[0]["label"])
    return row | {
        "eps": result.eps,
        "norm": result.norm,
        "group": result.group,
        "stand_in": result.label.endswith(STAND_IN),
        "median_distance": searched.median(),
        "seeds": len(result.runs),
        "training_images": result.report.get("training_images"),
        "C": result.report.get("C"),
        "converged": result.report.get("converged", True),
        "constant": all(map(_is_constant, result.runs)),
        **{
            flag: max(int(run[flag].sum()) for run in attacked)
            for flag in ("stalled", "unfinished")
        },
        "warnings": " ".join([*result.report.get("warnings", ()), *result.warnings]),
    }


def _is_constant(run: pd.DataFrame) -> bool:
    return any(run["correct"].equals(run["label"] == label) for label in run["label"].unique())


def accuracy_table(results: list[Result], measures: list[Measure], note: str) -> Table:
    rows, notes = [accuracy_row(result) for result in results], [_READING, note]
    shown = [row | {"printed": result.printed} for row, result in zip(rows, results, strict=True)]
    columns = [column for each in measures for column in _by_sample(each, results, shown)]
    if any(column.title.endswith(" images") for column in columns):
        notes.append(_PART)
    if any(row["stand_in"] for row in rows):
        notes.append(STAND_IN_NOTE)
    if any(result.printed for result in results):
        columns.append(Column("The thesis's", _printed, []))
        notes.append(_PRINTED)
    if any(row["seeds"] > 1 for row in rows):
        notes.append(f"Means ± standard deviations over {rows[0]['seeds']} seeds.")
    notes += [describe_data(results), *dict.fromkeys(map(suspicion, rows))]
    return Table(rows, [*NAMES, THREAT, *columns], " ".join(filter(None, notes)), shown)


def _by_sample(measure: Measure, results: list[Result], shown: list[dict]) -> list[Column]:
    """Return a column for each sample, and put its cells into `shown`.

    Accuracies on different samples differ by chance, so within a data set no column mixes them.
    """
    samples: dict[str, dict[int, pd.Index]] = {}
    for result in results:
        sample = result.sample(measure.measured)
        samples.setdefault(result.dataset, {})[len(sample)] = sample
    whole = {
        dataset: max(row["all_n"] for row in shown if row["dataset"] == dataset)
        for dataset in samples
    }

    def title(dataset: str, size: int) -> str:
        return measure.column.title + f", {size:,} images" * (size < whole[dataset])

    for result, row in zip(results, shown, strict=True):
        own_size = len(result.sample(measure.measured))
        for size, sample in samples[result.dataset].items():
            if size <= own_size:
                values = row if size == own_size else accuracy_row(result.on(sample))
                row[title(result.dataset, size)] = measure.column.cell(values)
    sizes = {title(dataset, size): size for dataset in samples for size in samples[dataset]}
    titles = sorted(sizes, key=lambda name: (name != measure.column.title, -sizes[name]))
    return [Column(name, partial(_cell, name), measure.column.keys) for name in titles]


def _cell(title: str, row: Row) -> str:
    return row.get(title, MISSING)


def _printed(row: Row) -> str:
    return "{:.2f}, {:.2f}".format(*row["printed"]) if row["printed"] else MISSING


def suspicion(row: Row) -> str:
    causes = [] if row["converged"] else ["its solver did not converge"]
    if row["stalled"] and not row["constant"]:
        causes.append(f"gradients vanished on {row['stalled']} of the images counted as robust")
    if row["warnings"]:
        causes.append(row["warnings"].removesuffix("."))
    if row["unfinished"]:
        causes.append(f"the attack was still gaining on {row['unfinished']} of the images")
    return (
        f"Suspect: {row['label']} on {row['dataset_label']}: {'; '.join(causes)}." if causes else ""
    )
