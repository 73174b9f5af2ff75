"""A kernel that a config names as `file.py:name`. A model file stores that name, and no code."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels.base import Kernel
from advsimple.runtime.user_code import load_callable


@dataclass(frozen=True)
class UserKernel(Kernel):
    # A subclass of `Kernel` or a function k(x, z), and its keyword arguments.
    factory: str
    arguments: dict[str, Any]

    name = "user"

    @classmethod
    def configured(
        cls, factory: str, arguments: dict[str, Any], sigma: float, is_given: bool
    ) -> "UserKernel":
        """Pass it the config's bandwidth as `sigma`, if it takes one."""
        takes_sigma = "sigma" in inspect.signature(load_callable(factory)).parameters
        if is_given and (not takes_sigma or "sigma" in arguments):
            raise InputError(f"the bandwidth would have no effect: {factory} takes no other sigma.")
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
