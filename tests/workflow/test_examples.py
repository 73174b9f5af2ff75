"""The examples of the docs, run as they are printed."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
import torch
import torchvision
from sklearn.gaussian_process.kernels import RationalQuadratic
from study import ROOT, TINY, examples_of, only, python

from advsimple import InputError, load_model
from advsimple.cli import lay_out


def new_python(folder, *arguments, **options):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True, **options
    ).stdout


def write(folder, examples):
    for name, text in examples.items():
        (folder / name).write_text(text, encoding="utf-8")


def table(study, name):
    return pd.read_csv(study.folder / "figures" / f"{name}.csv")


def test_the_oldest_examples_are_still_the_documented_ones():
    """tests/releases runs these."""
    examples = examples_of("tutorial.md")
    for name in (
        "make_data.py",
        "data.yaml",
        "fashion.yaml",
        "my_net.py",
        "models.yaml",
        "seeds.yaml",
    ):
        (released,) = (ROOT / "tests/releases/ea33dac").glob(f"{name}*")
        # The docs now show each public name in its short form.
        text = released.read_text(encoding="utf-8").replace("advsimple.data.prepare", "advsimple")
        assert examples[name] == text


def test_tasks_threats_a_sweep_and_an_attack(study):
    write(study.folder, examples_of("tutorial.md"))
    python(study.folder, "make_data.py")
    models = only("rbf", "certified_centres") | {"rbf": {"tables": ["robust_kernels", "table_4_2"]}}
    study.config = TINY | {
        "models": models,
        "methods": {"prototypes": {"centres": 30, "epochs": 2}},
    }
    files = ["--configfile", "test.yaml", "tasks.yaml", "sweep.yaml", "attack.yaml"]
    study.run("robust_kernels", "sweep_rbf", "figure_sweep_rbf", "attacks", *files)

    rows = table(study, "tasks/robust_kernels")
    assert rows[["dataset", "norm", "eps"]].drop_duplicates().to_numpy().tolist() == [
        ["mnist", "l2", 2],
        ["pictures", "linf", 0.05],
        ["pictures", "linf", 0.1],
    ]
    assert len(rows) == 6
    assert (rows["natural"] > 80).all()
    assert (rows["certified"] <= rows["robust"]).all()
    pictures = rows[rows["dataset"] == "pictures"].pivot(
        index="model", columns="eps", values="robust"
    )
    assert (pictures[0.1] < pictures[0.05]).all()
    assert rows.query("dataset == 'pictures'")["trivial"].max() < 45
    assert rows.query("model == 'certified_centres'")["certified"].min() > 0
    assert rows["all_n"].iloc[0] == 210

    sweep = (
        table(study, "tasks/sweep_rbf")
        .query("dataset == 'mnist'")
        .set_index(["bandwidth", "absolute_C"])
    )
    assert sweep["marked"].to_dict() == {
        (1, 10): False,
        (1, 1000): True,
        (1 / 8, 10): False,
        (1 / 8, 1000): False,
    }
    assert sweep["robust"][1 / 8, 1000] > sweep["robust"][1, 1000] + 10

    attacks = table(study, "tasks/attacks").query("dataset == 'mnist'").set_index("attack")
    assert 0 < attacks["broken"]["fgm"] <= attacks["broken"]["apgd"]
    # One gradient, and a few passes that verify its example.
    assert 1 < attacks["passes"]["fgm"] < 8


def test_a_kernel_of_ones_own_and_a_sweep_over_words_and_seeds(study):
    write(study.folder, examples_of("tutorial.md"))
    target = "results/quick/models/toy/rational.safetensors"
    study.run(
        target, "sweep_kernels", "figure_sweep_kernels", "--configfile", "test.yaml", "kernel.yaml"
    )

    with chdir(study.folder):
        with pytest.raises(InputError, match="run_factory"):
            load_model(target)
        model, x = load_model(target, run_factory=True), torch.rand(5, 64)
        # A quarter of the diameter of a box of 64 pixels is 2.
        values = RationalQuadratic(2 / np.sqrt(2), alpha=2)(x, model.centres)
        expected = torch.from_numpy(values) @ model.coefficients + model.bias
        assert torch.allclose(model(x).double(), expected, atol=1e-3)

    sweep = table(study, "quick/sweep_kernels")
    assert sweep[["kernel", "seeds", "marked"]].to_numpy().tolist() == [
        ["rbf", 2, True],
        ["laplace", 2, False],
    ]
    files = (study.folder / "results/quick/sweeps/kernels/toy").glob("1*.parquet")
    medians = [pd.read_parquet(file).query("correct")["distance"].median() for file in files]
    assert len(medians) == 2
    assert sweep["median_distance"][0] == pytest.approx(np.mean(medians))


def test_an_importable_network(study):
    write(study.folder, examples_of("tutorial.md"))
    pixels = np.random.default_rng(0).integers(0, 256, (40, 8, 8, 3), dtype=np.uint8)
    np.savez(study.folder / "my images é.npz", x=pixels, y=np.arange(40) % 2)
    network = torchvision.models.resnet18(num_classes=2).eval()
    torch.save(network.state_dict(), study.folder / "resnet.pt")
    target = "results/quick/models/toy/imported.safetensors"
    study.run(target, "--configfile", "test.yaml", "imported.yaml")

    x = torch.rand(3, 3, 8, 8)
    logits = network(
        torchvision.transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])(x)
    )
    stored = load_model(study.folder / target, run_factory=True)
    assert torch.allclose(stored(x), logits[:, 1] - logits[:, 0], atol=1e-4)


def test_the_recipes(study):
    for title, text in examples_of("architecture.md").items():
        name, _, place = title.partition(", ")
        file = study.folder / ("" if name.endswith(".yaml") else "src/advsimple") / name
        file.parent.mkdir(exist_ok=True)
        if place:
            anchor = place.removeprefix("after ")
            before, found, after = file.read_text("utf-8").partition(f"{anchor}\n")
            assert found, title
            text = before + found + text + after
        file.write_text(text, encoding="utf-8")
    study.config = TINY | {"models": only(), "attack_steps": 2}
    study.run(
        "figure_gradients",
        "table_4_2",
        "attacks",
        "--configfile",
        "test.yaml",
        "recipes.yaml",
        "--config",
        "attack_comparison={models: [cauchy]}",
    )

    rows = table(study, "quick/table_4_2").set_index("model")
    assert 60 < rows["natural"]["means"] < 90 < rows["natural"]["cauchy"]
    norms = pd.read_parquet(study.folder / "results/quick/gradients/digits/means.parquet")["norm"]
    assert len(norms) == 20
    assert 0 < norms.min() == pytest.approx(norms.max())
    assert "jitter" in set(table(study, "quick/attacks")["attack"])
    assert (study.folder / "figures/quick/figure_gradients.png").exists()
    judged = """
