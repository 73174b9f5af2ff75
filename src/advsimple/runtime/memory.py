"""This process's use of memory, and what to do when memory runs out. It loads no torch."""

import gc
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
# After this many halvings, a GPU's largest block is down to a few examples.
_MOST_HALVINGS = 13
# torch's allocators and the libraries beneath them raise RuntimeErrors.
_NO_MEMORY = re.compile(r"out ?of ?memory|allocate memory|alloc_failed|bad_alloc", re.IGNORECASE)


@dataclass
class _Attempt:
    halvings: int
    # Whether the work has called `halvings()`. If not, another attempt would use the same sizes.
    asked: bool = False


_attempt: ContextVar[_Attempt | None] = ContextVar("attempt", default=None)


def halvings() -> int:
    """Return how often the running work has run out of memory, and so must halve its sizes."""
    if (attempt := _attempt.get()) is None:
        return 0
    attempt.asked = True
    return attempt.halvings


def shrinking(work: Callable[[], Result]) -> Result:
    """Run `work`, and again with more `halvings` whenever memory runs out.

    Only the outermost call tries again, so that a job keeps its smaller sizes to its end.
    """
    if _attempt.get():
        return work()
    count = 0
    while True:
        token = _attempt.set(attempt := _Attempt(count))
        try:
            return work()
        except (RuntimeError, MemoryError) as error:
            if not (is_out_of_memory(error) and attempt.asked and count < _MOST_HALVINGS):
                raise
        finally:
            _attempt.reset(token)
        # Only outside the handler is the failed attempt's memory free.
        gc.collect()
        count += 1
        logging.getLogger("advsimple").info("Out of memory: going on with smaller blocks")


def is_out_of_memory(error: BaseException) -> bool:
    says_so = isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(repr(error)))
    return says_so or isinstance(error, MemoryError)


@contextmanager
def suppress_unless_memory() -> Iterator[None]:
    """Ignore errors in a trial run of a model, but let a lack of memory reach `shrinking`."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise


def peak_bytes() -> float:
    """Return the most memory held so far, or NaN outside Linux.

    getrusage would count the parent's peak too, since that survives exec.
    """
    status = Path("/proc/self/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) * 1024 if peak else math.nan
