import os
import resource
import signal
import subprocess
import time

import pytest

from advsimple.storage.arrays import read_header
from advsimple.storage.frames import read_frame

NETWORK = "results/quick/models/toy/natural_nn.safetensors"
ATTACK = "results/quick/attacks/toy/natural_nn/1.parquet"


def kill_at_first_checkpoint(study, target):
    output = study.folder / target
    checkpoint = output.with_name(f".{output.name}.checkpoint")
    with subprocess.Popen(
        study.command(target), cwd=study.folder, stderr=subprocess.DEVNULL, start_new_session=True
    ) as process:
        while not checkpoint.exists():
            assert process.poll() is None, "the job ended without a checkpoint"
            time.sleep(0.005)
        os.killpg(process.pid, signal.SIGKILL)
    assert not output.exists()


def test_killed_jobs_resume_and_give_what_unbroken_ones_give(study):
    study.config |= {"checkpoint_seconds": 0, "device": "cpu", "attack_steps": 100}
    study.config |= {"restarts": 20, "distance_size": 5, "methods": {"network": {"epochs": 25}}}

    def results():
        return read_header(study.folder / NETWORK)["checksum"], read_frame(study.folder / ATTACK)[
            0
        ].to_csv()

    for target in (NETWORK, ATTACK):
        kill_at_first_checkpoint(study, target)
        assert "Resuming" in study.run(target)
    resumed = results()
    assert "Resuming" not in study.run(ATTACK, "--forcerun", "train")
    assert results() == resumed


def test_a_full_disk_leaves_no_result(study):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))

    study.config["datasets"], target = {}, "results/quick/data/mnist.safetensors"
    printed = study.run(target, fails=True, preexec_fn=limit_file_size)
    assert f"Cannot write {target}" in printed
    assert not list(study.folder.glob("results/quick/data/*"))
    assert study.planned(target) == {"prepare_data": 1}


def test_a_truncated_artifact_is_named_with_the_remedy(study):
    data = study.folder / "results/quick/data/toy.safetensors"
    study.run("results/quick/data/toy.safetensors")
    data.write_bytes(data.read_bytes()[:-100])
    printed = study.run(NETWORK, fails=True)
    assert "toy.safetensors is damaged" in printed
    assert "Delete it" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize("threads", [1, 2])
def test_a_job_uses_the_threads_of_its_rule(study, threads):
    if threads > os.cpu_count():
        pytest.skip("needs two cores")
    study.run("results/quick/models/toy/rbf.safetensors", "--config", f"threads={threads}")
    assert (
        read_header(study.folder / "results/quick/models/toy/rbf.safetensors")["threads"] == threads
    )
