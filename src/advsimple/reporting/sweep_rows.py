"""The rows of a sweep, from its jobs' per-image results."""

from pathlib import Path
from typing import Any

from advsimple.pipeline.config.views import SweepView
from advsimple.reporting.results import Result, threat_name
from advsimple.reporting.tables.accuracy import accuracy_row
from advsimple.storage.frames import read_frame


def sweep_rows(view: SweepView, points: dict[str, Path]) -> list[dict[str, Any]]:
    """Return each point's swept values and accuracies, and whether it is the marked setting."""
    rows = []
    for name, group in view.groups.items():
        frame, header = read_frame(points[name])
        for index, (values, facts) in enumerate(zip(group.values, header["points"], strict=True)):
            run = frame[frame["point"] == index].dropna(axis="columns", how="all")
            threat = {key: header["settings"][key] for key in ("eps", "norm")}
            result = Result(
                **group.row.model_dump(exclude={"balanced"}), runs=[run], **threat, **facts
            )
            row = {key: value for key, value in accuracy_row(result).items() if key[:4] != "all_"}
            # A swept key keeps its name, though a column such as `C` or `eps` may have it too.
            rows.append(row | {"radius": result.eps} | values | {"marked": values == group.marked})
    return rows


def describe_sweep(view: SweepView, rows: list[dict[str, Any]]) -> str:
    samples = dict.fromkeys(
        f"{row['dataset_label']}: {threat_name(row['norm'], row['radius'])}, "
        f"{row['n']:,} test images."
        for row in rows
    )
    return f"{rows[0]['label']}, for the first seed. {' '.join(samples)}"
