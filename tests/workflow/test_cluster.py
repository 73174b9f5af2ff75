"""What jobs ask of a scheduler. .ci/slurm submits them to a real one."""

import json
import re
import tempfile
from types import SimpleNamespace

import pytest
import torch

from advsimple.errors import InputError
from advsimple.pipeline.jobs import gpu

PROBE = """
include: "Snakefile"
import json
for each in workflow.rules:
    print(json.dumps({each.name: {key: repr(value) for key, value in each.resources.items()}}))
"""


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
    with (study.folder / "src/advsimple/pipeline/jobs/gpu.py").open("a") as file:
        file.write("claim_device = lambda name, jobs: print('sharing', jobs) or pick_device(name)")
    model = "results/quick/models/toy/rbf.safetensors"
    assert "sharing 4" in study.run(model, "--profile", "config/profiles/gpu")
    assert (study.folder / model).exists()


def test_no_more_jobs_hold_a_gpu_than_may(tmp_path, monkeypatch):

    def give_up(seconds):
        raise TimeoutError

    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(gpu, "time", SimpleNamespace(sleep=give_up))
    monkeypatch.setattr(gpu, "pick_device", lambda name: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda i: SimpleNamespace(uuid=i))
    assert [gpu.claim_device("auto").index for _ in range(2)] == [0, 1]
    with pytest.raises(TimeoutError):
        gpu.claim_device("auto")
    gpu._held.pop(0).release()
    assert gpu.claim_device("auto").index == 0
    assert [gpu.claim_device("auto", jobs_per_gpu=2).index for _ in range(2)] == [0, 1]
    with pytest.raises(TimeoutError):
        gpu.claim_device("auto", jobs_per_gpu=2)


def test_a_job_that_cannot_use_the_gpu_it_was_given_stops(monkeypatch):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(InputError, match="finds no CUDA GPU"):
        gpu.claim_device("auto")
    assert gpu.claim_device("cpu").type == "cpu"


def test_a_node_uses_the_environment_that_the_submit_host_chose(study, monkeypatch):
    def environment():
        return re.search(r"envs/(\w+).yaml", study.run("--snakefile", "probe.smk", "-n"))[1]

    (study.folder / "probe.smk").write_text('include: "Snakefile"\nprint(TORCH_ENVIRONMENT)\n')
    for answer, expected in (("yes", "cuda"), ("no", "cpu")):
        monkeypatch.setenv("ADVSIMPLE_HAS_DRIVER", answer)
        assert environment() == expected
