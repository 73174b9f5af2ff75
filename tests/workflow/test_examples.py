"""The examples of the docs, run as they are printed."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pandas as pd
import pytest
from study import ROOT, TINY, examples_of, only


def python(folder, *arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def test_own_data_models_and_seeds(study):
    for name, text in examples_of("extending.md").items():
        (study.folder / name).write_text(text, encoding="utf-8")
    python(study.folder, "make_data.py")
    python(study.folder, "my_net.py")
    # The default models are cut down to keep the test short.
    study.config = TINY | {
        "models": only("rbf") | {"rbf": {"tables": []}, "natural_nn": {"tables": []}}
    }
    files = ["--configfile", "test.yaml", "data.yaml", "models.yaml", "seeds.yaml"]
    study.run("table_4_2", *files)

    table = pd.read_csv(study.folder / "figures/quick/table_4_2.csv").set_index(
        ["dataset", "model"]
    )
    assert list(table.index) == [("parity", "laplace"), ("parity", "mine"), ("thirds", "laplace")]
    assert (table["natural"] > 85).all()
    assert table["natural_std"].notna().all()
    assert table["eps"].tolist() == [0.5, 0.5, 0.3]
    assert "±" in (study.folder / "figures/quick/table_4_2.md").read_text(encoding="utf-8")

    planned = study.planned("all", *files, "fashion.yaml")
    assert planned["download_data"] == planned["figure_4_3_1_fashion"] == 1
    with (study.folder / "my_net.py").open("a") as file:
        file.write("EDITED = 1\n")
    assert study.planned("table_4_2", *files)["train"] == 2


def test_a_wheel_holds_the_library_and_the_workflow(tmp_path):
    pytest.importorskip("hatchling")
    python(ROOT, "-m", "hatchling", "build", "-t", "wheel", "-d", str(tmp_path))
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}

    example = examples_of("library.md")["example.py"] + "print(advsimple.__file__)"
    printed = python(tmp_path, "-c", example, **installed)
    certified, attacked = map(float, re.findall(r"([\d.]+)%", printed))
    assert 30 < certified <= attacked
    assert str(tmp_path / "site") in printed

    python(tmp_path, "-c", "from advsimple.cli import main; main()", "init", "study", **installed)
    shutil.rmtree(tmp_path / "site")
    python(tmp_path / "study", "-m", "snakemake", "--cores", "1", "table_4_1")
    assert "Laplace" in (tmp_path / "study/figures/quick/table_4_1.md").read_text()
