"""The choice of device, and arithmetic that means the same on each."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.errors import InputError

_HAS_ONEDNN = torch.backends.mkl.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def pick_device(name: str | torch.device = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError(f"device is {name}, but torch finds no CUDA GPU. Use device=auto or cpu.")
    return device


def processor_has(feature: str) -> bool:
    return bool(getattr(torch.cpu, "get_capabilities", dict)().get(feature))  # type: ignore


def keep_freed_memory() -> None:
    """Have glibc reuse large temporaries, which it would return and then fault in again.

    It keeps blocks up to the size of the largest freed so far, if that was under 32 MB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def row_products(x: Tensor, z: Tensor, offsets: Tensor | None = None) -> Tensor:
    """Return x @ z.T + offsets. On AMD processors, oneDNN does this up to twice as fast as MKL."""
    plain = x.is_cpu and x.dtype == z.dtype == torch.float32
    tracked = x.requires_grad or z.requires_grad
    # Each new shape costs oneDNN a compilation, which small products would not repay.
    if _HAS_ONEDNN and plain and not tracked and len(x) >= 16 and len(x) * z.numel() > 2**24:
        return torch.ops.mkldnn._linear_pointwise(x, z, offsets, "none", [], "")
    return F.linear(x, z, offsets)


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turn off autocast, and the TF32 that CUDA may use in place of float32."""
    backends = (torch.backends.cuda.matmul, torch.backends.cudnn.conv)  # type: ignore[attr-defined]
    before = [(backend, backend.fp32_precision) for backend in backends if device.type == "cuda"]
    try:
        for backend, _ in before:
            backend.fp32_precision = "ieee"
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        for backend, precision in before:
            backend.fp32_precision = precision


def mixed_precision(device: torch.device) -> torch.autocast:
    """Return bfloat16 autocast where the hardware has it; emulation is far slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = processor_has("avx512_bf16")
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=native)
