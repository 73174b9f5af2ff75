"""Jobs that are forked from a loaded process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from study import only

FACTORY = """
import os, pathlib, time

def build():
    pathlib.Path("command").write_bytes(pathlib.Path("/proc/self/cmdline").read_bytes())
    pathlib.Path("pid").write_text(str(os.getpid()))
    if pathlib.Path("hang").exists():
        time.sleep(600)
    raise ValueError("no network today")
"""
MODEL = "results/quick/models/toy/mine.safetensors"


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    raise TimeoutError


def test_a_fork_reports_its_failure_and_ends_with_its_job(study):
    (study.folder / "mine.py").write_text(FACTORY)
    study.config["models"] = only() | {"mine": {"method": "module", "factory": "mine.py:build"}}
    warm = study.folder / "src/advsimple/pipeline/plan/fork_server.py"
    warm.write_text(warm.read_text().replace("_COLD_JOBS = 3", "_COLD_JOBS = 0"))

    assert "no network today" in study.run(MODEL, fails=True)
    assert b"\0serve\0" in (study.folder / "command").read_bytes()

    pid = study.folder / "pid"
    pid.unlink()
    (study.folder / "hang").touch()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run = subprocess.Popen(study.command(MODEL), cwd=study.folder, start_new_session=True, **quiet)
    try:
        wait_until(lambda: pid.exists() and pid.read_text())
        for process in psutil.Process(run.pid).children(recursive=True):
            if any("train/toy/mine" in word for word in process.cmdline()):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        wait_until(lambda: not Path("/proc", pid.read_text()).exists())
        assert run.wait(60) != 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(run.pid, signal.SIGKILL)


def test_the_workflow_is_read_where_processes_cannot_fork(study):
    code = "import os; del os.fork; from snakemake.cli import main; main()"
    command = [sys.executable, "-c", code, *study.command("--dry-run", "table_4_1")[3:]]
    subprocess.run(command, cwd=study.folder, check=True)
