"""Built-in kernels from their names."""

import math
from dataclasses import fields
from pkgutil import resolve_name
from typing import Any

from advsimple.errors import InputError
from advsimple.kernel_names import KERNEL_NAMES
from advsimple.kernels.base import Kernel


def build_kernel(description: dict[str, Any]) -> Kernel:
    """Invert `Kernel.describe`."""
    parameters = {key: value for key, value in description.items() if key != "name"}
    return kernel_named(description["name"])(**parameters)


def configured_kernel(
    name: str,
    pixels: int,
    *,
    sigma: float | None = None,
    degree: int = 2,
    gamma: float = 1.0,
    offset: float = 1.0,
) -> Kernel:
    """Return the kernel `name`, with those of the settings that are fields of its class.

    The default bandwidth is the pixel box's diameter.
    """
    kind = kernel_named(name)
    sigma = math.sqrt(pixels) if sigma is None else sigma
    settings = {"sigma": sigma, "degree": degree, "gamma": gamma, "offset": offset}
    taken = {field.name for field in fields(kind)}
    return kind(**{key: value for key, value in settings.items() if key in taken})


def kernel_named(name: str) -> Any:
    if name not in KERNEL_NAMES:
        raise InputError(f"there is no kernel {name!r}. The kernels are {', '.join(KERNEL_NAMES)}.")
    return resolve_name(KERNEL_NAMES[name])
