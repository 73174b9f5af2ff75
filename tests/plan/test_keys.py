"""What a job's key depends on."""

import subprocess
import sys

import pytest
from study import ROOT, only, plan_of

from advsimple.errors import InputError
from advsimple.pipeline.plan import keys, run


def keys_of(**given):
    return {title: each.key for title, each in plan_of(**given).chain.jobs.items()}


def changed_rules(**given):
    before, after = keys_of(), keys_of(**given)
    return {title.partition("/")[0] for title in before if before[title] != after.get(title)}


def test_a_setting_changes_the_keys_of_exactly_its_users():
    assert changed_rules(restarts=5) == {"attack", "retrain", "sweep", "compare_attacks"}
    assert changed_rules(models={"rbf": {"label": "Renamed"}}, threads=2, device="cpu") == set()
    assert "train" in changed_rules(solver="thundersvm")


def test_the_key_follows_imports_of_every_kind_and_nothing_else(tmp_path):
    files = {
        "net.py": "def build():\n    from pkg import a\n    from advsimple import certify",
        "pkg/__init__.py": "",
        "pkg/a.py": "from . import b\nfrom .deep.c import x",
        "pkg/b.py": "x = 1",
        "pkg/deep/c.py": "from ..d import x",
        "pkg/d.py": "x = 1",
        "pkg/unused.py": "",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = keys.imported_files(tmp_path / "net.py")
    assert {tmp_path / name for name in files} - found == {tmp_path / "pkg/unused.py"}
    assert keys.module_file("advsimple.margins.certificates.convex") in found
    assert keys.module_file("advsimple.svm.smo") not in found


def test_prose_and_layout_do_not_count(tmp_path):
    for name, text in {"a": "x = 1", "b": '"""Doc."""\nx=1 # x', "c": "x = 2"}.items():
        (tmp_path / f"{name}.py").write_text(text)
    plain, prose, other = (keys.parse(tmp_path / f"{name}.py").digest for name in "abc")
    assert plain == prose != other


def test_a_folders_hash_follows_links_and_survives_a_cycle(tmp_path):
    for name in ("pets", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "pets/cat").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "pets")
    before = keys.content_hash(tmp_path / "pets")
    (tmp_path / "elsewhere/1.png").write_bytes(b"1")
    assert keys.content_hash(tmp_path / "pets") != before


def test_a_checkpoint_counts_by_content_unless_we_downloaded_it(tmp_path):
    def key(folder, content=None, downloaded=False):
        file = tmp_path / folder / "cifar10/L2/Standard.pt"
        if content:
            file.parent.mkdir(parents=True)
            file.write_bytes(content)
        if downloaded:
            keys.download_mark(file).touch()
        return keys_of(preset="thesis", checkpoint_dir=str(tmp_path / folder))[
            "train/cifar10/natural_nn"
        ]

    assert key("absent") == key("fetched", b"1", downloaded=True)
    assert len({key("absent"), key("brought", b"1"), key("replaced", b"2")}) == 3


def test_a_job_stops_if_a_file_has_changed_since_its_key_was_made(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x.npz").write_bytes(b"before")
    plan = plan_of(datasets={"x": {"source": "npz", "path": str(tmp_path / "x.npz"), "eps": 1}})
    order = run.Order(**plan.chain.data("x").job.order(plan.chain.config))
    (tmp_path / "x.npz").write_bytes(b"after")
    with pytest.raises(InputError, match=r"x\.npz has changed"):
        run._make(order)


def test_a_setting_is_checked_only_against_the_targets_that_use_it():
    plan = plan_of(models=only() | {"mine": {"method": "svm"}})
    assert plan.target("table_4_2")
    for name in ("figure_4_5_1", "claims"):
        with pytest.raises(InputError, match=r"figure_4_5_1\.model|table_5_1\.natural"):
            plan.target(name)


def test_planning_loads_no_numerical_library():
    code = (
        "import sys, pathlib, advsimple.pipeline.plan.console as c\n"
        "from advsimple.pipeline.config.load import load_settings\n"
        "c.Plan(load_settings(pathlib.Path('config'), {}))\n"
        "assert not {'numpy', 'pandas', 'torch', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
