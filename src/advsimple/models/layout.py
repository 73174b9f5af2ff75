"""How the inputs of a model were laid out when it was fitted."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from advsimple.arguments import as_box
from advsimple.errors import InputError


@dataclass(frozen=True)
class Layout:
    """What is known of the training examples: one example's shape, and a frame's column names."""

    shape: list[int] | None = None
    columns: list[str] | None = None
    # Whether they were integers that `as_examples` read as "pixels", or as their "values".
    integers: str | None = None

    @classmethod
    def of(cls, x: Any, box: Any = None) -> "Layout":
        """Return the layout of the examples `x`, as the user gave them with that `box`."""
        columns = list(getattr(x, "columns", ()))
        # pandas numbers the columns that have no names.
        is_named = columns != list(range(len(columns)))
        shape = list(np.shape(x)[1:])
        types = {str(kind).lower() for kind in getattr(x, "dtypes", [getattr(x, "dtype", "")])}
        integers = None
        if all("int" in kind for kind in types):
            are_pixels = len(shape) > 1 or all("uint8" in kind for kind in types)
            in_own_units = (bounds := as_box(box)) is not None and not bounds.is_unit
            integers = "pixels" if are_pixels and not in_own_units else "values"
        return cls(shape, list(map(str, columns)) if is_named else None, integers)

    def check(self, x: Any, box: Any = None) -> None:
        """Refuse examples whose values would reach the model in another order or scale.

        Flat rows and plain arrays say nothing of their order, and are taken as they come.
        """
        found = Layout.of(x, box)
        if self.columns and found.columns and found.columns != self.columns:
            raise InputError(
                f"x must have the columns that the model was fitted to, in their order: "
                f"{self.columns!s:.300}, not {found.columns!s:.300}"
            )
        fitted, given = _axes(self.shape), _axes(found.shape)
        if len(fitted) > 1 and len(given) > 1 and fitted != given:
            raise InputError(
                f"the model was fitted to examples shaped {self.shape}, but those of x are "
                f"{found.shape}. Give them the same size, with the channels on the same axis."
            )
        if self.integers and found.integers and found.integers != self.integers:
            raise InputError(
                f"the model was fitted to integers read as {self.integers}, but those of x would "
                f"be read as {found.integers}; only pixels are divided by 255. Give x the same "
                "type, shape and box, or pass floats."
            )


def _axes(shape: list[int] | None) -> list[int]:
    return [size for size in shape or () if size != 1]
