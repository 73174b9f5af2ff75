"""A table, and its CSV, Markdown, LaTeX and JSON forms. Users' text stays text in each."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from advsimple.pipeline.plan.study import View
from advsimple.reporting.latex import latex_text
from advsimple.storage.atomic import write_text

Row = Mapping[str, Any]
MISSING = "-"
_CSV_FLOAT = "%.8g"
# A spreadsheet would run a cell that starts so, and the CSV guards it with an apostrophe. A text
# that already looks guarded gets another, so that reading can always take one off.
_FORMULA = r"'*\s*[=+@-]"


class Formula(str):
    """Plain text that also has a LaTeX form of our own writing."""

    latex: str

    def __new__(cls, text: str, latex: str) -> "Formula":
        formula = super().__new__(cls, text)
        formula.latex = latex
        return formula


@dataclass(frozen=True)
class Column:
    title: str
    cell: Callable[[Row], str]
    # The columns of the CSV that it shows. The CSV starts with these.
    keys: Sequence[str]
    # The columns before the first numeric one are the row's name.
    numeric: bool = True


@dataclass(frozen=True)
class Table:
    rows: list[dict[str, Any]]
    columns: list[Column]
    note: str
    # The rows to render, where they are not the CSV's. Each may list the `places` of the CSV's
    # rows that it shows, so that the report can link to them.
    shown: list[dict[str, Any]] | None = None

    @property
    def rendered(self) -> list[dict[str, Any]]:
        return self.rows if self.shown is None else self.shown

    def cells(self) -> list[list[str]]:
        rows = ({key: as_in_csv(value) for key, value in row.items()} for row in self.rendered)
        return [[column.cell(row) for column in self.columns] for row in rows]

    def write(self, paths: Iterable[Path], view: View) -> None:
        forms = {".md": _markdown, ".tex": _latex, ".json": _json}
        for path in paths:
            if path.suffix == ".csv":
                rows = [row | {"preset": view.preset} for row in self.rows or [{}]]
                write_csv(path, rows, [key for column in self.columns for key in column.keys])
            else:
                write_text(path, forms[path.suffix](self, view.full_note(self.note)))


def as_in_csv(value: Any) -> Any:
    """Round as the CSV does. The report quotes the CSV, and 74.05 must round one way everywhere."""
    return float(_CSV_FLOAT % value) if pd.api.types.is_float(value) else value


def text(title: str, key: str) -> Column:
    return Column(title, lambda row: str(row[key]), [key], numeric=False)


def number(title: str, key: str, form: str = ".2f", numeric: bool = True) -> Column:
    def cell(row: Row) -> str:
        return MISSING if pd.isna(row.get(key)) else format(row[key], form)

    return Column(title, cell, [key], numeric)


def answer(title: str, key: str, yes: str = "yes", no: str = "no") -> Column:
    words = {True: yes, False: no, None: MISSING}
    return Column(title, lambda row: words[row.get(key)], [key], numeric=False)


def distance(title: str, key: str) -> Column:
    return Column(title, lambda row: significant(row.get(key)), [key])


def significant(value: float | None) -> str:
    """Give three significant digits, since distances range from thousandths to tens."""
    if value is None or pd.isna(value):
        return MISSING
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".removesuffix(".")


def percent(title: str, key: str, interval: bool = True) -> Column:
    """Show an accuracy, its spread over seeds if there are several, and its interval."""

    def cell(row: Row) -> str:
        if pd.isna(row.get(key)):
            return MISSING
        spread = f" ± {row[f'{key}_std']:.1f}" if f"{key}_std" in row else ""
        ends = f" [{row[f'{key}_low']:.1f}, {row[f'{key}_high']:.1f}]" if interval else ""
        return f"{row[key]:.1f}{spread}{ends}"

    return Column(title, cell, [key, f"{key}_std", *[f"{key}_low", f"{key}_high"] * interval])


def write_csv(path: Path, rows: list[dict[str, Any]], first: Sequence[str] = ()) -> None:
    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(_FORMULA, value) else value

    frame = pd.DataFrame([{key: inert(value) for key, value in row.items()} for row in rows])
    frame = frame.filter(list(dict.fromkeys([*first, *frame.columns])))
    write_text(path, frame.to_csv(index=False, float_format=_CSV_FLOAT, lineterminator="\n"))


def read_csv(path: Path) -> list[dict[str, Any]]:
    """Return the rows, with names such as `007` or `NA` left as text."""
    models = "model", "label", "source", "source_label", "target", "target_label"
    names = dict.fromkeys(("dataset", "dataset_label", *models), str)
    frame = pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])
    frame = frame.replace(rf"^'(?={_FORMULA})", "", regex=True)
    return [{str(key): value for key, value in row.items()} for row in frame.to_dict("records")]


def _markdown(table: Table, note: str) -> str:
    def escape(cell: str) -> str:
        # A bracket is only markup when a link's address follows it.
        return re.sub(r"[\\`*_<>|&~$]|\](?=[(\[:])", r"\\\g<0>", " ".join(cell.split()))

    rule = ["---:" if column.numeric else "---" for column in table.columns]
    head, *body = ([escape(cell) for cell in row] for row in [_titles(table), *table.cells()])
    return (
        "".join(f"| {' | '.join(row)} |\n" for row in [head, rule, *body]) + f"\n{escape(note)}\n"
    )


def _latex(table: Table, note: str) -> str:
    def escape(cell: str) -> str:
        if isinstance(cell, Formula):
            return cell.latex
        return latex_text(cell)

    head, *body = (
        " & ".join(map(escape, row)) + r" \\" for row in [_titles(table), *table.cells()]
    )
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    size = r"\small" if len(table.columns) < 6 else r"\scriptsize\setlength{\tabcolsep}{3pt}"
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begingroup{size}\noindent",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        rf"\par\smallskip\noindent {escape(note)}\par\endgroup",
    ]
    return "\n".join(lines) + "\n"


def _json(table: Table, note: str) -> str:
    numeric = [column.numeric for column in table.columns]
    layout: dict[str, Any] = {
        "titles": _titles(table),
        "numeric": numeric,
        "name_columns": numeric.index(True) if True in numeric[1:] else 1,
        "cells": table.cells(),
        "places": [row.get("places", [place]) for place, row in enumerate(table.rendered)],
        "note": note,
    }
    formulas = {c: c.latex for row in layout["cells"] for c in row if isinstance(c, Formula)}
    return json.dumps(layout | {"formulas": formulas})


def _titles(table: Table) -> list[str]:
    return [column.title for column in table.columns]
