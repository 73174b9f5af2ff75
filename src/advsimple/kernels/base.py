"""The base class of all kernels, with scores and gradients that need only a kernel's values."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels.names import KERNEL_NAMES
from advsimple.runtime.block_sizes import CPU, sizes_for

# Tile sizes for work that is done once. Repeated work takes its sizes from `sizes_for`.
TILE_ROWS, TILE_COLUMNS = CPU.rows, CPU.columns
_DIAGONAL_BLOCK = 64
Columns = slice | Tensor
# What a `Kernel` may declare about its formula. Subclasses may change it, so they inherit none.
_SHORTCUTS = (
    *("diagonal", "basis", "from_bytes", "copies_points", "certificates", "rounding", "series"),
    *("is_linear", "is_quadratic", "is_radial", "is_semidefinite"),
)


@dataclass(frozen=True)
class Kernel(ABC):
    """A subclass needs only `__call__`. The other members add speed, or certificates."""

    # The kernel's row of Table 4.1, as plain text and as LaTeX.
    title: ClassVar[str]
    parameter: ClassVar[tuple[str, str]] = ("", "")
    formula: ClassVar[tuple[str, str]]
    # Its `Rounding` and `Series` classes, from kernels/bounds.py. Certificates need `rounding`.
    rounding: ClassVar[Any] = None
    series: ClassVar[Any] = None
    # A method that gives its values on 8-bit images, as svm/byte_kernel.py describes.
    from_bytes: ClassVar[Any] = None
    # Whether the solver must leave room for a second copy of the training points.
    copies_points: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False
    # Whether its values are exactly those of a `RadialBasis`, with the power 1 or 2.
    is_radial: ClassVar[bool] = False

    def __init_subclass__(cls, same_formula: bool = False) -> None:
        """Reset the parent's shortcuts, unless the class statement says `same_formula=True`."""
        for shortcut in _SHORTCUTS:
            if not same_formula and shortcut not in vars(cls):
                setattr(cls, shortcut, vars(Kernel)[shortcut])

    @classmethod
    def configured(cls, settings: dict[str, Any]) -> "Kernel":
        """Build the kernel from its config keys, the bandwidth `sigma` and the count `pixels`."""
        return cls(**{key.name: settings[key.name] for key in fields(cls) if key.name in settings})

    @abstractmethod
    def __call__(self, x: Tensor, z: Tensor) -> Tensor:
        """Return the (N, M) matrix of k(x_i, z_j), for rows x (N, d) and z (M, d)."""

    def diagonal(self, x: Tensor) -> Tensor:
        """Return k(x_i, x_i) for the rows of `x`."""
        return torch.cat([Basis(self, z).values(z).diagonal() for z in x.split(_DIAGONAL_BLOCK)])

    def basis(self, points: Tensor) -> "Basis":
        """Return the functions k(., z) for the rows z of `points`."""
        return Basis(self, points)

    @property
    def certificates(self) -> tuple[str, ...]:
        """The names of the certificates whose proofs hold for this kernel."""
        return ()

    @property
    def is_quadratic(self) -> bool:
        """Whether it is (`gamma` x.x' + `offset`)^2."""
        return False

    @property
    def is_semidefinite(self) -> bool:
        """Whether it is known to be positive semi-definite, which spares the solver a check."""
        return False

    def thundersvm_options(self) -> dict[str, float]:
        """Return its parameters as ThunderSVM names them."""
        return {}

    @property
    def name(self) -> str:
        """The name under which a built-in kernel is configured and stored."""
        home = f"{type(self).__module__}:{type(self).__qualname__}"
        names = [name for name, entry in KERNEL_NAMES.items() if entry.home == home]
        return names[0] if names else home

    def describe(self) -> dict[str, Any]:
        if self.name not in KERNEL_NAMES:
            raise InputError(
                f"a model with the kernel {type(self).__name__} cannot be saved, since a model "
                f"file holds no code and can name only {', '.join(KERNEL_NAMES)}. Save "
                "model.state_dict(), and rebuild it as KernelClassifier(kernel, **state)."
            )
        return {"name": self.name, **asdict(self)}


class Basis:
    """The functions k(., z) for fixed points z (M, d). This one differentiates by autograd."""

    def __init__(self, kernel: Kernel, points: Tensor) -> None:
        self.kernel, self.points = kernel, points

    def values(self, x: Tensor, columns: Columns = slice(None)) -> Tensor:
        """Return k(x_i, z_j) for the points z in `columns`."""
        return self._checked(x, self.points[columns])

    def scores(
        self, x: Tensor, alpha: Tensor, bias: Tensor, gradient: bool
    ) -> tuple[Tensor, Tensor | None]:
        """Return bias + sum_j alpha_j k(x_i, z_j) in float64 and, if asked, its gradient in x.

        `alpha` is in float64, with its positive entries first.
        """
        score = bias.double().repeat(len(x))
        slope = torch.zeros_like(x) if gradient else None
        tile = sizes_for(x)
        for rows in tiles(0, len(x), tile.rows):
            for columns in tiles(0, len(alpha), tile.columns):
                pull = None if slope is None else slope[rows]
                score[rows] += self._tile(x[rows], columns, alpha[columns], pull)
        return score, slope

    def _tile(self, x: Tensor, columns: slice, alpha: Tensor, slope: Tensor | None) -> Tensor:
        """Return the part of the scores that `columns` give, and add its gradient to `slope`."""
        if slope is None:
            return self.values(x, columns).double() @ alpha
        part, gradient = self._differentiated(x, self.points[columns], alpha)
        slope += gradient
        return part

    @torch.inference_mode(False)
    @torch.enable_grad()
    def _differentiated(self, x: Tensor, z: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor]:
        # Autograd refuses tensors that were made in inference mode, but takes copies of them.
        x, z, alpha = (part.clone() if part.is_inference() else part for part in (x, z, alpha))
        x = x.detach().requires_grad_()
        total = self._checked(x, z).double() @ alpha
        if not total.requires_grad:
            raise InputError(
                f"{type(self.kernel).__name__} has no gradient. Write its __call__ in torch "
                "operations, without detach() or numpy."
            )
        return total.detach(), torch.autograd.grad(total.sum(), x)[0]

    def _checked(self, x: Tensor, z: Tensor) -> Tensor:
        values = torch.as_tensor(self.kernel(x, z)).to(x)
        if values.shape != (len(x), len(z)):
            raise InputError(
                f"{type(self.kernel).__name__} must return a value for each pair of rows, shaped "
                f"{(len(x), len(z))}, not {tuple(values.shape)}"
            )
        return values


def tiles(start: int, stop: int, size: int) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
