"""How the inputs of a model were laid out when it was fitted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from torch import Tensor

from advsimple.arguments import as_array, as_box, evident_white, scaled_pixels
from advsimple.errors import InputError

# Pixels that exceed this are not on the scale of 0 to 1, even after an attack with no box.
_FAR_ABOVE_ONE = 8


@dataclass(frozen=True)
class Layout:
    """What is known of the training examples: one example's shape, a frame's columns, the scale."""

    shape: list[int] | None = None
    columns: list[str] | None = None
    # For integer examples, how `as_examples` read them: as "pixels", or as their "values".
    integers: str | None = None
    # The number that such pixels were divided by, and the greatest value that the model then saw.
    white: int | None = None
    greatest: float | None = None

    @classmethod
    def of(cls, x: Any, box: Any = None, scale: bool = True) -> "Layout":
        """Return the layout of the examples `x`, as the user gave them with that `box`.

        Without `scale`, no value of `x` is read.
        """
        x = as_array(x, "x") if isinstance(x, list | tuple) else x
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
        layout = cls(shape, list(map(str, columns)) if is_named else None, integers)
        if not scale:
            return layout
        values = as_array(x.tocoo().data if hasattr(x, "tocoo") else x, "x")
        greatest = float(values.max(initial=0)) if values.dtype.kind in "biuf" else 0.0
        if integers != "pixels":
            return replace(layout, greatest=greatest)
        white = evident_white(values.dtype, greatest) if greatest else None
        return replace(layout, white=white, greatest=greatest / (white or greatest or 1))

    def check(self, x: Any, box: Any = None) -> Any:
        """Refuse examples whose values would reach the model in another order or scale.

        Flat rows and plain arrays say nothing of their order, and are taken as they come.
        Returns `x`. Integer pixels are divided by the same white as the training pixels were.
        """
        # Attacks call the model on float tensors at every step. Reading those would stall a GPU.
        is_plain_call = box is None and isinstance(x, Tensor) and x.is_floating_point()
        found = Layout.of(x, box, scale=self.greatest is not None and not is_plain_call)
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
        if self._differs_in_scale(found, box):
            raise InputError(
                f"the model was fitted to {self._scale()}, but x holds {found._scale()}. Give x "
                "the scale, type and box of the training examples."
            )
        return scaled_pixels(x, self.white) if self.white and found.integers == "pixels" else x

    def _differs_in_scale(self, other: "Layout", box: Any) -> bool:
        for ours, theirs in ((self.integers, other.integers), (self.white, other.white)):
            if ours and theirs and ours != theirs:
                return True
        smaller, larger = sorted([self.greatest or 0, other.greatest or 0])
        if not (0 < smaller <= 1 and larger > _FAR_ABOVE_ONE):
            return False
        # The features of a table may well lie far from the training examples. Pixels may not.
        if (bounds := as_box(box)) and isinstance(bounds.high, float) and bounds.high in (1, 255):
            return True
        return any(len(each.shape or ()) > 1 or each.white for each in (self, other))

    def _scale(self) -> str:
        if self.integers == "pixels":
            return f"integers read as pixels, and divided by {self.white or 'their white'}"
        return f"values up to {self.greatest:g}" if self.greatest else "integers read as values"


def _axes(shape: list[int] | None) -> list[int]:
    return [size for size in shape or () if size != 1]
