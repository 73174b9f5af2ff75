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
from PIL import Image

from advsimple.pipeline.config.views import ReportView, Section, View
from advsimple.pipeline.plan.commit import current_commit
from advsimple.reporting.claims.verdict import Verdict
from advsimple.reporting.outline import CHAPTERS, TOPICS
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

    The findings, then each chapter's figures and tables with its claims, then every check.
    """
    checks, rows = read_csv(claims), {name: read_csv(path) for name, path in tables.items()}
    outputs = []
    for name, section in options.sections.items():
        starts = tuple(start for topic in TOPICS if topic.target == name for start in topic.claims)
        outputs.append(
            {"name": name, "chapter": CHAPTERS.get(name), **dict(section)}
            | {"claims": [check for check in checks if check["claim"].startswith(starts)]}
            | _content(files[name], section)
        )
    counts = Counter(check["verdict"] for check in checks)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["yaml"] = _as_yaml
    environment.filters["link"] = lambda path: Path(os.path.relpath(path, claims.parent)).as_posix()
    page = environment.from_string(template.read_text("utf-8")).render(
        dict(options),
        commit=options.commit or current_commit(),
        summary=summarise(checks, rows, options.datasets),
        outputs=outputs,
        counts={verdict.value: counts[verdict] for verdict in Verdict},
        checks=checks,
    )
    return Page(page)


def _content(path: Path, section: Section) -> dict[str, Any]:
    if path.suffix == ".png":
        # A third of the PNGs' size, which keeps the page small enough to mail or commit.
        with Image.open(path) as image:
            image.convert("RGB").save(packed := io.BytesIO(), "WEBP", quality=90, method=2)
            note = image.info.get("Description", "")
        return {"image": base64.b64encode(packed.getvalue()).decode(), "table": None, "note": note}
    table = json.loads(path.read_text(encoding="utf-8"))
    files = [[file for file in section.files if _is_of(file, *row)] for row in table["models"]]
    return {"image": None, "table": table | {"files": files}, "note": table["note"]}


def _is_of(file: Path, dataset: str | None, model: str | None) -> bool:
    """Say whether a path such as results/NAME/attacks/mnist/rbf.seed1/1.parquet is this model's."""
    parts = [part.partition(".")[0] for part in file.parts[3:5]]
    return parts[1:] == [model] and dataset in (None, parts[0])


def _as_yaml(value: Any) -> str:
    return yaml.safe_dump(value, default_flow_style=None, allow_unicode=True).strip()
