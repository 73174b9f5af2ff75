import os
import signal
import time
from contextlib import contextmanager

import pytest

from advsimple.storage.arrays import read_header
from advsimple.storage.frames import read_frame

NETWORK = "results/quick/models/toy/natural_nn.safetensors"
ATTACK = "results/quick/attacks/toy/natural_nn/1.parquet"


@contextmanager
def start_until_checkpoint(study, target):
    """Yield a run whose job has saved a checkpoint, and then wait for its end."""
    process = study.start(target)
    while not list(study.folder.glob("results/store/*/.checkpoint")):
        assert process.is_alive(), "the job ended without a checkpoint"
        time.sleep(0.005)
    yield process
    process.join()


def resumed(study):
    return sum("Resuming" in log.read_text() for log in study.folder.glob("results/store/*/*.log"))


def test_a_job_that_outlives_its_run_writes_only_its_own_result(study):
    study.config |= {"checkpoint_seconds": 0, "methods": {"network": {"epochs": 20}}}
    with start_until_checkpoint(study, NETWORK) as process:
        (checkpoint,) = study.folder.glob("results/store/*/.checkpoint")
        os.killpg(process.pid, signal.SIGSTOP)
        process.kill()
    study.config["methods"] = {"network": {"epochs": 1}}
    study.run(NETWORK)
    os.killpg(process.pid, signal.SIGCONT)
    deadline = time.monotonic() + 300
    while not checkpoint.with_name("job.log").exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)
    time.sleep(0.5)
    assert read_header(checkpoint.with_name("model.safetensors"))["settings"]["epochs"] == 20
    assert read_header(study.folder / NETWORK)["settings"]["epochs"] == 1


def test_a_run_neither_waits_for_a_stuck_job_of_the_same_key_nor_loses_its_result_to_it(study):
    study.config |= {"checkpoint_seconds": 0, "methods": {"network": {"epochs": 10}}}
    with start_until_checkpoint(study, NETWORK) as process:
        os.killpg(process.pid, signal.SIGSTOP)
        other = NETWORK.replace("quick", "other")
        study.run(other, "--config", "name=other")
        finished = (study.folder / other).stat()
        os.killpg(process.pid, signal.SIGCONT)
    assert process.exitcode == 0
    assert (study.folder / other).stat().st_mtime_ns == finished.st_mtime_ns
    first, second = (read_header(study.folder / path)["checksum"] for path in (NETWORK, other))
    assert first == second


def test_killed_jobs_resume_and_give_what_unbroken_ones_give(study):
    study.config |= {"checkpoint_seconds": 0, "device": "cpu", "attack_steps": 40}
    study.config |= {"restarts": 10, "distance_size": 5, "methods": {"network": {"epochs": 25}}}

    def results():
        return read_header(study.folder / NETWORK)["checksum"], read_frame(study.folder / ATTACK)[
            0
        ].to_csv()

    for count, target in enumerate((NETWORK, ATTACK), 1):
        with start_until_checkpoint(study, target) as process:
            os.killpg(process.pid, signal.SIGKILL)
        assert not (study.folder / target).exists()
        study.run(target)
        assert resumed(study) == count
    broken = results()
    study.run(ATTACK, "--forcerun", "train", "attack")
    assert not resumed(study)
    assert results() == broken


def test_a_full_disk_leaves_no_result(study):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))"
    study.config["datasets"], target = {}, "results/quick/data/mnist.safetensors"
    printed = study.run(target, fails=True, prelude=limit)
    assert "Cannot write results/store/" in printed
    assert not list(study.folder.glob("results/store/*/*.safetensors*"))
    assert study.planned(target) == {"prepare_data": 1}


def test_a_truncated_result_is_replaced_by_the_stores_copy(study):
    data = study.folder / (target := "results/quick/data/toy.safetensors")
    study.run(target)
    whole = data.read_bytes()
    data.write_bytes(whole[:-100])
    study.run(target)
    assert data.read_bytes() == whole


@pytest.mark.skipif(os.cpu_count() < 2, reason="needs two cores")
def test_a_job_uses_the_threads_of_its_rule(study, built):
    model = "results/quick/models/toy/rbf.safetensors"
    study.run(model, "--config", "threads=2")
    assert [read_header(each.folder / model)["threads"] for each in (built, study)] == [1, 2]
