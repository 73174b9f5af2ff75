"""What commit ea33dac offered. The files beside this one never change."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import yaml
from study import TINY, only, plan_of, python

RELEASE = Path(__file__).with_name("ea33dac")
INTERFACE, EVERY_KEY = (
    yaml.safe_load((RELEASE / name).read_bytes()) for name in ("interface.yaml", "every_key.yaml")
)


def run(folder, *scripts):
    code = "\n".join((RELEASE / f"{script}.py.txt").read_text("utf-8") for script in scripts)
    (folder / "scripts.py").write_text(code, "utf-8")
    python(folder, "scripts.py")


def test_the_library_examples_run(tmp_path):
    run(tmp_path, "example", "theory")
    assert (tmp_path / "rbf.safetensors").exists()


def test_every_target_and_path_is_still_planned():
    plan = plan_of()
    written = {path.name for name in plan.targets for path in plan.files(name).values()}
    assert set(INTERFACE["figures"]) <= written
    assert {file.partition(".")[0] for file in INTERFACE["figures"]} <= set(plan.targets)
    jobs = plan.measurements.by_title.values()
    paths = {str(path) for job in jobs for path in job.outputs.values()}
    assert {f"results/quick/{path}" for path in INTERFACE["results"]} <= paths
    assert "figure_4_3_1_cifar10" in plan_of(preset="laptop").targets


@pytest.mark.parametrize("preset", ["quick", "laptop", "full"])
def test_a_config_with_every_key_gets_what_it_says(preset):
    plan = plan_of(**EVERY_KEY | {"preset": preset})
    assert plan.job("report")
    for name, model in plan.settings.models["mnist"].items():
        if entry := EVERY_KEY["models"].get(name):
            asked = EVERY_KEY["methods"][entry["method"]] | entry
            asked |= entry.get("per_dataset", {}).get("mnist", {})
            options = model.method.model_dump(mode="json")
            given = {
                key for key in options.keys() & asked.keys() if asked[key] not in (None, "all")
            }
            assert {key: options[key] for key in given} == {key: asked[key] for key in given}
            assert options.get("absolute_C") is None
            assert options.get("trainer", "svm") == "svm"


def test_own_data_models_and_seeds(study):
    for file in RELEASE.iterdir():
        shutil.copy(file, study.folder / file.name.removesuffix(".txt"))
    run(study.folder, "make_data", "my_net")
    study.config = TINY | {"models": only()}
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
    assert (study.folder / "results/quick/models/parity/laplace.seed1.safetensors").exists()
    assert study.planned("table_4_2", *files, "fashion.yaml")["download_data"] == 1
    # The other order of the seeds only copies from the store, and draws.
    (computed,) = study.computed("table_4_2", *files, "--config", "seeds=1,0")
    assert computed.startswith("Draw table_4_2 ")
    with (study.folder / "my_net.py").open("a") as file:
        file.write("EDITED = 1\n")
    assert study.planned("table_4_2", *files)["train"] == 2
