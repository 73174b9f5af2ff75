"""report.html: one page that holds its own images and downloads."""

import base64
import io
import json
import math
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import yaml
from jinja2 import Environment, StrictUndefined
from latex2mathml.converter import convert
from markupsafe import Markup
from PIL import Image

from advsimple import __version__
from advsimple.pipeline.plan.keys import PACKAGE
from advsimple.pipeline.plan.study import Chapter, ReportView, View
from advsimple.reporting.verdicts import Claim, Files, Line, Measured, Verdict
from advsimple.storage.atomic import write_text

_RESULTS = Chapter(title="Results", introduction="")
# The files that the page offers, each with its name and its media type.
_DOWNLOADS = {
    "pdf": ("PDF", "application/pdf"),
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "application/x-tex"),
}


class Page(str):
    def write(self, paths: Iterable[Path], view: View) -> None:
        for path in paths:
            write_text(path, self)


def report(
    options: ReportView,
    template: Path,
    evidence: Files,
    files: dict[str, dict[str, Path]],
) -> Page:
    """Report.

    An article: the findings, each chapter's figures and tables, the limits, and every check.
    """
    tables = {name: files[name]["csv"] for name in options.sections if "csv" in files[name]}
    measured = Measured.read(options, tables, evidence)
    checks, labels = measured.claims(), {name: e.label for name, e in options.datasets.items()}
    lines = [line for name in options.summaries for line in resolve_name(name)(measured, checks)]
    lines += _topic_lines(checks, labels)
    outputs, chapters = {}, list[tuple[Chapter, list[dict[str, Any]]]]()
    for name, section in options.sections.items():
        outputs[name] = {"name": name, **dict(section), **_content(files[name])}
        if section.chapter or not chapters:
            chapters.append((section.chapter or _RESULTS, []))
        if not section.is_leading:
            chapters[-1][1].append(outputs[name])
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"yaml": _as_yaml, "typeset": _typeset}
    page = environment.from_string(template.read_text("utf-8")).render(
        dict(options),
        commit=options.commit or current_commit(),
        labels=labels,
        lines=sorted(lines, key=lambda line: line.rank),
        outputs=outputs,
        # Sorting by name puts the lead figure before the lead table.
        leading=[outputs[name] for name in sorted(outputs) if outputs[name]["is_leading"]],
        chapters=chapters,
        checks=checks,
        downloads={name: _downloads(own) for name, own in files.items()},
        settings={k: v for each in options.sections.values() for k, v in each.settings.items()},
    )
    return Page(page)


def _content(files: dict[str, Path]) -> dict[str, Any]:
    if "json" in files:
        table = json.loads(files["json"].read_bytes())
        return {"image": None, "table": table, "note": table["note"]}
    # A third of the PNGs' size, which keeps the page small enough to mail.
    with Image.open(files["png"]) as image:
        image.convert("RGB").save(packed := io.BytesIO(), "WEBP", quality=90, method=2)
        note = image.info.get("Description", "")
    return {"image": _address(packed.getvalue(), "image/webp"), "table": None, "note": note}


def _downloads(files: dict[str, Path]) -> list[tuple[str, str, str]]:
    """Return the label, the file name and the address of each file that the page offers."""
    return [
        (label, files[kind].name, _address(files[kind].read_bytes(), media_type))
        for kind, (label, media_type) in _DOWNLOADS.items()
        if kind in files
    ]


def _address(content: bytes, media_type: str) -> str:
    """Put a file into its own address, so that it is there when the page is sent alone."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _as_yaml(value: Any, one_line: bool = False) -> str:
    style: dict[str, Any] = {"default_flow_style": True, "width": math.inf} if one_line else {}
    return yaml.safe_dump(value, allow_unicode=True, sort_keys=False, **style).strip()


def _typeset(text: str) -> Markup:
    """Turn the LaTeX between dollar signs into MathML. It is for our own text, never a user's."""
    parts = enumerate(text.split("$"))
    return Markup().join(Markup(convert(part)) if place % 2 else part for place, part in parts)


def _topic_lines(claims: list[Claim], labels: dict[str, str]) -> Iterator[Line]:
    """A topic is as strong as its weakest claim on each data set."""
    for topic in dict.fromkeys(claim.topic for claim in claims if claim.topic.holds):
        places: dict[str, set[str]] = {}
        for claim in (claim for claim in claims if claim.topic is topic):
            places.setdefault(labels.get(claim.dataset, ""), set()).add(claim.verdict)
        outcomes = {place: _weakest(verdicts) for place, verdicts in places.items()}
        for outcome in dict.fromkeys(outcomes.values()):
            where = [place for place in outcomes if outcomes[place] == outcome]
            text, end = {
                Verdict.REPRODUCED: (topic.holds, "."),
                Verdict.SUPPORTED: (
                    topic.holds,
                    ". We tested this with stand-ins for the thesis's networks.",
                ),
                Verdict.DIFFERS: (topic.fails, "."),
                Verdict.INCONCLUSIVE: (topic.question, "? This run cannot tell."),
            }[outcome]
            if len(where) < len(outcomes):
                text = f"On {' and '.join(where)}, {text[0].lower()}{text[1:]}"
            yield Line(topic.problem, topic.rank, text + end, topic.target)


def _weakest(verdicts: set[str]) -> Verdict:
    if verdicts & {Verdict.DIFFERS, Verdict.REFUTED}:
        return Verdict.DIFFERS
    if verdicts - {Verdict.REPRODUCED, Verdict.SUPPORTED}:
        return Verdict.INCONCLUSIVE
    return Verdict.SUPPORTED if Verdict.SUPPORTED in verdicts else Verdict.REPRODUCED


def current_commit() -> str:
    """Return the checkout's commit, or outside a checkout the package's version."""
    if not ((PACKAGE.parents[1] / ".git").exists() and shutil.which("git")):
        return f"version {__version__}"

    def git(*arguments: str) -> str:
        command = ["git", "-C", str(PACKAGE.parents[1]), *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    edited = git("status", "--porcelain", "--", "src", "config", "workflow")
    return f"commit {git('rev-parse', '--short', 'HEAD') or 'unknown'}" + ", edited" * bool(edited)
