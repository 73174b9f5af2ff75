"""A sweep over a model's keys."""

from advsimple.pipeline.config.views import SweepView
from advsimple.reporting.sweep_rows import Points, shown, sweep_rows
from advsimple.reporting.tables.accuracy import suspicion
from advsimple.reporting.tables.table import Column, Table, number, percent, text


def sweep(options: SweepView, points: Points) -> Table:
    """Sweep: {name}.

    Natural, attacked and certified accuracy at each combination of the swept keys.
    """
    rows, description = sweep_rows(options, points)
    columns = [
        text("Data", "dataset_label"),
        *map(_swept_column, options.swept),
        percent("Natural", "natural"),
        percent("Attacked", "robust"),
        percent("Certified", "certified"),
        Column(options.mark, lambda row: "yes" * row["marked"], numeric=False),
    ]
    if "median_distance" in rows[0]:
        columns.insert(-1, number("Median distance", "median_distance", ".3f"))
        description += (
            f" Distances are to the nearest error found, for those of the first "
            f"{rows[0]['distance_n']:,} images that are classified right."
        )
    notes = dict.fromkeys([description, *map(suspicion, rows)])
    return Table(rows, columns, f"Percent, with 95% intervals. {' '.join(filter(None, notes))}")


def _swept_column(key: str) -> Column:
    return Column(key, lambda row: shown(row[key]))
