"""Tables 4.1 and 4.2, the tables that examine them, and Figure 4.3.1."""

import textwrap
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from advsimple.pipeline.config.load import STAND_IN
from advsimple.pipeline.plan.study import DatasetsView, DatasetView, ModelsView
from advsimple.reporting.accuracy import (
    NAMES,
    NATURAL,
    PGD,
    ROBUST,
    STAND_IN_NOTE,
    THREAT,
    Measure,
    accuracy,
    accuracy_row,
    accuracy_table,
    names,
    suspicion,
)
from advsimple.reporting.results import Attacks, Result, describe_data, read_results, threat_name
from advsimple.reporting.style import COLOURS, Plot, image_grid, plain
from advsimple.reporting.table import (
    MISSING,
    Column,
    Formula,
    Row,
    Table,
    answer,
    distance,
    number,
    read_csv,
    text,
)
from advsimple.storage.arrays import read_arrays
from advsimple.storage.frames import read_frame
from advsimple.studies.replication.study import ReplicationView

_THESIS_C = (
    "The thesis chose each SVM's penalty C by test accuracy. We use its values, so those natural "
    "accuracies may be slightly too high."
)
# The note names a row whose robust accuracy the audit lowers by more than this many points.
_OVERSTATED = 2
CANDIDATE_COLUMNS = [
    *NAMES,
    number("C", "C", ".3g", numeric=False),
    number("Length of the weights", "weight_norm", ".3g"),
    answer("Chosen", "chosen", no=""),
    number("Natural", "validation", ".1f"),
]
_LABEL_COLUMNS = 14


def table_4_1(definitions: Path) -> Table:
    """Table 4.1: kernels.

    A kernel k gives the similarity of two images, x and x'. These are the classical kernels of
    Chapter 4.
    """
    kernels, _ = read_frame(definitions)

    def formula(title: str, key: str, template: str) -> Column:
        return Column(
            title,
            lambda row: Formula(row[key], template.format(row[f"{key}_latex"])) or MISSING,
            [key],
            numeric=False,
        )

    rows: list[Any] = kernels.to_dict("records")
    columns = [
        text("Kernel", "kernel"),
        formula("Parameter", "parameter", "{}"),
        formula("k(x, x')", "expression", "${}$"),
    ]
    return Table(
        rows, columns, "The formulas come from the code of advsimple.kernels. Norms are Euclidean."
    )


def table_4_2(
    options: ReplicationView, attacks: Attacks, replications: dict[str, list[Path]], thesis: Path
) -> Table:
    """Table 4.2: natural and robust accuracy.

    This is the thesis's main table. We trained each model again, and measured it as the thesis did.
    """
    printed = {(row["dataset"], row["model"]): row for row in read_csv(thesis)}
    rows: list[dict[str, Any]] = []
    seen = set()
    for result in read_results(options, attacks, every_radius=True):
        rows.append(accuracy_row(result))
        # The thesis's values and its measurement belong to the first radius.
        if (name := f"{result.dataset}/{result.model}") not in seen:
            seen.add(name)
            theirs = printed.get((result.dataset, result.model), {})
            rows[-1] |= {f"thesis_{key}": theirs.get(key) for key in ("natural", "robust")}
            rows[-1] |= _replicated(replications[name], name in options.balanced)
    measured = [row for row in rows if "replicated_n" in row]
    by_model: dict[str, dict[str, Any]] = {}
    for row in measured:
        label = row["label"].removesuffix(STAND_IN)
        shown = by_model.setdefault(row["model"], {"label": label, "cells": {}, "places": []})
        shown["cells"][row["dataset"]] = row
        shown["places"].append(rows.index(row))
    datasets = {row["dataset"]: row["dataset_label"] for row in measured}
    columns = [
        _column(*dataset, key) for dataset in datasets.items() for key in ("natural", "robust")
    ]
    has_printed = any(row["thesis_natural"] is not None for row in measured)
    notes = [
        "Accuracies are in percent" + ", with the thesis's in brackets" * has_printed + ".",
        "As in the thesis, robust accuracy is measured after the last of 20 plain PGD steps"
        + ", and the SVM rows weigh both classes equally" * bool(options.balanced)
        + ". That attack is weak. The table “The audit” has our strongest attack.",
        _THESIS_C * options.has_thesis_c,
        *(_sizes([row for row in measured if row["dataset"] == name]) for name in datasets),
    ]
    if any(row["stand_in"] for row in measured):
        notes.append(f"† marks a stand-in. {STAND_IN_NOTE}")
    if any(row["replicated_seeds"] > 1 for row in measured):
        notes.append("± is the standard deviation over seeds.")
    notes += [*map(_overstatement, measured), *dict.fromkeys(map(suspicion, rows))]
    note = " ".join(filter(None, notes))
    return Table(rows, [text("Model", "label"), *columns], note, shown=list(by_model.values()))


