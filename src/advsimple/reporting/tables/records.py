"""Our certified accuracy on ten-class MNIST, beside the published figures."""

import math
from pathlib import Path
from typing import Any

from advsimple.pipeline.config.views import ModelsView
from advsimple.reporting.results import Attacks, read_results
from advsimple.reporting.tables.accuracy import accuracy_row
from advsimple.reporting.tables.table import MISSING, Column, Row, Table, number, read_csv, text

_NOTE = (
    "Accuracies in percent at an L2 radius; ours have 95% intervals. A deterministic guarantee "
    "always holds. A probabilistic one is for a model that is smoothed by noise, and can fail with "
    "a small probability. Ours hold for pixels in [0, 1], while smoothing's also hold outside. The "
    "published figures are the best that we found, and there may be better."
)


def records(options: ModelsView, attacks: Attacks, published: Path) -> Table:
    """Certified accuracy on ten-class MNIST.

    The thesis's binary task compares with nothing, so this is the standard one.
    """
    rows: list[dict[str, Any]] = [
        {key: row[key] for key in ("dataset", "model", "label", "eps", "training_images")}
        | {
            key: row[f"all_{key}"]
            for key in ("n", "natural", "certified", "certified_low", "certified_high")
        }
        | {"guarantee": "deterministic", "source": "This run"}
        for row in map(accuracy_row, read_results(options, attacks, every_radius=True))
        if "all_certified" in row
    ]
    rows += [
        row
        for row in read_csv(published)
        if any(math.isclose(row["eps"], ours["eps"]) for ours in rows)
    ]
    rows.sort(key=lambda row: (row["eps"], -row["certified"]))
    columns = [
        number("Radius", "eps", ".4g"),
        text("Model", "label"),
        text("Guarantee", "guarantee"),
        Column("Certified", _certified),
        number("Natural", "natural", ".1f"),
        Column("Test images", lambda row: f"{row['n']:,.0f}" if row["n"] > 0 else MISSING),
        text("Source", "source"),
    ]
    return Table(rows, columns, _NOTE)


def _certified(row: Row) -> str:
    ends = f" [{row['certified_low']:.1f}, {row['certified_high']:.1f}]" if "model" in row else ""
    return f"{row['certified']:.1f}{ends}"
