"""How to get a gradient: autograd, variants for models that defeat it, or finite differences."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from advsimple.runtime.memory import suppress_unless_memory

# An estimate costs a query for each pixel. With more pixels, neighbouring pixels share a query.
MOST_QUERIES = 1024

# Maps points (N, d) to a value for each, (N,).
Function = Callable[[Tensor], Tensor]
# Returns a function's gradients at the points, or None if autograd finds no link to them.
Differentiate = Callable[[Function, Tensor], Tensor | None]


def by_autograd(
    function: Function, points: Tensor, context: Callable[[], AbstractContextManager] = nullcontext
) -> Tensor | None:
    with torch.enable_grad():
        probe = points.clone().requires_grad_()
        with context():
            value = function(probe)
            if not value.requires_grad:
                return None
            return torch.autograd.grad(value.sum(), probe, allow_unused=True)[0]


def _by_backward(function: Function, points: Tensor) -> Tensor | None:
    """Call `backward()`, as reentrant checkpointing needs. Frozen weights collect no gradient."""
    freezer = _Freezer()
    try:
        with torch.enable_grad():
            probe = points.clone().requires_grad_()
            with freezer:
                value = function(probe)
            value.sum().backward()
        return probe.grad
    finally:
        for weight in freezer.frozen:
            weight.requires_grad_()


class _Freezer(TorchFunctionMode):
    """Freezes each parameter as it is used, including parameters inside a plain function."""

    def __init__(self) -> None:
        super().__init__()
        self.frozen: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        for argument in (*args, *(kwargs or {}).values()):
            for value in argument if isinstance(argument, list | tuple) else (argument,):
                if isinstance(value, nn.Parameter) and value.requires_grad:
                    self.frozen.append(value.requires_grad_(False))
        return func(*args, **(kwargs or {}))


class _AlwaysRecord(TorchFunctionMode):
    """Overrides a `no_grad` or an `inference_mode` inside the model."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch.inference_mode(False), torch.enable_grad():
            return func(*args, **(kwargs or {}))


_WAYS: tuple[Differentiate, ...] = (
    by_autograd,
    _by_backward,
    partial(by_autograd, context=_AlwaysRecord),
    partial(by_autograd, context=torch.autograd.graph.allow_mutation_on_saved_tensors),
)


def find_way(function: Function, points: Tensor) -> Differentiate | None:
    """Return the first way that differentiates `function`, or None, as when it calls NumPy."""
    for way in _WAYS:
        with suppress_unless_memory():
            if way(function, points) is not None:
                return way
    return None


def secant_slopes(
    values: Callable[[Tensor, Tensor], Tensor], x: Tensor, step: Tensor, batch: int
) -> Tensor:
    """Return the slopes, (N, d), between `x` and `x` with one pixel moved by its `step`.

    `values(points, rows)` gives the function at points that come from those rows of `x`. A pixel
    whose step is zero costs no query, and gets the slope zero.
    """
    moving = step != 0
    sizes = moving.sum(1, keepdim=True)
    counts = sizes.clamp(max=MOST_QUERIES)
    # Group 0 moves no pixel, and so gives the value at `x`.
    groups = ((moving.cumsum(1) - 1) * counts // sizes.clamp(min=1) + 1) * moving
    asked = torch.arange(int(counts.max()) + 1, device=x.device) <= counts
    found = x.new_zeros(asked.shape, dtype=torch.float64)
    for queries in asked.nonzero().split(batch):
        rows, group = queries.T
        moved = torch.addcmul(x[rows], step[rows], groups[rows] == group[:, None])
        found[rows, group] = values(moved, rows).double()
    lengths = torch.zeros_like(found).scatter_add_(1, groups, step.abs().double())
    slopes = ((found - found[:, :1]) / lengths).nan_to_num(0, 0, 0)
    return slopes.gather(1, groups) * step.sign()
