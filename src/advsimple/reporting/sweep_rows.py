"""The rows of a sweep, from its jobs' per-image results."""

from pathlib import Path
from typing import Any

import pandas as pd

from advsimple.pipeline.config.views import SweepView
from advsimple.reporting.results import Result, threat_name
from advsimple.reporting.tables.accuracy import accuracy_row
from advsimple.storage.frames import read_frame

# For each group of points, each seed's file.
Points = dict[str, list[Path]]
# A median of fewer distances would mislead.
_FEWEST_DISTANCES = 10


def sweep_rows(view: SweepView, points: Points) -> tuple[list[dict[str, Any]], str]:
    """Return each point's swept values and accuracies, and a sentence on what was measured."""
    rows, samples = [], []
    for name, group in view.groups.items():
        frames, headers = zip(*map(read_frame, points[name]), strict=True)
        threat = {key: headers[0]["settings"][key] for key in ("eps", "norm")}
        for index, values in enumerate(group.values):
            runs = [f[f["point"] == index].dropna(axis="columns", how="all") for f in frames]
            facts = [header["points"][index] for header in headers]
            result = Result(
                **group.row.model_dump(exclude={"balanced"}),
                runs=runs,
                **threat,
                report=facts[0]["report"],
                warnings=list(dict.fromkeys(text for each in facts for text in each["warnings"])),
            )
            row = {key: value for key, value in accuracy_row(result).items() if key[:4] != "all_"}
            del row["median_distance"]
            # A swept key keeps its name, though a column such as `C` or `eps` may have it too.
            row |= _distances(runs) | {"radius": result.eps} | values
            rows.append(row | {"marked": values == group.marked})
            radius = threat_name(result.norm, result.eps)
            samples.append(f"{result.dataset_label}: {radius}, {row['n']:,} test images.")
    seeds = f"means over {len(frames)} seeds" if len(frames) > 1 else "for the first seed"
    return rows, f"{rows[0]['label']}, {seeds}. {' '.join(dict.fromkeys(samples))}"


def _distances(runs: list[pd.DataFrame]) -> dict[str, float]:
    """Return the median distance to an error, over the searched images that it gets right."""
    if (searched := int(runs[0]["searched"].sum())) < _FEWEST_DISTANCES:
        return {}
    medians = pd.Series(
        [run["distance"][run["searched"] & run["correct"]].median() for run in runs]
    )
    spread = {"median_distance_std": medians.std()} if len(runs) > 1 else {}
    return {"median_distance": medians.mean(), **spread, "distance_n": searched}


def shown(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:g}"
