"""What jobs ask of a scheduler. .ci/slurm submits them to a real one."""

import json
import re
import tempfile
from types import SimpleNamespace

import pytest
import torch

from advsimple.errors import InputError
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.jobs import gpu

PROBE = """
include: "Snakefile"
import json
for each in workflow.rules:
    print(json.dumps({each.name: {key: repr(value) for key, value in each.resources.items()}}))
"""


RETRY = """
include: "Snakefile"
asked = resources_for("train")
print("asks", *(asked[key](None, attempt) for key in ("mem_mb", "runtime") for attempt in (1, 3)))
"""


def test_a_retry_gets_more_memory_and_more_time(study):
    (study.folder / "probe.smk").write_text(RETRY)
    assert "asks 2000 8000 10 40" in study.run("--snakefile", "probe.smk", "--list-rules")


def requests(study, *config):
    """Return the resources that each rule declares."""
    (study.folder / "probe.smk").write_text(PROBE)
    printed = study.run("--snakefile", "probe.smk", "--list-rules", "--config", *config)
    lines = (json.loads(line) for line in printed.splitlines() if line.startswith("{"))
    return {rule: resources for line in lines for rule, resources in line.items()}


def test_every_job_declares_its_needs(study):
    declared = requests(study, "device=auto")
    del declared["all"], declared["unknown_target"]
    assert len(declared) > 30
    assert all({"mem_mb", "runtime"} <= resources.keys() for resources in declared.values())
    assert "gpu" in declared["train"].keys() - declared["prepare_data"].keys()


def test_the_gpu_can_be_turned_off_or_given_as_gres(study):
    assert "gpu" not in requests(study, "device=cpu")["train"]
    resources = requests(study, "gres=gpu:a100:1")["attack"]
    assert "gpu:a100:1" in resources["gres"]
    assert "gpu" not in resources


def test_the_gpu_profile_runs_and_lets_jobs_share(study):
    study.run("results/quick/models/toy/rbf.safetensors", "--profile", "config/profiles/gpu")
    log = study.folder / "results/quick/logs/train/toy/rbf.log"
    assert "jobs_per_gpu=4" in log.read_text("utf-8")


def test_a_local_run_leaves_no_timers_that_rerun_the_scheduler(study):
    study.run("table_4_1", prelude="import threading; del threading.Timer")


def test_no_more_jobs_hold_a_gpu_than_may_and_each_gets_its_share(tmp_path, monkeypatch):
    def give_up(seconds):
        raise TimeoutError

    def claim(**keys):
        index = gpu.claim_device(Execution(**keys)).index
        # As if another process held it.
        others.append(gpu._held.pop())
        return index

    others, shares = [], []
    cards = [SimpleNamespace(uuid=size, total_memory=size * 1e9) for size in (17, 12)]
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(gpu, "time", SimpleNamespace(sleep=give_up))
    monkeypatch.setattr(gpu, "pick_device", torch.device)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setattr(torch.cuda, "get_device_properties", cards.__getitem__)
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda *a: shares.append(a))
    assert [claim(), claim()] == [0, 1]
    with pytest.raises(TimeoutError):
        claim()
    while others:
        others.pop().release()
    assert not shares
    # Only two jobs of 8 GB fit on the first card, and one on the second.
    assert [claim(jobs_per_gpu=4) for _ in range(3)] == [0, 1, 0]
    assert shares == [(0.45, 0)] * 2
    with pytest.raises(TimeoutError):
        claim(jobs_per_gpu=4)


def test_a_job_opens_only_its_own_card_and_passes_over_a_busy_one(tmp_path, monkeypatch):
    def pick(name):
        tried.append(name)
        if name in busy:
            raise InputError("it is busy")
        return torch.device("cpu" if name == "auto" else name)

    tried, busy = [], set()
    cards = [SimpleNamespace(uuid=index, total_memory=80e9) for index in range(3)]
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(gpu, "pick_device", pick)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setattr(torch.cuda, "get_device_properties", cards.__getitem__)
    assert gpu.claim_device(Execution()).index == 0
    other_job = gpu._held.pop()
    busy.add("cuda:1")
    assert gpu.claim_device(Execution()).index == 2
    assert tried == ["cuda:0", "cuda:1", "cuda:2"]
    other_job.release()
    busy |= {"cuda:0", "cuda:2"}
    assert gpu.claim_device(Execution()).type == "cpu"


def test_a_job_that_cannot_use_the_gpu_it_was_given_stops(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(InputError, match="finds no CUDA GPU"):
        gpu.claim_device(Execution())
    assert gpu.claim_device(Execution(device="cpu")).type == "cpu"


def test_a_node_uses_the_environment_that_the_submit_host_chose(study, monkeypatch):
    def environment():
        return re.search(r"envs/(\w+).yaml", study.run("--snakefile", "probe.smk", "-n"))[1]

    (study.folder / "probe.smk").write_text('include: "Snakefile"\nprint(TORCH_ENVIRONMENT)\n')
    for answer, expected in (("yes", "cuda"), ("no", "cpu")):
        monkeypatch.setenv("ADVSIMPLE_HAS_DRIVER", answer)
        assert environment() == expected
