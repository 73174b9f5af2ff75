"""report.html: one page that holds its own images."""

import base64
import io
import json
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup
from PIL import Image

from advsimple.pipeline.config.views import ReportView, View
from advsimple.pipeline.plan.commit import current_commit
from advsimple.reporting.claims.verdict import Verdict
from advsimple.reporting.outline import CHAPTERS, LEADING, PLACES, Chapter
from advsimple.reporting.summary import summarise
from advsimple.reporting.tables.table import read_csv
from advsimple.storage.atomic import write_text


class Page(str):
    def write(self, paths: Iterable[Path], view: View) -> None:
        for path in paths:
            write_text(path, self)


def report(
    options: ReportView,
    template: Path,
    claims: Path,
    tables: dict[str, Path],
    files: dict[str, Path],
) -> Page:
    """Report.

    An article: the findings, each chapter's figures and tables, the limits, and every check.
    """
    checks, rows = read_csv(claims), {name: read_csv(path) for name, path in tables.items()}
    outputs, chapters = {}, list[tuple[Chapter, list[dict[str, Any]]]]()
    for name, section in options.sections.items():
        starts = tuple(start for start, target in PLACES.items() if target == name)
        outputs[name] = (
            {"name": name, **dict(section)}
            | {"claims": [check for check in checks if check["claim"].startswith(starts)]}
            | _content(files[name])
        )
        if name in CHAPTERS:
            chapters.append((CHAPTERS[name], []))
        if name not in LEADING:
            chapters[-1][1].append(outputs[name])
    counts = Counter(check["verdict"] for check in checks)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"yaml": _as_yaml, "typeset": _typeset}
    environment.filters["link"] = lambda path: Path(os.path.relpath(path, claims.parent)).as_posix()
    page = environment.from_string(template.read_text("utf-8")).render(
        dict(options),
        commit=options.commit or current_commit(),
        summary=summarise(checks, rows, options.datasets),
        outputs=outputs,
        leading=[outputs[name] for name in LEADING if name in outputs],
        chapters=chapters,
        has_stand_ins=any(row["stand_in"] for row in rows["table_4_2"]),
        counts={verdict.value: counts[verdict] for verdict in Verdict},
        checks=checks,
    )
    return Page(page)


def _content(path: Path) -> dict[str, Any]:
    if path.suffix == ".png":
        # A third of the PNGs' size, which keeps the page small enough to mail or commit.
        with Image.open(path) as image:
            image.convert("RGB").save(packed := io.BytesIO(), "WEBP", quality=90, method=2)
            note = image.info.get("Description", "")
        return {"image": base64.b64encode(packed.getvalue()).decode(), "table": None, "note": note}
    table = json.loads(path.read_text(encoding="utf-8"))
    return {"image": None, "table": table, "note": table["note"]}


def _as_yaml(value: Any) -> str:
    return yaml.safe_dump(value, default_flow_style=None, allow_unicode=True).strip()


def _typeset(text: str) -> Markup:
    """Turn the LaTeX between dollar signs into MathML. It is for our own text, never a user's."""
    parts = enumerate(text.split("$"))
    return Markup().join(Markup(convert(part)) if place % 2 else part for place, part in parts)
