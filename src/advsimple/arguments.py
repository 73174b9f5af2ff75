"""The one rule by which every entry point reads examples, boxes, labels, radii and norms."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.errors import InputError, parse_number

_NORMS = {"2": "l2", "2.0": "l2", "inf": "linf", "infinity": "linf", "∞": "linf"}
# Rounding may carry a normalised pixel out of its box, by up to this share of the box's side.
_ROUNDING = 1e-6
# The white of 10, 12, 14 and 16 bits. Cameras and scanners store all of these in 16-bit files.
SENSOR_WHITES = (2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
# One of those levels counts as white only if the brightest pixel reaches this share of the level.
_SATURATED = 0.99
# Resizing in float32 carries a pixel this far past black or white, by rounding alone.
PIXEL_ROUNDING = 1e-5


def as_array(values: Any, name: str) -> np.ndarray:
    """Return a list, an array or a data frame as an array of numbers, or else of text."""
    if isinstance(values, Tensor):
        values = values.detach().cpu().to_dense()
        values = values.float() if values.dtype == torch.bfloat16 else values
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked values. Fill them in, or drop those examples.")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OT":
            is_text = all(isinstance(value, str | bytes) for value in array.flat)
            array = np.array(array.tolist(), dtype=None if is_text else np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must be an array of numbers, with none missing: {error}"
        ) from error
    return array


def _as_tensor(values: Any, name: str) -> Tensor:
    if isinstance(values, Tensor):
        if values.is_complex():
            raise InputError(f"{name} must hold real numbers, not {values.dtype}")
        return values.detach().to_dense()
    array = as_array(values, name)
    if array.dtype.kind not in "biuf":
        kind = "text" if array.dtype.kind in "US" else array.dtype
        raise InputError(f"{name} must hold real numbers, not {kind}. Encode it as numbers.")
    dtype = np.float64 if array.itemsize > 8 else array.dtype.newbyteorder("=")
    return torch.from_numpy(np.require(array, dtype, ["C", "W"]))


def as_points(x: Any, memory_gb: float = 8.0, rescale: bool = True) -> Tensor:
    """Return `x`, shaped (N, ...), in float32 or float64.

    With `rescale`, integers are pixels, and scaled to [0, 1], if they are uint8 or shaped like
    images. Other integers keep their values. A sparse matrix may fill `memory_gb`.
    """
    if hasattr(x, "toarray"):
        needed_gb = math.prod(x.shape) * 8 / 1e9
        if needed_gb > memory_gb:
            raise InputError(
                f"x is sparse, and would take {needed_gb:.3g} GB as the dense array that is "
                f"needed; the limit is {memory_gb:g}. Use fewer examples or features."
            )
        x = x.toarray()
    points = _as_tensor(x, "x")
    if points.ndim < 2 or points.numel() == 0:
        raise InputError(f"x must hold examples, shaped (N, ...), not {tuple(points.shape)}")
    if not points.is_floating_point():
        are_pixels = points.ndim > 2 or points.dtype in (torch.uint8, torch.bool)
        return scaled_pixels(points) if rescale and are_pixels else points.double()
    if points.dtype != torch.float64:
        points = points.float()
    if not all(extreme.isfinite() for extreme in points.aminmax()):
        raise InputError("x contains NaN or infinity. Fill them in, or drop those examples.")
    return points


def evident_white(dtype: np.dtype, brightest: float) -> int | None:
    """Return the value of white in images of this type, if their brightest pixel shows it.

    This is the one rule for the scale of pixels. Images that fill at most a quarter of a range
    give None: they may be dark, or have fewer bits, like digits from 0 to 16.
    """
    if dtype.kind == "f":
        return 1 if brightest == 0 or 1 / 4 < brightest <= 1 + PIXEL_ROUNDING else None
    if brightest <= 1:
        return 1
    if brightest <= 255:
        return 255 if brightest > 256 / 4 else None
    if dtype.kind == "u" and dtype.itemsize == 2 and brightest > SENSOR_WHITES[-2]:
        return SENSOR_WHITES[-1]
    return next((top for top in SENSOR_WHITES if _SATURATED * top <= brightest <= top), None)


def scaled_pixels(x: Any, white: int | None = None) -> Tensor:
    """Return integer pixels divided by `white`, which is by default their evident white."""
    values = as_array(x, "x")
    low, high = float(values.min()), float(values.max())
    white = white or evident_white(values.dtype, high)
    if white is None or low < 0 or high > white:
        raise InputError(
            f"x has integer pixels from {low:g} to {high:g}, which do not span a known range such "
            f"as 0 to {white or 255}. Divide x by the value of white, and pass floats."
        )
    return _as_tensor(x, "x").float().div_(white)


@dataclass(frozen=True, eq=False)
class Box:
    """The range of each value of an example: two numbers, or two float64 tensors."""

    low: float | Tensor = 0.0
    high: float | Tensor = 1.0

    @property
    def is_unit(self) -> bool:
        return not isinstance(self.low, Tensor) and (self.low, self.high) == (0, 1)

    def bounds(self, x: Tensor) -> tuple[Any, Any]:
        """Return the two numbers, or the two tensors with the type and device of `x`."""
        low, high = (end.to(x) if isinstance(end, Tensor) else end for end in (self.low, self.high))
        return low, high

    def sides(self, x: Tensor) -> Tensor:
        """Return the box's width along each value of the flat points `x`, (d,)."""
        low, high = self.bounds(x)
        return x.new_zeros(x.shape[-1]) + (high - low)


