"""A place on a GPU for each job, even where no scheduler hands them out."""

import itertools
import logging
import os
import tempfile
import time
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

from advsimple.pipeline.config.execution import Execution
from advsimple.runtime.devices import has_gpu, pick_device
from advsimple.runtime.progress import Progress

_SECONDS_BETWEEN_TRIES = 0.5
# CUDA itself takes some of a card for each process.
_TENSOR_SHARE = 0.9
_ALLOCATIONS = "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"
# A lock lasts as long as its object, and the system frees it if the job is killed.
_held: list[BaseFileLock] = []


def claim_device(execution: Execution) -> torch.device:
    """Return the CPU, or the visible GPU that the fewest jobs hold, waiting if all are full.

    The jobs on a GPU get equal shares of its memory, and none less than `memory_gb`.
    """
    name, jobs_per_gpu = execution.device, execution.jobs_per_gpu
    # A job that was given a GPU must not sit on it while the CPU works.
    given = any(map(os.environ.get, _ALLOCATIONS)) or (jobs_per_gpu > 1 and has_gpu())
    device = pick_device("cuda" if name == "auto" and given else name)
    if device.type != "cuda":
        return device
    cards = [torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())]
    fitting = (int(card.total_memory / 1e9 / execution.memory_gb) for card in cards)
    seats = [max(1, min(jobs_per_gpu, count)) for count in fitting]
    stem = Path(tempfile.gettempdir(), f"advsimple-{Path.home().name}")
    progress = Progress("waiting")
    # A job that starts again, after running out of memory, gives up its seat first.
    while _held:
        _held.pop().release()
    while True:
        for seat, (index, card) in itertools.product(range(max(seats)), enumerate(cards)):
            if seat >= seats[index]:
                continue
            lock = FileLock(f"{stem}-{card.uuid}-{seat}.lock")
            try:
                lock.acquire(blocking=False)
            except Timeout:
                continue
            _held.append(lock)
            torch.cuda.set_device(index)
            if seats[index] > 1:
                torch.cuda.set_per_process_memory_fraction(_TENSOR_SHARE / seats[index], index)
            logging.getLogger("advsimple").info("Holding GPU %s", card.uuid)
            return torch.device("cuda", index)
        progress.report("other jobs hold every GPU")
        time.sleep(_SECONDS_BETWEEN_TRIES)
