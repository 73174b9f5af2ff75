"""Kernels from their names in configs and model files, and from a user's functions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import Any

from torch import Tensor

from advsimple.errors import InputError, require_choice
from advsimple.kernels.base import Kernel
from advsimple.kernels.names import KERNEL_NAMES
from advsimple.runtime.user_code import load_callable


def kernel_named(name: str) -> Any:
    """Return the class of a built-in kernel."""
    require_choice("The kernel", name, KERNEL_NAMES)
    return resolve_name(KERNEL_NAMES[name].home)


def build_kernel(description: dict[str, Any]) -> Kernel:
    """Invert `Kernel.describe`."""
    parameters = dict(description)
    name = parameters.pop("name")
    return (UserKernel if name == UserKernel.name else kernel_named(name))(**parameters)


def as_kernel(kernel: Any) -> Kernel:
    if not callable(kernel) or isinstance(kernel, type):
        raise InputError(
            "kernel must come from advsimple.kernels, like RBF(7.0), or be a function k(x, z), "
            f"not {kernel!r}"
        )
    return kernel if isinstance(kernel, Kernel) else KernelFunction(kernel)


@dataclass(frozen=True)
class KernelFunction(Kernel):
    function: Callable[[Tensor, Tensor], Tensor]

    def __call__(self, x: Tensor, z: Tensor) -> Tensor:
        return self.function(x, z)


@dataclass(frozen=True)
class UserKernel(Kernel):
    """A kernel that a config names as `file.py:name`. Model files store that name, and no code."""

    # A subclass of `Kernel` or a function k(x, z), and its keyword arguments.
    factory: str
    arguments: dict[str, Any]

    name = "user"

    @classmethod
    def with_bandwidth(
        cls, factory: str, arguments: dict[str, Any], sigma: float, is_given: bool
    ) -> "UserKernel":
        """Pass `sigma` to a factory that takes it. Refuse a user's bandwidth that is not used."""
        takes_sigma = "sigma" in inspect.signature(load_callable(factory)).parameters
        if is_given and (not takes_sigma or "sigma" in arguments):
            raise InputError(
                f"the bandwidth would have no effect: {factory} takes no sigma, or `arguments` "
                "sets sigma already. Remove the key `sigma` or `bandwidth`."
            )
        return cls(factory, {"sigma": sigma} | arguments if takes_sigma else arguments)

    def __call__(self, x: Tensor, z: Tensor) -> Tensor:
        return self._function(x, z)

    def describe(self) -> dict[str, Any]:
        return {"name": self.name, "factory": self.factory, "arguments": self.arguments}

    @cached_property
    def _function(self) -> Callable[[Tensor, Tensor], Tensor]:
        found: Any = load_callable(self.factory)
        try:
            if isinstance(found, type):
                return found(**self.arguments)
            inspect.signature(found).bind("x", "z", **self.arguments)
        except TypeError as error:
            raise InputError(f"{self.factory} cannot take {self.arguments}: {error}") from error
        return partial(found, **self.arguments)
