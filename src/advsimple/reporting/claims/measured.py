"""What the claims are judged on."""

import math
from dataclasses import dataclass
from typing import Any

import pandas as pd

from advsimple.pipeline.config.views import ClaimsView
from advsimple.reporting.proportionality import Margins

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Measured:
    view: ClaimsView
    # Its columns are quantity, case and value.
    theory: pd.DataFrame
    # The rows of table_4_2, robust_kernels, table_5_1 and, if there is one, transfer.
    tables: dict[str, Rows]
    margins: list[Margins]

    def rows(self, table: str, dataset: str) -> Rows:
        """Return a data set's rows at its first radius."""
        radius = self.view.datasets[dataset].eps
        rows = (row for row in self.tables[table] if row.get("dataset") == dataset)
        return [row for row in rows if math.isclose(row["eps"], radius, rel_tol=1e-6)]
