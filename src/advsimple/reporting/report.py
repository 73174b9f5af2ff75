"""report.html: one page that holds its own images."""

import base64
import json
from collections import Counter
from pathlib import Path
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined

from advsimple.reporting.claims.verdict import Verdict

# What a reader wants first.
_ORDER = (Verdict.REFUTED, Verdict.DIFFERS, Verdict.REPRODUCED, Verdict.NOT_COMPARABLE)


def render_report(
    template: str, claims: list[dict[str, Any]], files: list[Path], settings: dict[str, Any]
) -> str:
    """`files` has a .png for each figure and a .json for each table in `settings["outputs"]`."""
    contents = {path.stem: _content(path) for path in files}
    outputs = [output | contents[output["name"]] for output in settings["outputs"]]
    ranked = sorted(claims, key=lambda claim: _ORDER.index(claim["verdict"]))
    counts = Counter(claim["verdict"] for claim in claims)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["yaml"] = _as_yaml
    return environment.from_string(template).render(
        settings | {"outputs": outputs},
        counts={verdict.value: counts[verdict] for verdict in _ORDER},
        findings=[claim for claim in ranked if not claim["claim"].startswith("Table")],
        cells=[claim for claim in ranked if claim["claim"].startswith("Table")],
    )


def _content(path: Path) -> dict[str, Any]:
    if path.suffix == ".png":
        return {"image": base64.b64encode(path.read_bytes()).decode(), "table": None}
    return {"image": None, "table": json.loads(path.read_text(encoding="utf-8"))}


def _as_yaml(value: Any) -> str:
    return yaml.safe_dump(value, default_flow_style=None, allow_unicode=True).strip()
