"""What one example costs a model, in memory and in operations. Meta tensors will do."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from advsimple.runtime.memory import suppress_unless_memory

# Roughly what networks sustain in float32, on a core and on a GPU of 16 GB.
OPERATIONS_PER_SECOND = {"cpu": 5e10, "cuda": 1e13}


def activation_bytes(model: Callable[[Tensor], Any], example: Tensor) -> int:
    """Return what autograd keeps for the gradient at one more example, shaped (1, ...)."""
    # The difference leaves out the weights.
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
    # Whoever goes on to use a model that fails here reports that.
    with suppress_unless_memory():
        # The first call may do work that later ones reuse.
        model(pair.clone())
        with counter:
            model(pair)
    # The way back costs as much as the way there, so two examples' scores equal one's gradient.
    return counter.get_total_flops()