from pathlib import Path
from types import SimpleNamespace
from pkgutil import resolve_name
from advsimple.studies.gradients.study import STUDY
files = {"gradients": {"digits/means": Path("../results/quick/gradients/digits/means.parquet")}}
(judge,) = map(resolve_name, STUDY.judges)
print(*(claim.verdict for claim in judge(SimpleNamespace(files=files))))
"""
    assert new_python(study.folder / "src", "-c", judged).strip() == "reproduced"


def test_another_workflow_uses_ours_as_a_module(tmp_path):
    lay_out(tmp_path / "study")
    write(tmp_path, examples_of("running.md"))
    python(tmp_path, "-m", "snakemake", "-s", "outer.smk", "--cores", "1", "kernels.md")
    assert "Laplace" in (tmp_path / "kernels.md").read_text()
    forced = "kernels.md", "--dry-run", "--forcerun", "advsimple_measure_kernels"
    assert "bounds (forced)" in python(tmp_path, "-m", "snakemake", "-s", "outer.smk", *forced)


def test_a_wheel_holds_the_library_and_the_workflow(tmp_path):
    pytest.importorskip("hatchling")
    new_python(ROOT, "-m", "hatchling", "build", "-t", "wheel", "-d", str(tmp_path))
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}

    example = examples_of("library.md")["example.py"] + "print(advsimple.__file__)"
    printed = new_python(tmp_path, "-c", example, **installed)
    certified, attacked = map(float, re.findall(r"([\d.]+)%", printed))
    assert 30 < certified <= attacked
    assert str(tmp_path / "site") in printed

    new_python(
        tmp_path, "-c", "from advsimple.cli import main; main()", "init", "study", **installed
    )
    shutil.rmtree(tmp_path / "site")
    new_python(
        tmp_path / "study",
        "-m",
        "snakemake",
        "--cores",
        "1",
        "table_4_1",
        "--configfile",
        "study.yaml",
    )
    assert "Laplace" in (tmp_path / "study/figures/mine/table_4_1.md").read_text()
