"""A place on a GPU for each job, even where no scheduler hands them out."""

import itertools
import logging
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from filelock import BaseFileLock, FileLock, Timeout

from advsimple.errors import InputError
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
    """Return the CPU, or a working GPU that the fewest jobs hold, waiting if all are full.

    A GPU has up to `jobs_per_gpu` seats, each with an equal share of its memory. No share is less
    than `memory_gb`.
    """
    name, jobs_per_gpu = execution.device, execution.jobs_per_gpu
    # A job that was allocated a GPU must not fall back to the CPU and leave the GPU idle.
    given = any(map(os.environ.get, _ALLOCATIONS)) or (jobs_per_gpu > 1 and has_gpu())
    name = "cuda" if name == "auto" and given else name
    # A job that starts again, after running out of memory, gives up its seat first.
    while _held:
        _held.pop().release()
    cards = {} if name == "cpu" else _cards()
    stem = Path(tempfile.gettempdir(), f"advsimple-{Path.home().name}")
    progress, busy = Progress("waiting"), set[int]()
    while cards.keys() - busy:
        for seat, (index, card) in itertools.product(range(jobs_per_gpu), cards.items()):
            seats = max(1, min(jobs_per_gpu, int(card.total_memory / 1e9 / execution.memory_gb)))
            if seat >= seats or index in busy:
                continue
            lock = FileLock(f"{stem}-{card.uuid}-{seat}.lock")
            try:
                lock.acquire(blocking=False)
                # Trying a card opens it, so only a card on which we hold a seat is tried.
                device = pick_device(f"cuda:{index}")
            except Timeout:
                continue
            except InputError:
                # Another program fills this card's memory, or has exclusive use of the card.
                lock.release()
                busy.add(index)
                continue
            _held.append(lock)
            torch.cuda.set_device(index)
            if seats > 1:
                torch.cuda.set_per_process_memory_fraction(_TENSOR_SHARE / seats, index)
            logging.getLogger("advsimple").info("Holding GPU %s", card.uuid)
            return device
        if cards.keys() - busy:
            progress.report("other jobs hold every GPU")
            time.sleep(_SECONDS_BETWEEN_TRIES)
    # No GPU works. `pick_device` says why, and returns the CPU only if `name` allows that.
    return pick_device(name)


def _cards() -> dict[int, Any]:
    """Return each visible GPU's properties, by its index. Reading them opens none of the cards."""
    try:
        return {i: torch.cuda.get_device_properties(i) for i in range(torch.cuda.device_count())}
    except (RuntimeError, AssertionError):
        return {}
