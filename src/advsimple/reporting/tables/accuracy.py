"""The tables of accuracy under the strongest attack."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import pandas as pd

from advsimple.pipeline.config.views import STAND_IN, ModelsView
from advsimple.reporting.proportions import accuracy, trivial_accuracy
from advsimple.reporting.results import Attacks, Result, by_dataset, describe_data, read_results
from advsimple.reporting.tables.table import MISSING, Column, Row, Table, number, percent, text

NAMES = [text("Data", "dataset_label"), text("Model", "label")]
_READING = (
    "Accuracies in percent, with 95% Wilson intervals. A heading that counts images has only that "
    "part of the test set. Robust is each image's worst case over all attacks, within the pixel "
    "range. PGD-20 is 20 plain steps, which stop at the first error."
)
STAND_IN_NOTE = "A stand-in is a small network of ours in place of the thesis's."


class Measure(NamedTuple):
    # Its column in a row of `accuracy_row`, and the flag of the images that it was measured on.
    column: Column
    measured: str | None = None


_NATURAL = Measure(percent("Natural", "all_natural"))
_PGD = Measure(percent("PGD-20", "all_pgd", interval=False))
_ROBUST = Measure(percent("Robust", "robust"), "attacked")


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


def audit(options: ModelsView, attacks: Attacks) -> Table:
    """The audit of Table 4.2.

    The same models and a few more, under the strongest attack. Trust this robust accuracy.
    """
    distance = Measure(number("Median distance", "median_distance"), "searched")
    note = "The distance is from a correctly classified image to the nearest error found."
    results = read_results(options, attacks, every_radius=True)
    return _table(results, [_NATURAL, _PGD, _ROBUST, distance], note)


def robust_kernels(options: ModelsView, attacks: Attacks) -> Table:
    """Robust kernel classifiers.

    The methods of section 4.6 and ours, beside a constant classifier and a robust network. A
    certified accuracy above the constant's refutes the thesis's suggestion that kernels can
    reach only trivial robust accuracy.
    """
    results = read_results(options, attacks, every_radius=True)
    certified = Measure(percent("Certified", "all_certified"))
    note = (
        "Certified accuracy is proven, so true robust accuracy lies between it and Robust. "
        "Networks have no certificate."
    )
    return _table(results, [_NATURAL, _PGD, _ROBUST, certified], note)


def _table(results: list[Result], measures: list[Measure], note: str) -> Table:
    rows, notes = [accuracy_row(result) for result in results], [_READING, note]
    shown = [row | {"printed": result.printed} for row, result in zip(rows, results, strict=True)]
    columns = [column for each in measures for column in _by_sample(each, results, shown)]
    if len({(row["dataset"], row["eps"]) for row in rows}) > len(by_dataset(results)):
        columns.insert(0, number("Radius", "eps", ".4g"))
    if any(row["stand_in"] for row in rows):
        notes.append(STAND_IN_NOTE)
    if any(result.printed for result in results):
        columns.append(Column("The thesis's", _printed))
        notes.append("The last column has that one's natural accuracy, and that under its attack.")
    if any(row["seeds"] > 1 for row in rows):
        notes.append(f"Means ± standard deviations over {rows[0]['seeds']} seeds.")
    notes += [describe_data(results), *dict.fromkeys(map(suspicion, rows))]
    return Table(rows, [*NAMES, *columns], " ".join(filter(None, notes)), shown)


def _by_sample(measure: Measure, results: list[Result], shown: list[dict]) -> list[Column]:
    """Return a column for each sample, and put its cells into `shown`.

    Accuracies on different samples differ by chance, so within a data set no column mixes them.
    """
    samples: dict[str, dict[int, pd.Index]] = {}
    for result in results:
        sample = result.sample(measure.measured)
        samples.setdefault(result.dataset, {})[len(sample)] = sample
    sizes, largest = set().union(*samples.values()), max(row["all_n"] for row in shown)
    counted = any(len(each) > 1 for each in samples.values()) or len(sizes) == 1

    def title(size: int) -> str:
        return measure.column.title + f", {size:,} images" * (counted and size < largest)

    for result, row in zip(results, shown, strict=True):
        own_size = len(result.sample(measure.measured))
        for size, sample in samples[result.dataset].items():
            if size == own_size:
                row[title(size)] = measure.column.cell(row)
            elif size < own_size:
                row[title(size)] = measure.column.cell(accuracy_row(result.on(sample)))
    titles = dict.fromkeys(map(title, sorted(sizes, reverse=True)))
    return [Column(name, partial(_cell, name)) for name in titles]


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
