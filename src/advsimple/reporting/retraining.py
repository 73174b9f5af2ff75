"""The retraining runs behind Table 5.1 and its curves."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from advsimple.methods.training import RetrainingRow
from advsimple.pipeline.config.views import RetrainingView
from advsimple.reporting.tables.table import read_csv
from advsimple.storage.frames import read_frame

# What tells the thesis's rows apart.
KEYS = ("base", "last_layer_only", "reinitialised")


@dataclass(frozen=True)
class Retrained:
    options: RetrainingRow
    classes: int
    training_images: int
    # One frame for each seed.
    runs: list[pd.DataFrame]
    # The first seed's training loss, step by step.
    losses: list[float]
    # About the strongest attack, on any seed.
    doubts: list[str]
    # The best constant's accuracy on the curve's test images.
    trivial: float
    stand_in: bool
    # The thesis's row, whose cells are NaN where it left them empty.
    thesis: dict[str, Any]

    @property
    def statistics(self) -> str:
        return "moving" if self.options.moving_statistics else "frozen"


def read_retraining(
    view: RetrainingView, histories: dict[str, list[Path]], thesis: Path
) -> list[Retrained]:
    rows, printed = [], {tuple(row[key] for key in KEYS): row for row in read_csv(thesis)}
    for name, options in view.rows.items():
        runs, headers = zip(*map(read_frame, histories[name]), strict=True)
        classes, size, losses = (
            headers[0][key] for key in ("classes", "training_images", "losses")
        )
        doubts = dict.fromkeys(doubt for header in headers for doubt in header.get("doubts", ()))
        trivial = headers[0].get("trivial", 100 / classes)
        beside = options.base in view.stand_ins, printed[tuple(getattr(options, k) for k in KEYS)]
        rows.append(
            Retrained(options, classes, size, list(runs), losses, list(doubts), trivial, *beside)
        )
    return rows


def describe_retraining(rows: list[Retrained], dataset_label: str) -> str:
    row = rows[0]
    run, eps = row.runs[0], row.options.radius
    probes = ((run["split"] == "test") & (run["step"] == 0) & (run["attack"] == "pgd")).sum()
    threat = f"L2 radius {eps:g}"
    if row.options.norm == "linf":
        threat = f"L-infinity radius {255 * eps:.4g}/255"
    seeds = f" Means over {len(row.runs)} seeds." if len(row.runs) > 1 else ""
    return (
        f"{dataset_label}, {row.classes} classes, {threat}, {row.training_images:,} training "
        f"images; evaluated during training on {probes:,} test images.{seeds}"
    )
