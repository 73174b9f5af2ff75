"""Each model's per-image measurements, gathered from its seeds and shards."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from advsimple.storage.frames import read_frame


@dataclass(frozen=True)
class Result:
    dataset: str
    dataset_label: str
    model: str
    label: str
    # constant, network, natural (a kernel or linear model), section_4_6 or beyond (the thesis).
    group: str
    # One frame for each seed, in the order of the test set.
    runs: list[pd.DataFrame]
    eps: float
    # How the first seed's training went.
    report: dict[str, Any]


def read_results(settings: dict[str, Any], paths: Iterable[Path]) -> list[Result]:
    """Read `paths`, which run through the `rows`, their `seeds` and then their `shards`."""
    remaining, results = iter(paths), []
    for row in settings["rows"]:
        runs, headers = [], []
        for _ in range(settings["seeds"]):
            shards = [read_frame(path) for path in islice(remaining, settings["shards"])]
            frames = [frame for frame, _ in shards if len(frame)]
            runs.append(pd.concat(frames).sort_values("index", ignore_index=True))
            headers.append(shards[0][1])
        eps, report = headers[0]["settings"]["eps"], headers[0]["report"]
        results.append(Result(**row, runs=runs, eps=eps, report=report))
    return results


def by_dataset(results: Iterable[Result]) -> list[list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.dataset, []).append(result)
    return list(groups.values())


def describe_data(results: Iterable[Result], counted: str = "attacked") -> str:
    """Name each data set with its radius and its sample sizes."""
    parts = []
    for group in by_dataset(results):
        trained = [r.report["training_images"] for r in group if "training_images" in r.report]
        tested = [int(r.runs[0][counted].sum()) for r in group]
        training = f"{_span(trained)} training images, " if trained else ""
        parts.append(
            f"{group[0].dataset_label}: L2 radius {group[0].eps:g}, {training}"
            f"{_span(tested)} test images under the strongest attack."
        )
    return " ".join(parts)


def _span(counts: list[int]) -> str:
    low, high = min(counts), max(counts)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
