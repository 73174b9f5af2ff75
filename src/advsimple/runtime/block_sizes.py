"""How much work a device takes at once, and how often a loop waits for the device's results."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from advsimple.runtime.memory import halvings, suppress_unless_memory

# An attack's temporaries take about 100 bytes for each pixel, and may fill half of a GPU's memory.
_BYTES_PER_ELEMENT = 256
_MOST_ELEMENTS, _FEWEST_ELEMENTS = 2**27, 2**14
# A GPU is kept busy by a network's batch that is this many times smaller than a block.
_BATCHES_PER_BLOCK = 32
# A network's activations may take this share of a GPU's memory, or this much of the host's.
_ACTIVATION_SHARE, _CPU_ACTIVATION_BYTES = 1 / 3, 2 * 10**9
# Roughly what networks sustain in float32, on a core and on a GPU of 16 GB.
OPERATIONS_PER_SECOND = {"cpu": 5e10, "cuda": 1e13}


@dataclass(frozen=True)
class BlockSizes:
    # Images that are attacked together, and the most that go through a network at once.
    block: int
    batch: int
    # A tile of kernel values.
    rows: int
    columns: int
    # The most elements in any other temporary tensor.
    elements: int
    # How many steps a search takes between reading its results. Each read stalls a GPU.
    check_interval: int


# Blocks of this size stay in the processor's cache, and a CPU reads its results for free.
CPU = BlockSizes(block=250, batch=100, rows=512, columns=2048, elements=2**21, check_interval=1)


def sizes_for(points: Tensor) -> BlockSizes:
    """Return the sizes for examples like `points` (N, ...), on their device."""
    return sizes_on(points.device, points.shape[1:].numel())


def sizes_on(device: torch.device, pixels: int) -> BlockSizes:
    if not _is_gpu(device):
        return _cpu_sizes(pixels, halvings())
    elements = min(_first_usable_bytes(device) // _BYTES_PER_ELEMENT, _MOST_ELEMENTS)
    elements = max(elements >> halvings(), _FEWEST_ELEMENTS)
    block, side = max(1, elements // max(pixels, 1024)), math.isqrt(elements)
    batch = max(1, block // _BATCHES_PER_BLOCK)
    return BlockSizes(block, batch, side, side, elements, check_interval=10)


def fitting_batch(device: torch.device, example_bytes: int) -> int:
    """Return how many examples' activations fit on the device."""
    room = usable_bytes(device) * _ACTIVATION_SHARE if _is_gpu(device) else _CPU_ACTIVATION_BYTES
    return max(1, int(room / max(example_bytes, 1)) >> halvings())


def usable_bytes(device: torch.device) -> int:
    """Return how much more this process can allocate on a GPU, within its share of the card."""
    cuda = torch.cuda
    (free, total), held = cuda.mem_get_info(device), cuda.memory_allocated(device)
    share = int(total * cuda.get_per_process_memory_fraction(device.index))
    return max(0, min(free + cuda.memory_reserved(device), share) - held)


@functools.lru_cache(maxsize=64)
def _cpu_sizes(pixels: int, halvings: int) -> BlockSizes:
    fitting = CPU.elements // max(pixels, 1)
    sizes = min(CPU.block, fitting), min(CPU.batch, fitting // 2), CPU.rows, CPU.columns
    block, batch, rows, columns = (max(1, size >> halvings) for size in sizes)
    return BlockSizes(block, batch, rows, columns, CPU.elements >> halvings, CPU.check_interval)


def _is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


@functools.cache
def _first_usable_bytes(device: torch.device) -> int:
    # Measured once: at a later call, our own temporary tensors would count as taken.
    return usable_bytes(device)


def activation_bytes(model: Callable[[Tensor], Any], example: Tensor) -> int:
    """Return what autograd keeps for the gradient at one more example, shaped (1, ...)."""
    # Both runs keep the weights, so their difference is two examples' activations.
    return max(0, _kept_bytes(model, example, 4) - _kept_bytes(model, example, 2)) // 2


def _kept_bytes(model: Callable[[Tensor], Any], example: Tensor, count: int) -> int:
    storages = {}

    def keep(tensor: Tensor) -> None:
        storage = tensor.untyped_storage()
        storages[id(storage)] = storage

    # A model that fails here has no gradient of the usual kind, and keeps nothing.
    hooks = torch.autograd.graph.saved_tensors_hooks(keep, lambda kept: kept)
    with suppress_unless_memory(), torch.enable_grad(), hooks:
        model(torch.cat([example.detach().requires_grad_()] * count))
    return sum(storage.nbytes() for storage in storages.values())


@torch.no_grad()
def gradient_operations(model: Callable[[Tensor], Any], example: Tensor) -> int:
    """Return the floating-point operations of the gradient at one example, shaped (1, ...)."""
    pair, counter = torch.cat([example, example]), FlopCounterMode(display=False)
    # If the model fails here, its first real use will report the error.
    with suppress_unless_memory():
        # The first call may do work that later ones reuse.
        model(pair.clone())
        with counter:
            model(pair)
    # A backward pass costs about one forward pass, so scoring two examples costs one gradient.
    return counter.get_total_flops()
