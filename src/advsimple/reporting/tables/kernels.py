"""Table 4.1."""

from typing import Any

import pandas as pd

from advsimple.reporting.tables.table import MISSING, Column, Formula, Table, text


def table_4_1(kernels: pd.DataFrame) -> Table:
    def formula(title: str, key: str, template: str) -> Column:
        return Column(
            title,
            lambda row: Formula(row[key], template.format(row[f"{key}_latex"])) or MISSING,
            numeric=False,
        )

    rows: list[Any] = kernels.to_dict("records")
    columns = [
        text("Kernel", "kernel"),
        formula("Parameter", "parameter", "{}"),
        formula("k(x, x')", "expression", "${}$"),
    ]
    return Table(rows, columns, "The kernels of advsimple.kernels. Norms are Euclidean; no data.")
