"""What commit 14694d8 offered. The files beside this one never change."""

import inspect
import os
import re
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml
from study import ROOT, plan_of

from advsimple.pipeline.config.files import read_yaml
from advsimple.storage.frames import read_frame

RELEASE = Path(__file__).with_name("14694d8")
INTERFACE = yaml.safe_load((RELEASE / "interface.yaml").read_bytes())
EXAMPLES = {
    page: re.findall(r"```(\w+).*?\n(.*?)```", text, re.DOTALL)
    for page, text in re.findall(
        r"^## (\S+)\n(.*?)(?=^## |\Z)", (RELEASE / "examples.txt").read_text("utf-8"), re.S | re.M
    )
}


def test_the_classes_are_where_they_were():
    assert all(inspect.isclass(resolve_name(name)) for name in INTERFACE["classes"])


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_still_work(page, tmp_path, monkeypatch):
    """Other tests run today's docs, so this runs only the examples that those no longer show."""
    today = (ROOT / "docs" / page).read_text("utf-8")
    gone = [(language, code) for language, code in EXAMPLES[page] if code not in today]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    if any(language == "python" for language, _ in gone):
        for code in (code for language, code in EXAMPLES[page] if language == "python"):
            exec(code, names)
    for code in (code for language, code in gone if language == "yaml"):
        assert plan_of(**read_yaml(code)).job("table_4_2")


def test_every_key_target_and_path_is_still_there():
    documented = set(re.findall(r"^\| `(\w+)`", (ROOT / "docs/keys.md").read_text("utf-8"), re.M))
    assert {key for keys in INTERFACE["keys"].values() for key in keys} <= documented
    plan = plan_of(preset="laptop", seeds=[0, 1])
    assert all(plan.job(target) for target in INTERFACE["targets"])
    jobs = plan.measurements.by_title.values()
    paths = {path.relative_to(plan.home) for job in jobs for path in job.outputs.values()}
    assert set(map(Path, INTERFACE["results"])) <= paths


def test_its_store_survives_a_run_and_still_opens(study):
    frame, header = read_frame(RELEASE / "definitions.parquet")
    stored = study.folder / "results/store" / header["key"] / "definitions.parquet"
    link = study.folder / "results/quick/kernels/definitions.parquet"
    for path in (stored, link):
        path.parent.mkdir(parents=True)
    shutil.copy(RELEASE / "definitions.parquet", stored)
    link.symlink_to(os.path.relpath(stored, link.parent))

    study.run("table_4_1")
    assert read_frame(link)[1]["key"] != header["key"]
    assert read_frame(stored)[0].equals(frame)
