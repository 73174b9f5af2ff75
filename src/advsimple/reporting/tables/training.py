"""What training saw: the choice of C, the regularisation path, and which losses collapse."""

from advsimple.pipeline.config.views import ModelsView
from advsimple.reporting.results import Attacks, Result, describe_data, read_results
from advsimple.reporting.tables.accuracy import NAMES, accuracy_row, names
from advsimple.reporting.tables.table import Column, Table, number, percent

_CANDIDATE = [
    *NAMES,
    number("C", "C", ".3g"),
    Column("Chosen", lambda row: "yes" if row["chosen"] else "", numeric=False),
    number("Norm of w", "weight_norm", ".3g"),
    number("Natural", "validation", ".1f"),
]


def svm_sweep(options: ModelsView, attacks: Attacks) -> Table:
    """The choice of C.

    The thesis chose C on test accuracy. Here it is chosen on validation, among these candidates.
    """
    results = read_results(options, attacks)
    columns = [
        *_CANDIDATE,
        number("Support vectors", "support_vectors", ",.0f"),
        number("Duality gap", "duality_gap", ".1e"),
    ]
    note = (
        "Accuracy in percent on validation images, for the first seed. The chosen C is then "
        "refitted on all the training images. The duality gap is relative."
    )
    return Table(_candidates(results, "sweep"), columns, f"{note} {describe_data(results)}")


def regularisation_path(options: ModelsView, attacks: Attacks) -> Table:
    """The regularisation path.

    The SVMs among which sections 4.6.2 and 4.6.3 choose, from the constant classifier on.
    """
    results = read_results(options, attacks)
    columns = [
        *_CANDIDATE,
        number("Robust", "validation_robust", ".1f"),
        number("Hinge", "hinge", ".3f"),
    ]
    note = (
        "Accuracies in percent on validation images, under a short attack, for the first seed. "
        "Hinge is the mean training loss. C = 0 is the constant classifier."
    )
    return Table(_candidates(results, "path"), columns, f"{note} {describe_data(results)}")


def collapse(options: ModelsView, attacks: Attacks) -> Table:
    """Which losses collapse.

    The hinge loss grows without bound on images that cannot be made robust, so w = 0 can be its
    minimum.
    """
    results = read_results(options, attacks)
    rows = []
    for result in results:
        if result.group != "section_4_6":
            continue
        row, report = accuracy_row(result), result.report
        bound = {key: report.get(key) for key in ("class_signal", "delta")}
        kept = {k: v for k, v in row.items() if k.startswith(("natural", "robust")) or k == "n"}
        rows.append(
            names(result) | kept | {"trivial": row["trivial"], "constant": row["constant"]} | bound
        )
    columns = [
        *NAMES,
        Column("Constant", lambda row: "yes" if row["constant"] else "no", numeric=False),
        percent("Natural", "natural", interval=False),
        percent("Robust", "robust", interval=False),
        number("Trivial", "trivial", ".1f"),
        number("Signal", "class_signal", ".3f"),
        number("Delta", "delta", ".3f"),
    ]
    note = (
        "Constant: the model gives every test image one label. Signal is half the distance "
        "between the classes' mean embeddings, and Delta is how far the full radius can move an "
        "embedding (Equation 4.4.8). Where Signal is at most Delta, w = 0 minimises Equation "
        "4.6.2 at that radius."
    )
    return Table(rows, columns, f"{note} {describe_data(results)}")


def _candidates(results: list[Result], key: str) -> list[dict]:
    return [
        names(result)
        | {k: 100 * v if k.startswith("validation") else v for k, v in candidate.items()}
        | {"chosen": candidate["C"] == result.report["C"]}
        for result in results
        for candidate in result.report.get(key, [])
    ]
