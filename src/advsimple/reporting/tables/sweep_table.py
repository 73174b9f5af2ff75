"""A sweep over a model's keys."""

from pathlib import Path

from advsimple.pipeline.config.views import SweepView
from advsimple.reporting.sweep_rows import describe_sweep, sweep_rows
from advsimple.reporting.tables.accuracy import suspicion
from advsimple.reporting.tables.table import Column, Table, number, percent, text


def sweep(options: SweepView, points: dict[str, Path]) -> Table:
    """Sweep: {name}.

    Natural, attacked and certified accuracy at each combination of the swept keys.
    """
    rows = sweep_rows(options, points)
    columns = [
        text("Data", "dataset_label"),
        *(number(key, key, "g") for key in options.swept),
        percent("Natural", "natural"),
        percent("Attacked", "robust"),
        percent("Certified", "certified"),
        Column(options.mark, lambda row: "yes" * row["marked"], numeric=False),
    ]
    notes = dict.fromkeys([describe_sweep(options, rows), *map(suspicion, rows)])
    return Table(rows, columns, f"Percent, with 95% intervals. {' '.join(filter(None, notes))}")
