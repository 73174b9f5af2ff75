"""The tables of robust kernel classifiers."""

import math
from pathlib import Path
from typing import Any

from advsimple.pipeline.plan.study import ModelsView
from advsimple.reporting.accuracy import (
    NAMES,
    NATURAL,
    PGD,
    ROBUST,
    Measure,
    accuracy_row,
    accuracy_table,
    names,
)
from advsimple.reporting.results import Attacks, describe_data, read_results
from advsimple.reporting.table import (
    Column,
    Row,
    Table,
    answer,
    number,
    percent,
    read_csv,
    text,
)
from advsimple.studies.replication.show import CANDIDATE_COLUMNS, candidates
from advsimple.studies.robust_kernels.study import RecordsView

_NOTE = (
    "Accuracies are in percent, and ours have 95% intervals. A deterministic guarantee always "
    "holds. A probabilistic one is for a model that averages over random noise, and it can fail "
    "with a small probability. Our guarantees cover images with pixels in [0, 1], while the "
    "probabilistic ones also cover other inputs. The published figures are the best that we found, "
    "and there may be better."
)


def robust_kernels(options: ModelsView, attacks: Attacks) -> Table:
    """Robust kernel classifiers.

    Each model's accuracy under attack, and the accuracy that is proven.
    """
    results = read_results(options, attacks, every_radius=True)
    certified = Measure(percent("Certified", "all_certified"))
    constant = Measure(number("Best constant", "all_trivial", ".1f"))
    note = (
        "Certified accuracy is proven, so the true robust accuracy lies between Certified and "
        "Robust. Networks have no certificate."
    )
    if any(result.group == "section_4_6" for result in results):
        note += (
            " A number in a model's name is the thesis's equation for its training loss. A data "
            "basis is a fixed set of centres, while learned centres move during training."
        )
    return accuracy_table(results, [NATURAL, PGD, ROBUST, certified, constant], note)


def records(options: RecordsView, attacks: Attacks, published: Path) -> Table:
    """Certified accuracy on ten-class MNIST.

    Published certificates are for MNIST with all ten digits, and not for the thesis's two classes.
    So we also train our models on all ten.
    """
    rows: list[dict[str, Any]] = [
        {key: row[key] for key in ("dataset", "model", "label", "eps", "training_images")}
        | {
            key: row[f"all_{key}"]
            for key in ("n", "natural", "certified", "certified_low", "certified_high")
        }
        | {"guarantee": "deterministic", "source": "This run"}
        for row in map(accuracy_row, read_results(options, attacks, every_radius=True))
        if "all_certified" in row and row["norm"] == "l2"
    ]
    rows += [
        row
        for row in read_csv(published)
        if any(math.isclose(row["eps"], ours["eps"]) for ours in rows)
    ]
    rows.sort(key=lambda row: (row["eps"], -row["certified"]))
    columns = [
        number("L2 radius", "eps", ".4g", numeric=False),
        text("Model", "label"),
        Column("Certified", _certified_cell, ["certified", "certified_low", "certified_high"]),
        text("Guarantee", "guarantee"),
        number("Natural", "natural", ".1f"),
        number("Test images", "n", ",.0f"),
        text("Source", "source"),
    ]
    return Table(rows, columns, _NOTE)


def _certified_cell(row: Row) -> str:
    ends = f" [{row['certified_low']:.1f}, {row['certified_high']:.1f}]" if "model" in row else ""
    return f"{row['certified']:.1f}{ends}"


def regularisation_path(options: ModelsView, attacks: Attacks) -> Table:
    """The regularisation path.

    The losses of Equations 4.6.2 and 4.6.3 are minimised by an ordinary SVM at some penalty C.
    These are the SVMs among which each model was chosen. C = 0 gives the constant classifier.
    """
    results = [result for result in read_results(options, attacks) if "path" in result.report]
    columns = [
        *CANDIDATE_COLUMNS,
        number("Robust", "validation_robust", ".1f"),
        number("Hinge", "hinge", ".3f"),
    ]
    note = (
        "Accuracies are in percent on validation images, for the first seed. Robust is under a "
        "short attack. Hinge is the mean hinge loss on the training images."
    )
    return Table(candidates(results, "path"), columns, f"{note} {describe_data(results)}")


def collapse(options: ModelsView, attacks: Attacks) -> Table:
    """Which losses collapse.

    A model collapses if training ends in a constant classifier. The thesis's losses grow without
    bound on images that cannot be made robust, so weights of zero can be their minimum.
    """
    results = [each for each in read_results(options, attacks) if each.group == "section_4_6"]
    rows = []
    for result in results:
        row, report = accuracy_row(result), result.report
        bound = {key: report.get(key) for key in ("class_signal", "delta")}
        kept = {k: v for k, v in row.items() if k.startswith(("natural", "robust")) or k == "n"}
        rows.append(
            names(result) | kept | {"trivial": row["trivial"], "constant": row["constant"]} | bound
        )
    columns = [
        *NAMES,
        percent("Natural", "natural", interval=False),
        percent("Robust", "robust", interval=False),
        number("Best constant", "trivial", ".1f"),
        answer("Collapsed", "constant"),
        number("Signal", "class_signal", ".3f"),
        number("Delta", "delta", ".3f"),
    ]
    note = (
        "Accuracies are in percent. Signal is half the distance between the two classes' means, "
        "among the kernel's features. Delta is how far a change of the full radius can move an "
        "image's features (Equation 4.4.8). Where Signal is at most Delta, weights of zero "
        "minimise Equation 4.6.2 at that radius."
    )
    return Table(rows, columns, f"{note} {describe_data(results)}")
