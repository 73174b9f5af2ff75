"""The retraining runs behind Table 5.1 and its curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from advsimple.storage.frames import read_frame


@dataclass(frozen=True)
class Retrained:
    settings: dict[str, Any]
    classes: int
    training_images: int
    # One frame for each seed.
    runs: list[pd.DataFrame]


def read_retraining(paths: Sequence[Path], seeds: int) -> list[Retrained]:
    """Read `paths`, which run through the rows and then their seeds."""
    rows = []
    for first in range(0, len(paths), seeds):
        runs, (header, *_) = zip(*map(read_frame, paths[first : first + seeds]), strict=True)
        facts = {key: header[key] for key in ("settings", "classes", "training_images")}
        rows.append(Retrained(**facts, runs=list(runs)))
    return rows


def describe_retraining(rows: list[Retrained], dataset_label: str) -> str:
    row = rows[0]
    run, eps = row.runs[0], row.settings["eps"]
    probes = ((run["split"] == "test") & (run["step"] == 0) & (run["attack"] == "pgd")).sum()
    threat = f"L2 radius {eps:g}"
    if row.settings["norm"] == "linf":
        threat = f"L-infinity radius {255 * eps:.4g}/255"
    seeds = f" Means over {len(row.runs)} seeds." if len(row.runs) > 1 else ""
    return (
        f"{dataset_label}, {row.classes} classes, {threat}, {row.training_images:,} training "
        f"images; evaluated on {probes:,} test images.{seeds}"
    )
