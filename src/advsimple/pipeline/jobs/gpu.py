"""A place on a GPU for each job, even where no scheduler hands them out."""

import itertools
import logging
import os
import tempfile
import time
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

from advsimple.runtime.devices import has_gpu, pick_device
from advsimple.runtime.progress import Progress

_SECONDS_BETWEEN_TRIES = 0.5
_ALLOCATIONS = "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"
# A lock lasts as long as its object, and the system frees it if the job is killed.
_held: list[BaseFileLock] = []


def claim_device(name: str, jobs_per_gpu: int = 1) -> torch.device:
    """Return the CPU, or the visible GPU that the fewest jobs hold, waiting if all are full."""
    # A job that was given a GPU must not sit on it while the CPU works.
    given = any(map(os.environ.get, _ALLOCATIONS)) or (jobs_per_gpu > 1 and has_gpu())
    device = pick_device("cuda" if name == "auto" and given else name)
    if device.type != "cuda":
        return device
    gpus = [torch.cuda.get_device_properties(i).uuid for i in range(torch.cuda.device_count())]
    stem, progress = (
        Path(tempfile.gettempdir(), f"advsimple-{Path.home().name}"),
        Progress("waiting"),
    )
    while True:
        for seat, (index, gpu) in itertools.product(range(jobs_per_gpu), enumerate(gpus)):
            lock = FileLock(f"{stem}-{gpu}-{seat}.lock")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            _held.append(lock)
            torch.cuda.set_device(index)
            logging.getLogger("advsimple").info("Holding GPU %s", gpu)
            return torch.device("cuda", index)
        progress.report("other jobs hold every GPU")
        time.sleep(_SECONDS_BETWEEN_TRIES)