def _replicated(paths: list[Path], balanced: bool) -> dict[str, Any]:
    if not paths:
        return {}
    runs, (header, *_) = zip(*map(read_frame, paths), strict=True)
    attacked = [run[run["attacked"]] for run in runs]

    def weighted(run: pd.DataFrame, column: str) -> pd.Series:
        shares = run["label"].map(run["label"].value_counts(normalize=True))
        return run[column] / (shares * run["label"].nunique()) if balanced else run[column]

    return {
        **accuracy("replicated_natural", [weighted(run, "correct") for run in runs]),
        **accuracy("replicated_robust", [weighted(run, "robust") for run in attacked]),
        "replicated_natural_n": len(runs[0]),
        "replicated_n": len(attacked[0]),
        "replicated_split": header["settings"]["split"],
        "replicated_seeds": len(runs),
    }


def _column(dataset: str, label: str, key: str) -> Column:
    def cell(shown: Row) -> str:
        if (row := shown["cells"].get(dataset)) is None:
            return MISSING
        spread, theirs = row.get(f"replicated_{key}_std"), row[f"thesis_{key}"]
        return (
            f"{row[f'replicated_{key}']:.2f}{'†' * row['stand_in']}"
            + ("" if spread is None else f" ± {spread:.2f}")
            + ("" if theirs is None else f" ({theirs:.2f})")
        )

    keys = ["dataset_label", f"replicated_{key}", f"replicated_{key}_std", f"thesis_{key}"]
    return Column(f"{label}, {key}", cell, keys)


def _sizes(rows: list[dict[str, Any]]) -> str:
    """Give one data set's radius and usual sample, and the rows that have another."""

    def sample(row: Row) -> str:
        kind = "test" if row["replicated_split"] == "test" else "training"
        natural, robust = row["replicated_natural_n"], row["replicated_n"]
        return f"{natural:,} {kind} images" + (
            f", {robust:,} of them attacked" * (robust < natural)
        )

    usual = mode(map(sample, rows))
    others = "".join(f"; {row['label']}: {sample(row)}" for row in rows if sample(row) != usual)
    threat = threat_name(rows[0]["norm"], rows[0]["eps"])
    return f"{rows[0]['dataset_label']}: {threat}, {usual}{others}."


def _overstatement(row: Row) -> str:
    if row["replicated_robust"] <= max(row["robust"] + _OVERSTATED, row["robust_high"]):
        return ""
    return f"{row['label']} on {row['dataset_label']} keeps only {row['robust']:.1f} in the audit."


def audit(options: ModelsView, attacks: Attacks) -> Table:
    """The audit: accuracy under the strongest attack.

    Each model meets several strong attacks, and an image counts as robust only if all of them fail.
    Where another table gives a higher robust accuracy, trust this one.
    """
    median = Measure(distance("Median distance", "median_distance"), "searched")
    note = "The distance is from a correctly classified image to the nearest error found."
    results = read_results(options, attacks, every_radius=True)
    return accuracy_table(results, [NATURAL, PGD, ROBUST, median], note)


