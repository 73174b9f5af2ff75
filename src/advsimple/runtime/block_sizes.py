"""How much work a device takes at once, and how often its loops wait for it."""

import functools
import gc
import logging
import math
from collections.abc import Callable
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
_halvings = 0


def sizes_for(points: Tensor) -> BlockSizes:
    """Return the sizes for examples like `points` (N, ...), on their device."""
    return sizes_on(points.device, points.shape[1:].numel())


def sizes_on(device: torch.device, pixels: int) -> BlockSizes:
    if not _is_gpu(device):
        return CPU
    elements = _elements(device)
    block, side = max(1, elements // max(pixels, 1024)), math.isqrt(elements)
    return BlockSizes(block, max(1, block // _ACTIVATIONS), side, side, elements, check_interval=10)


def shrinking(device: torch.device, work: Callable[[], Result]) -> Result:
    """Run `work`, and again with halved sizes whenever the GPU runs out of memory."""
    global _halvings
    while True:
        try:
            return work()
        except torch.OutOfMemoryError:
            if not _is_gpu(device) or _elements(device) <= _FEWEST_ELEMENTS:
                raise
        # Only outside the handler is the failed attempt's memory free.
        _halvings += 1
        gc.collect()
        torch.cuda.empty_cache()
        logging.getLogger("advsimple").info("Out of GPU memory: going on with smaller blocks")


def _is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def _elements(device: torch.device) -> int:
    free = _first_free_bytes(device)
    return max(min(free // _BYTES_PER_ELEMENT, _MOST_ELEMENTS) >> _halvings, _FEWEST_ELEMENTS)


@functools.cache
def _first_free_bytes(device: torch.device) -> int:
    # Later, our own temporaries would count as taken.
    return torch.cuda.mem_get_info(device)[0]
