"""The choice of device, and arithmetic that means the same on every device."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from advsimple.errors import InputError
from advsimple.runtime.speed import processor_has


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """Return the named device. "auto" takes a working GPU, and warns if a GPU does not work."""
    if name == "auto":
        fault = _gpu_fault(torch.device("cuda")) if has_gpu() else ""
        if fault:
            warnings.warn(f"Running on the CPU. {fault}", stacklevel=2)
        return torch.device("cuda" if fault is None else "cpu")
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError) as error:
        raise InputError(f"device must be auto, cpu, cuda or cuda:N, not {name!r}") from error
    if require_float64(device).type == "cuda":
        fault = _gpu_fault(device) if has_gpu() else "torch finds no CUDA GPU."
        if fault:
            raise InputError(f"device is {name}, but {fault} Set device=cpu to use the CPU.")
    return device


def require_float64(device: torch.device) -> torch.device:
    if device.type == "mps":
        raise InputError(
            "Apple's mps device has no float64, in which results are checked. Use the CPU."
        )
    return device


def has_gpu() -> bool:
    """Say whether this process has been given a GPU, even one that torch cannot use."""
    if torch.version.cuda or torch.version.hip:
        # Unlike is_available, this counts GPUs whose driver is too old.
        return torch.cuda.device_count() > 0
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(Path("/dev").glob("nvidia[0-9]*"))


def _gpu_fault(device: torch.device) -> str | None:
    """Say why torch cannot compute on `device`. An outdated GPU fails only at its first sum."""
    try:
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        return (
            f"torch {torch.__version__} cannot use the GPU: {reason}. Check that the GPU is free, "
            "and that this build of torch suits it and its driver "
            "(https://pytorch.org/get-started/locally/)."
        )
    return None


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """Turn off autocast, the TF32 or bfloat16 that may replace float32, and cuDNN's tuning.

    cuDNN would tune again for each of an attack's batch sizes, and not always choose alike.

    torch has an old and a new set of switches, and raises when an old one is read while the two
    sets disagree. So both are set, the old first, since an old switch also changes the new ones.
    """
    backends: Any = torch.backends
    switches = [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn]
    switches += [backends.mkldnn.matmul, backends.mkldnn.conv]
    before = [switch.fp32_precision for switch in switches]
    tuning = backends.cudnn.benchmark, backends.cudnn.deterministic
    # If the caller has used the new switches, the old ones cannot be read and have their defaults.
    matmul, cudnn = "highest", True
    with suppress(RuntimeError):
        matmul = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        cudnn = backends.cudnn.allow_tf32

    def set_all(matmul: str, cudnn: bool, precisions: list[str]) -> None:
        torch.set_float32_matmul_precision(matmul)
        backends.cudnn.allow_tf32 = cudnn
        for switch, precision in zip(switches, precisions, strict=True):
            switch.fp32_precision = precision

    try:
        set_all("highest", False, ["ieee"] * len(switches))
        backends.cudnn.benchmark, backends.cudnn.deterministic = False, True
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        set_all(matmul, cudnn, before)
        backends.cudnn.benchmark, backends.cudnn.deterministic = tuning


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators for the CPU and `device`, and restore their states afterwards."""
    gpus = [device] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        yield


def mixed_precision(device: torch.device) -> torch.autocast:
    """Return bfloat16 autocast where the hardware has it; emulation is far slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = processor_has("avx512_bf16")
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=native)