def attacks(options: DatasetsView, comparisons: dict[str, Path]) -> Table:
    """What each attack breaks.

    Our strongest attack combines several attacks, and here each one runs alone on the same images.
    pgd takes plain gradient steps, and apgd adapts its step. minimal_norm searches for the nearest
    error, and bisection searches along the line to an image with another label. The repository's
    docs/attacks.md describes each attack.
    """
    rows = []
    for dataset, path in comparisons.items():
        for model, frame in read_frame(path)[0].groupby("model", sort=False):
            broken = frame["correct"] & ~frame["robust"]
            alone = broken & (broken.groupby(frame["index"]).transform("sum") == 1)
            for attack, part in frame.assign(broken=broken, alone=alone).groupby(
                "attack", sort=False
            ):
                rows.append(
                    {
                        "dataset": dataset,
                        "model": model,
                        "dataset_label": options.datasets[dataset].label,
                        "label": options.models[dataset][str(model)],
                        "attack": attack,
                        "n": len(part),
                        "correct": int(part["correct"].sum()),
                        "broken": int(part["broken"].sum()),
                        "unique": int(part["alone"].sum()),
                        "passes": part["passes"].iloc[0],
                        "norm": options.datasets[dataset].norm,
                        "eps": options.datasets[dataset].eps,
                    }
                )
    counts = (number(key.title(), key, ",") for key in ("correct", "broken", "unique"))
    columns = [
        *NAMES,
        THREAT,
        text("Attack", "attack"),
        number("Test images", "n", ","),
        *counts,
        number("Passes", "passes", ",.1f"),
    ]
    note = (
        "Correct counts the test images that the model gets right. Broken counts those of them "
        "that the attack made wrong, and Unique those that no other attack did. Passes is the "
        "number of passes through the model for each image."
    )
    return Table(rows, columns, note)


def svm_sweep(options: ModelsView, attacks: Attacks) -> Table:
    """The choice of C.

    C is the penalty for a training error. A model that is not given a value of C tries these
    candidates, and takes the one that does best on validation images.
    """
    results = [result for result in read_results(options, attacks) if "sweep" in result.report]
    columns = [
        *CANDIDATE_COLUMNS,
        number("Support vectors", "support_vectors", ",.0f"),
        number("Duality gap", "duality_gap", ".1e"),
    ]
    note = (
        "Accuracies are in percent on validation images, for the first seed. The chosen C is then "
        "fitted again on all the training images. The duality gap says how far the solver may be "
        "from the optimum, as a share of the objective."
    )
    return Table(candidates(results, "sweep"), columns, f"{note} {describe_data(results)}")


def candidates(results: list[Result], key: str) -> list[dict]:
    return [
        names(result)
        | {k: 100 * v if k.startswith("validation") else v for k, v in candidate.items()}
        | {"chosen": candidate["C"] == result.report["C"]}
        for result in results
        for candidate in result.report.get(key, [])
    ]


def figure_4_3_1(options: DatasetView, examples: Path) -> Plot:
    """Figure 4.3.1: adversarial examples, {dataset_label}.

    The top row is clean. In each other row, an attack has changed the same images to fool that
    row's model. An orange frame marks an image on which the attack failed.
    """
    arrays, header = read_arrays(examples)
    settings = header["settings"]
    threat = threat_name(settings["norm"], settings["eps"])
    note = (
        f"The first {len(arrays['clean'])} test images of {options.dataset_label}, in the thesis's "
        f"order, after {settings['steps']} steps of PGD within {threat}."
    )
    labels = [options.models[name] for name in header["models"]]
    images = np.concatenate([arrays["clean"][None], arrays["adversarial"]])
    names = [plain(textwrap.fill(label, _LABEL_COLUMNS)) for label in ("Clean", *labels)]
    figure, axes = image_grid(images, names)
    figure.suptitle("Clean test images, and each model's adversarial examples")
    for panel, withstood in zip(axes[1:].flat, arrays["withstood"].flat, strict=True):
        panel.spines[:].set(visible=withstood, color=COLOURS[3], linewidth=2.5)
    return Plot(figure, note)
