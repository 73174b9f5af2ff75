import re
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from study import LABEL, plan_of

import advsimple
from advsimple import reference
from advsimple.data.prepare import prepare_dataset
from advsimple.studies import make_plan

FIGURES = ("1_0_1", "1_0_2", "2_3_1", "3_2_1", "3_2_2", "3_3_1", "4_3_1", "4_4_1", "4_5_1")


def test_all_builds_every_promised_file(built):
    names = [f"figure_{n}.{kind}" for n in FIGURES for kind in ("pdf", "png")]
    names += [f"table_{n}.{kind}" for n in ("4_1", "4_2", "5_1") for kind in ("csv", "md", "tex")]
    for name in [*names, "robust_kernels.csv", "claims.csv", "report.html"]:
        assert (built.folder / "figures/quick" / name).stat().st_size > 100
    assert "preset=laptop" in built.printed


def test_a_run_names_its_config_and_each_job(built):
    assert "Preset quick, name quick, seeds [0]." in built.printed.splitlines()[:2]
    assert re.search(r"^Job \d+: Train toy/rbf \(missing\)$", built.printed, re.MULTILINE)


def test_each_rule_declares_the_files_that_its_job_reads(built, monkeypatch):
    monkeypatch.chdir(built.folder)
    plan, summary = plan_of(**built.config), built.run("--detailed-summary", "all")
    rows = [line.split("\t") for line in summary.splitlines()]
    column = next(row for row in rows if row[0] == "output_file").index("input-file(s)")
    declared = {row[0]: set(row[column].split(",")) for row in rows if len(row) > column}
    for job in plan.job("report").lineage:
        read = {str(need.path) for needs in job.needs.values() for need in needs}
        assert all(read <= declared[str(path)] for path in job.outputs.values()), job.title


def test_a_benchmark_holds_the_memory_of_a_forked_job(built):
    files = (built.folder / "results/quick/benchmarks/attack/toy").rglob("*.tsv")
    assert min(pd.read_csv(file, sep="\t")["max_rss"][0] for file in files) > 100


def test_the_table_holds_what_the_stored_model_gives(built):
    row = pd.read_csv(built.folder / "figures/quick/table_4_2.csv").set_index("model").loc["rbf"]
    model = advsimple.load_model(built.folder / "results/quick/models/toy/rbf.safetensors")
    test = prepare_dataset("npz", path=built.folder / "my images é.npz").test
    result = advsimple.evaluate(model, test.images(), test.signs(), eps=0.5)
    assert row["n"] == len(test)
    assert row["natural"] == pytest.approx(100 * result.natural_accuracy)
    assert row["robust"] == pytest.approx(100 * result.robust_accuracy)


def test_table_4_2_says_nothing_untrue_of_other_data(built):
    table = (built.folder / "figures/quick/table_4_2.md").read_text("utf-8")
    assert "we use its values" not in table
    assert "in brackets" not in table


def test_a_users_label_stays_text(built):
    page = (built.folder / "figures/quick/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "&#39;=&lt;script" not in re.sub("(?s)<pre>.*?</pre>", "", page)
    assert "<script" not in page
    labels = pd.read_csv(built.folder / "figures/quick/table_4_2.csv")["dataset_label"]
    assert set(labels) == {"'" + LABEL}
    assert not list(built.folder.rglob("hacked"))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_the_tables_compile(built, tmp_path):
    tables = [path.read_text("utf-8") for path in (built.folder / "figures/quick").glob("*.tex")]
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "all.tex").write_text("\n".join([preamble, *tables, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]


def test_snakemakes_own_report_has_the_captions(built, tmp_path):
    built.run("--report", str(tmp_path / "report.zip"))
    with zipfile.ZipFile(tmp_path / "report.zip") as archive:
        assert (
            "misclassified images lie at the lower left"
            in archive.read("report/report.html").decode()
        )


def test_the_report_leads_with_findings_and_each_link_stays_in_the_page(built):
    page = (built.folder / "figures/quick/report.html").read_text(encoding="utf-8")
    parts = "table_4_2", "problems", "not-reproduced", "figure_transfer", "limits", "references"
    landmarks = "This is a small run", "What held?", "<nav", *(f'id="{part}"' for part in parts)
    assert "<math" in page
    assert sorted(map(page.index, landmarks)) == list(map(page.index, landmarks))
    assert "<code>results/quick/attacks</code>" in page
    assert not re.search('href="(?!#|data:|https:)', page)
    assert all(f'id="{anchor}"' in page for anchor in re.findall('href="#([^"]+)"', page))


def test_the_saved_measurements_alone_give_the_same_tables(built, tmp_path, monkeypatch):
    shutil.copytree(built.folder, tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    plan = make_plan(Path("config"), built.config)
    monkeypatch.setattr(reference, "make_plan", lambda *_: plan)
    monkeypatch.setattr(reference, "read_settings", lambda *_: plan.settings)
    (mine := Path("results/reference/notes.txt")).parent.mkdir()
    mine.touch()
    reference.save(Path("config"), "quick")
    assert mine.exists()
    for folder in ("results/store", "results/quick"):
        shutil.rmtree(folder)
    monkeypatch.setattr(reference, "ProcessPoolExecutor", ThreadPoolExecutor)
    reference.redraw(Path("config"), {}, cores=1, target="claims")
    redrawn = list(Path("figures/reference").iterdir())
    tables = {"claims", "table_4_2", "table_5_1", "robust_kernels", "transfer"}
    assert {path.stem for path in redrawn} == tables
    shipped, stored = (
        advsimple.load_model(folder / "models/toy/certified_centres.safetensors")
        for folder in (Path("results/reference"), built.folder / "results/quick")
    )
    assert shipped.centres.equal(stored.centres)
    assert all(
        path.read_bytes() == Path("figures/quick", path.name).read_bytes() for path in redrawn
    )
