"""The tables of accuracy under the strongest attack."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from advsimple.pipeline.config.views import ModelsView
from advsimple.reporting.proportions import accuracy, trivial_accuracy
from advsimple.reporting.results import Attacks, Result, by_dataset, describe_data, read_results
from advsimple.reporting.tables.table import Column, Row, Table, number, percent, text

NAMES = [text("Data", "dataset_label"), text("Model", "label")]
_READING = (
    "Accuracies in percent on the first n test images, with 95% Wilson intervals. Robust is each "
    "image's worst case over all attacks, within the pixel range. PGD-20 is 20 plain steps, "
    "which stop at the first error."
)


def names(result: Result) -> dict[str, Any]:
    keys = ("dataset", "model", "dataset_label", "label")
    return {key: getattr(result, key) for key in keys}


def accuracy_row(result: Result) -> dict[str, Any]:
    """Return accuracies on the images of the strongest attack, and `all_` on every image."""
    attacked = [run[run["attacked"]] for run in result.runs]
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
    columns = [percent("Natural", "natural"), percent("PGD-20", "pgd"), percent("Robust", "robust")]
    return _table(read_results(options, attacks, every_radius=True), columns, "")


def robust_kernels(options: ModelsView, attacks: Attacks) -> Table:
    """Robust kernel classifiers.

    The methods of section 4.6 and ours, beside a constant classifier and a robust network. A
    certified accuracy above the constant's refutes the thesis's suggestion that kernels can
    reach only trivial robust accuracy.
    """
    results = read_results(options, attacks, every_radius=True)
    columns = [
        percent("Natural", "natural"),
        percent("PGD-20", "pgd", interval=False),
        percent("Robust", "robust"),
        percent("Certified", "certified"),
    ]
    note = (
        "Certified accuracy is proven, so true robust accuracy lies between it and Robust. "
        "Networks have no certificate."
    )
    return _table(results, columns, note, percent("Certified, on N", "all_certified", False))


def _table(results: list[Result], columns: list[Column], note: str, *on_all: Column) -> Table:
    """Where PGD saw more images than the strongest attack, add columns for all of them."""
    rows, notes = [accuracy_row(result) for result in results], [_READING, note]
    if len({(row["dataset"], row["eps"]) for row in rows}) > len(by_dataset(results)):
        columns.insert(0, number("Radius", "eps", ".4g"))
    if any(row["n"] != row["all_n"] for row in rows):
        columns += [
            number("N", "all_n", ","),
            percent("Natural, on N", "all_natural", interval=False),
            percent("PGD-20, on N", "all_pgd", interval=False),
            *on_all,
        ]
    if any(row["seeds"] > 1 for row in rows):
        notes.append(f"Means ± standard deviations over {rows[0]['seeds']} seeds.")
    notes += [describe_data(results), *dict.fromkeys(map(suspicion, rows))]
    return Table(rows, [*NAMES, number("n", "n", ","), *columns], " ".join(filter(None, notes)))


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