def as_box(box: Any) -> Box | None:
    """Read True as [0, 1], False or None as no box, and (low, high) as numbers or arrays."""
    if isinstance(box, Box | None):
        return box
    if isinstance(box, int | np.bool_) and box in (0, 1):
        return Box() if box else None
    try:
        low, high = torch.broadcast_tensors(*(_as_tensor(end, "box").double() for end in box))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"box must be True, False or (low, high), not {box!r:.80}") from error
    if (low == -math.inf).all() and (high == math.inf).all():
        return None
    if not ((high - low).isfinite().all() and (low <= high).all() and (low < high).any()):
        raise InputError(f"box must have finite bounds, the lower one first, not {box!r:.80}")
    return Box(low, high) if low.numel() > 1 else Box(float(low), float(high))


def as_examples(x: Any, box: Any, rescale: bool = True) -> tuple[Tensor, Box | None]:
    """Read `x` by `as_points`, and check `x` against `box`. The box's bounds come back flat, (d,).

    A box other than [0, 1] states the units of `x`, so integers then keep their values.
    """
    box = as_box(box)
    points = as_points(x, rescale=rescale and (box is None or box.is_unit))
    if box is None:
        return points, None
    least, most = points.aminmax()
    if box.is_unit:
        if least < 0 or most > 1:
            raise InputError(
                f"pixels must lie in the range [0, 1], but x spans [{least:g}, {most:g}]. Divide "
                "0..255 images by 255. For other data pass box=(low, high), or box=False."
            )
        return points, box
    low, high = (torch.as_tensor(end, dtype=torch.float64).cpu() for end in (box.low, box.high))
    if low.ndim:
        least, most = points.flatten(1).aminmax(dim=0)
        low, high = (_flat_bound(end, points.shape[1:]) for end in (low, high))
    least, most, slack = least.cpu().double(), most.cpu().double(), _ROUNDING * (high - low)
    outside = (least < low.to(points.dtype) - slack) | (most > high.to(points.dtype) + slack)
    if outside.any():
        place = int(outside.flatten().nonzero()[0])
        found = [float(part.flatten()[place]) for part in (least, most, low, high)]
        where = f"value {place} of x" if low.ndim else "x"
        raise InputError(
            "{} spans [{:g}, {:g}], outside the box [{:g}, {:g}]".format(where, *found)
        )
    low, high = low.minimum(least), high.maximum(most)
    return points, Box(low, high) if low.ndim else Box(float(low), float(high))


def _flat_bound(bound: Tensor, shape: torch.Size) -> Tensor:
    if bound.shape == (shape.numel(),):
        return bound
    try:
        return bound.expand(1, *shape).flatten()
    except RuntimeError as error:
        raise InputError(
            f"the box's bounds, shaped {tuple(bound.shape)}, must broadcast to one example, "
            f"{tuple(shape)}. Shape the bounds of channels like (C, 1, 1)."
        ) from error


def read_labels(y: Any, count: int) -> np.ndarray:
    """Return a label for each example, (N,), as text or as whole numbers of any type.

    `y` may also be a column, or one-hot rows. A one-hot row's label is the position of its 1.
    """
    labels = as_array(y.toarray() if hasattr(y, "toarray") else y, "y")
    if labels.shape == (count, 1):
        labels = labels[:, 0]
    elif labels.ndim == 2 and len(labels) == count:
        if not (np.isin(labels, (0, 1)).all() and ((labels == 1).sum(1) == 1).all()):
            raise InputError(f"y is shaped {labels.shape}, but its rows are not one-hot")
        labels = labels.argmax(1)
    if labels.shape != (count,):
        raise InputError(f"y must hold one label for each of {count} examples, not {labels.shape}")
    if labels.dtype.kind == "S":
        return np.char.decode(labels, "utf-8", "backslashreplace")
    is_whole = labels.dtype.kind in "biuf" and np.isfinite(labels).all() and not (labels % 1).any()
    if not (is_whole or labels.dtype.kind == "U"):
        raise InputError("labels must be whole numbers or text, with none missing")
    return labels


