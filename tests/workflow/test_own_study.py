"""A study of one's own models, from `advsimple init` to a paper."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from study import ROOT, TINY, examples_of, only, plan_of, python

from advsimple.cli import main
from advsimple.errors import InputError
from advsimple.pipeline.config.files import read_yaml
from advsimple.storage.frames import read_frame


def test_the_walk_through(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["advsimple", "init", str(folder := tmp_path / "study")])
    main()
    for name, text in examples_of("tutorial.md").items():
        (folder / name).write_text(text, encoding="utf-8")
    python(folder, "make_data.py")
    effort = "--config", "attack_steps=4", "restarts=1", "strongest_size=20", "warm_start=false"
    python(folder, "-m", "snakemake", "--cores", "2", "all", "--configfile", "paper.yaml", *effort)

    figures, results = folder / "figures/paper", folder / "results/paper"
    assert [path.stem for path in sorted(results.glob("data/*"))] == ["parity"]
    assert [path.stem for path in sorted(results.glob("models/*/*"))] == ["narrow", "wide"]
    rows = pd.read_csv(figures / "robust_kernels.csv").query("model == 'narrow'")
    assert rows["norm"].tolist() == ["l2", "linf"]
    assert rows["eps"].tolist() == pytest.approx([0.5, 8 / 255])
    # In 64 pixels, the L-infinity ball lies inside an L2 ball of half that radius.
    assert rows["all_certified"].iloc[0] < rows["all_certified"].iloc[1]
    (linf,) = results.glob("attacks/parity/narrow.*linf/1.parquet")
    assert read_frame(linf)[1]["settings"]["norm"] == "linf"

    table = (figures / "audit.md").read_text("utf-8")
    assert "| 8/255 (L-infinity) |" in table
    assert "Robust, 20 images" in table
    page = (figures / "report.html").read_text("utf-8")
    shown = re.findall(r'<figure id="(\w+)"', page)
    assert {path.stem for path in figures.iterdir()} == {"report", *shown}
    assert shown[0] == "audit"
    assert not re.search(
        "replication|checks|Table 4|Chapter", re.sub("(?s:<pre>.*?</pre>)|base64,.*", "", page)
    )

    if not shutil.which("pdflatex"):
        pytest.skip("compiling the paper needs pdflatex with booktabs")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


def buildable(**given):
    plan = plan_of(**given)
    assert all(map(plan.job, plan.applicable))
    return set(plan.applicable)


def test_the_starter_config_has_none_of_the_thesiss_models():
    given = read_yaml(ROOT / "src/advsimple/starter/study.yaml")
    assert set(plan_of(**given).settings.models["mnist"]) == {"wide", "narrow"}
    assert {"audit", "report"} <= buildable(**given)
    assert not {"claims", "table_4_2", "figure_2_3_1"} & buildable(**given)


@pytest.mark.parametrize("kept", ["rbf", "linear", "natural_nn", "certified_centres", "constant"])
def test_all_leaves_out_what_the_models_cannot_show(kept):
    targets = buildable(**TINY | {"models": only(kept), "sweeps": {}})
    assert {"figure_2_3_1", "claims", "report"} <= targets
    assert ("figure_4_5_1" in targets) == (kept == "rbf")
    assert ("table_5_1" in targets) == ("figure_1_0_1" in targets) == (kept == "natural_nn")
    assert ("robust_kernels" in targets) == (kept in ("certified_centres", "constant"))


def test_a_section_can_be_turned_off_or_asked_for():
    assert not {"figure_1_0_1", "table_5_1"} & buildable(photo=None, table_5_1=None)
    own = {"thesis": False, "models": {"natural_nn": {}}}
    assert "table_5_1" in buildable(**own, table_5_1={"epochs": 1}) - buildable(**own)


def test_a_name_that_the_user_gave_is_never_left_out_in_silence():
    plan = plan_of(table_5_1={"natural": "natural_n"})
    assert "table_5_1" in plan.applicable
    with pytest.raises(InputError, match="natural_nn"):
        plan.job("report")
