"""How much work a device takes at once, and how often its loops wait for it."""

import functools
import gc
import logging
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")
# An attack holds a few dozen temporaries, some in float64.
_BYTES_PER_ELEMENT = 256
_MOST_ELEMENTS, _FEWEST_ELEMENTS = 2**27, 2**14
# A network's activations take the room of at least this many temporaries.
_ACTIVATIONS = 32
# A CPU's sizes reach one example a block after this many halvings.
_MOST_CPU_HALVINGS = 7
# torch's CPU allocator and the libraries beneath it raise plain RuntimeErrors.
_NO_MEMORY = re.compile(r"out of memory|allocate memory|alloc_failed|bad_alloc", re.IGNORECASE)


@dataclass(frozen=True)
class BlockSizes:
    # Images that are attacked together, and that go through a network at once.
    block: int
    batch: int
    # A tile of kernel values.
    rows: int
    columns: int
    # The numbers in any other temporary.
    elements: int
    # How many steps a search takes between reading its results. Each read stalls a GPU.
    check_interval: int


# Blocks of this size stay in the processor's cache, and a CPU reads its results for free.
CPU = BlockSizes(block=250, batch=100, rows=512, columns=2048, elements=2**21, check_interval=1)
# A GPU keeps its halvings. A CPU's last only for the work that needed them.
_halvings = _cpu_halvings = 0


def sizes_for(points: Tensor) -> BlockSizes:
    """Return the sizes for examples like `points` (N, ...), on their device."""
    return sizes_on(points.device, points.shape[1:].numel())


def sizes_on(device: torch.device, pixels: int) -> BlockSizes:
    if not _is_gpu(device):
        return _cpu_sizes(pixels, _cpu_halvings)
    elements = _elements(device)
    block, side = max(1, elements // max(pixels, 1024)), math.isqrt(elements)
    return BlockSizes(block, max(1, block // _ACTIVATIONS), side, side, elements, check_interval=10)


@functools.lru_cache(maxsize=64)
def _cpu_sizes(pixels: int, halvings: int) -> BlockSizes:
    fitting = CPU.elements // max(pixels, 1)
    sizes = min(CPU.block, fitting), min(CPU.batch, fitting // 2), CPU.rows, CPU.columns
    block, batch, rows, columns = (max(1, size >> halvings) for size in sizes)
    return BlockSizes(block, batch, rows, columns, CPU.elements >> halvings, CPU.check_interval)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(_NO_MEMORY.search(str(error)))


@contextmanager
def suppress_unless_memory() -> Iterator[None]:
    """Ignore an error in a trial of a model, unless memory ran out, which says nothing of it."""
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            raise


def shrinking(device: torch.device, work: Callable[[], Result]) -> Result:
    """Run `work`, and again with halved sizes whenever memory runs out."""
    global _halvings, _cpu_halvings
    before, gpu = _cpu_halvings, _is_gpu(device)
    try:
        while True:
            try:
                return work()
            except (RuntimeError, MemoryError) as error:
                spent = _cpu_halvings >= _MOST_CPU_HALVINGS
                if not is_out_of_memory(error) or (
                    _elements(device) <= _FEWEST_ELEMENTS if gpu else spent
                ):
                    raise
            # Only outside the handler is the failed attempt's memory free.
            _halvings, _cpu_halvings = _halvings + gpu, _cpu_halvings + (not gpu)
            gc.collect()
            torch.cuda.empty_cache()
            logging.getLogger("advsimple").info("Out of memory: going on with smaller blocks")
    finally:
        _cpu_halvings = before


def _is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def _elements(device: torch.device) -> int:
    free = _first_free_bytes(device)
    return max(min(free // _BYTES_PER_ELEMENT, _MOST_ELEMENTS) >> _halvings, _FEWEST_ELEMENTS)


@functools.cache
def _first_free_bytes(device: torch.device) -> int:
    # Later, our own temporaries would count as taken.
    return torch.cuda.mem_get_info(device)[0]