def as_labels(y: Any, count: int) -> np.ndarray:
    """Return the labels of `read_labels`, with numbers as int64."""
    labels = read_labels(y, count)
    if labels.dtype.kind == "U":
        return labels
    if labels.size and not -(2**63) <= int(labels.min()) <= int(labels.max()) < 2**63:
        raise InputError("y holds labels too large for 64-bit integers. Pass the labels as text.")
    return labels.astype(np.int64)


def find_classes(y: Any, count: int) -> tuple[list[Any], Tensor]:
    """Return the sorted classes of training labels, and each label's place among them."""
    classes, places = np.unique(as_labels(y, count), return_inverse=True)
    return classes.tolist(), torch.from_numpy(places)


def usual_classes(y: Any, count: int, size: int) -> list[Any]:
    """Return the classes of a model that scores `size` classes, and does not name them.

    The classes are 0 to `size` - 1. If `size` is 2, any two labels in `y` will do, in sorted order.
    """
    found, _ = find_classes(y, count)
    if size == 2 and len(found) == 2:
        return found
    if set(found) <= set(range(size)) or (size == 2 and found == [-1]):
        return list(range(size))
    if size == 2:
        raise InputError(
            f"binary labels must be -1 and +1, or hold both of two classes, not {found[:10]}"
        )
    raise InputError(
        f"the model scores {size} classes, so labels must be 0 to {size - 1}, but y holds "
        f"{found[0]!r} to {found[-1]!r}. Give the label of each score as classes=[...]."
    )


def class_indices(y: Any, count: int, classes: Sequence[Any] | np.ndarray) -> Tensor:
    """Return each label's place among a model's `classes`, from 0 to K - 1.

    For two named classes, such as cat and dog, `y` may also hold -1 and +1, or 0 and 1.
    """
    found, places = find_classes(y, count)
    known = as_labels(classes, len(classes)).tolist()
    width = np.shape(y)[1] if np.ndim(y) == 2 else 1
    if 1 < width == len(known):
        known = list(range(width))
    elif 1 < width < len(known):
        raise InputError(f"y is one-hot in {width} columns, but there are {len(known)} classes")
    elif len(known) == 2 and _may_be_signs(known):
        known = next((pair for pair in ([-1, 1], [0, 1]) if set(found) <= set(pair)), known)
    index = {label: place for place, label in enumerate(known)}
    if unknown := [label for label in found if label not in index]:
        raise InputError(f"y holds {unknown[0]!r}, but the model's classes are {known!r:.200}")
    return torch.tensor([index[label] for label in found])[places]


def _may_be_signs(classes: list[Any]) -> bool:
    names = not any(str(label).lstrip("+-").isdigit() for label in classes)
    return names or classes in ([-1, 1], [0, 1])


def as_signs(y: Any, count: int, classes: Sequence[Any] | np.ndarray | None = None) -> Tensor:
    """Return binary labels as -1 and +1. The later of the two classes is +1."""
    classes = usual_classes(y, count, 2) if classes is None else classes
    signs = 2 * class_indices(y, count, classes) - 1
    return signs.to(y.device) if isinstance(y, Tensor) else signs


def as_radius(eps: Any, name: str = "eps", positive: bool = False) -> float:
    """Read a number, text such as "8/255", or a tensor, array or list that holds one radius."""
    try:
        values = np.unique(as_array(eps, name))
        radii = {parse_number(str(value)) for value in values.tolist()}
    except (TypeError, ValueError, ZeroDivisionError):
        radii = set()
    if len(radii) > 1:
        raise InputError(
            f"{name} must be one radius, not {len(radii)}. For accuracy at several, compare each "
            "with the `distance` of one evaluation, or with the radii of `certify`."
        )
    radius = radii.pop() if radii else math.nan
    if not 0 <= radius < math.inf or (positive and radius == 0):
        kind = "positive" if positive else "non-negative"
        raise InputError(f'{name} must be a {kind} number, like 0.5 or "8/255", not {eps!r:.80}')
    return radius


def as_norm(norm: Any) -> str:
    """Return "l2" or "linf", for any usual spelling: "L2", 2, "Linf", "l_inf", infinity."""
    word = str(norm.tolist() if isinstance(norm, Tensor) else norm).strip().lower()
    if (word := re.sub(r"^l[-_ ]?", "", word)) not in _NORMS:
        raise InputError(f"norm must be 'l2' or 'linf', not {norm!r}")
    return _NORMS[word]


def require_positive(**numbers: float) -> None:
    for name, value in numbers.items():
        if not (hasattr(value, "__float__") and value > 0 and math.isfinite(value)):
            raise InputError(f"{name} must be a positive number, not {value!r}")
