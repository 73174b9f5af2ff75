"""Finding the affine map that a function computes, by running it on a stand-in for its input.

The stand-in supports affine operations alone. The function cannot tell the stand-in from a real
array, because the function may not branch, and sees only constants and pure functions.
"""

import dis
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import getattr_static
from types import CellType, FunctionType, MappingProxyType, MethodType
from typing import Any

import numpy as np
from scipy import sparse

from advsimple.scikit.affine import Affine

# A traced batch has this many examples, so that code which mixes them is noticed.
EXAMPLES = 7
# Stands for the number of examples, which a function may only pass on to `reshape`.
_BATCH = object()
# Instructions that neither jump, compare, import, nor assign to anything but a local variable.
_STRAIGHT = re.compile(
    "(LOAD|STORE)_FAST.*|LOAD_(CONST|SMALL_INT|GLOBAL|DEREF|ATTR|METHOD)|RETURN_(VALUE|CONST)"
    "|BINARY_.*|UNARY_NEGATIVE|BUILD_(TUPLE|LIST|SLICE)|LIST_EXTEND|UNPACK_SEQUENCE|(PRE)?CALL(_KW)?"
    "|KW_NAMES|PUSH_NULL|POP_TOP|COPY|COPY_FREE_VARS|SWAP|RESUME|NOP|EXTENDED_ARG"
)


@dataclass(frozen=True, eq=False)
class Traced(np.lib.mixins.NDArrayOperatorsMixin):
    """A batch whose values are the outputs of `affine`, computed in `precision`.

    `places` is a real array or data frame with the batch's shape, so that numpy and pandas do the
    indexing and broadcasting. Example r's output j, out of m, is marked by r * m + j.
    """

    affine: Affine
    places: Any
    precision: Any

    @classmethod
    def of(cls, affine: Affine, like: Any, precision: Any) -> "Traced":
        """Lay the outputs of `affine` out in order, in the shape and columns of `like`."""
        numbers = np.arange(like.size, dtype=float).reshape(like.shape)
        return cls(affine, np.isnan(like) * 0 + numbers, precision)

    @property
    def shape(self) -> tuple[Any, ...]:
        return (_BATCH, *self.places.shape[1:])

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise TypeError("it needs the values of x")

    def __getitem__(self, index: Any) -> "Traced":
        rows = index[0] if isinstance(index, tuple) else index
        if isinstance(rows, slice) and rows != slice(None):
            raise TypeError("it picks some of the examples")
        return replace(self, places=self.places[index])

    def reshape(self, *shape: Any) -> "Traced":
        sizes = [len(self.places) if n is _BATCH else n for n in np.hstack(shape)]
        return replace(self, places=self.places.reshape(sizes))

    def astype(self, dtype: Any) -> "Traced":
        if np.dtype(dtype) not in (np.float32, np.float64):
            raise TypeError(f"it rounds to {np.dtype(dtype)}")
        return replace(self, precision=np.dtype(dtype).type) * 1

    def to_numpy(self, dtype: Any = None) -> "Traced":
        return replace(self, places=np.asarray(self.places)).astype(dtype or self.precision)

    values = property(to_numpy)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> "Traced":
        if options or method != "__call__":
            raise TypeError("it works in place, or reduces x")
        first, last = operands[0], operands[-1]
        if ufunc is np.negative:
            return first * -1
        if ufunc is np.subtract:
            return first + -(last if isinstance(last, Traced) else np.asarray(last, float))
        if ufunc is np.add:
            return self._plus(last if first is self else first)
        if ufunc is np.multiply:
            return self._times(last if first is self else first)
        if ufunc is np.divide and last is not self:
            return self._times(1 / np.asarray(last, float))
        if ufunc is np.matmul and last is not self and self.places.ndim > 1 and np.ndim(last) < 3:
            columns = np.asarray(last).reshape(len(last), -1)
            blocks = sparse.eye_array(self.places[:1].size // len(last))
            matrix = columns if self.places.ndim == 2 else sparse.kron(blocks, columns)
            return self._then(matrix, 0, self.places @ np.zeros(np.shape(last)))
        raise TypeError(f"it applies {ufunc.__name__} to x")

    def _times(self, factor: Any) -> "Traced":
        spread, factors = self._broadcast(np.asarray(factor, float))
        return spread._then(sparse.diags_array(_of_one_example(factors)), 0, factors)

    def _plus(self, other: Any) -> "Traced":
        if not isinstance(other, Traced):
            spread, terms = self._broadcast(np.asarray(other, float))
            return spread._then(sparse.eye_array(terms[:1].size), _of_one_example(terms), terms)
        spread, places = self._broadcast(other.places)
        same, both = sparse.eye_array(places[:1].size), [spread, replace(other, places=places)]
        flat = hstack([each.to_numpy().reshape(_BATCH, -1) for each in both])
        return flat._then(sparse.vstack([same, same]), 0, places)

    def _broadcast(self, other: Any) -> tuple["Traced", Any]:
        return replace(self, places=self.places + 0 * other), 0 * self.places + other

    def _then(self, matrix: Any, offset: Any, like: Any) -> "Traced":
        affine = self.outputs().then(Affine.of(matrix, offset, self.precision))
        return Traced.of(affine, like, self.precision)

    def outputs(self) -> Affine:
        """Return the map from a flattened example to its flattened values."""
        places = np.asarray(self.places).reshape(len(self.places), -1)
        starts = np.arange(len(places))[:, None] * len(self.affine.offset)
        return self.affine.select(_of_one_example(places - starts).astype(int))


def _of_one_example(values: Any) -> np.ndarray:
    rows = np.asarray(values).reshape(len(values), -1)
    if len(rows) != EXAMPLES or (rows != rows[0]).any():
        raise TypeError("it does not treat each example alone and alike")
    return rows[0]


def hstack(parts: list[Traced]) -> Traced:
    joined = Affine.side_by_side([part.outputs() for part in parts])
    if any(part.places.ndim != 2 for part in parts):
        raise TypeError("it stacks arrays that are not flat")
    precision = np.float32 if any(part.precision == np.float32 for part in parts) else np.float64
    return Traced.of(joined, np.hstack([part.places for part in parts]), precision)


def _as_array(x: Any, dtype: Any = None) -> Any:
    return x.to_numpy(dtype) if isinstance(x, Traced) else confined(np.array(x, dtype))


# Traced code gets each value in place of its key. numpy's ufuncs call `Traced` by themselves.
_STAND_INS: dict[Any, Callable[..., Any]] = {
    len: lambda x: _BATCH if isinstance(x, Traced) else len(x),
    np.hstack: hstack,
    np.array: _as_array,
    np.asarray: _as_array,
}


class _FixedList(list[Any]):
    __iadd__ = __imul__ = append = extend = insert = pop = remove = reverse = sort = clear = None  # type: ignore[assignment]


def confined(value: Any) -> Any:
    """Return `value` as traced code may see it: with no way to branch, or to change any state."""
    kind = type(value)
    if kind in (bool, int, float, str, slice, type(None)) or isinstance(value, np.number):
        return value
    if kind is np.ndarray and not value.dtype.hasobject:
        return np.broadcast_to(value, value.shape)  # A read-only view
    if kind in (list, tuple):
        return (_FixedList if kind is list else tuple)(map(confined, value))
    if kind is dict:
        return MappingProxyType({key: confined(each) for key, each in value.items()})
    if kind is MethodType:
        return MethodType(confined(value.__func__), confined(value.__self__))
    if kind is FunctionType:
        return _confined_function(value)
    is_ufunc = kind is np.ufunc and value is getattr(np, value.__name__, None)
    if is_ufunc or (kind is type and value in (float, np.float32, np.float64)):
        return value
    return next((ours for real, ours in _STAND_INS.items() if real is value), _Object(value))


def _confined_function(function: Any) -> FunctionType:
    code, steps = function.__code__, list(dis.get_instructions(function))
    if not all(_STRAIGHT.fullmatch(step.opname) for step in steps) or "__" in str(code.co_names):
        raise TypeError(f"{code.co_name} is more than plain arithmetic without branches")
    visible = function.__builtins__ | function.__globals__
    names = {s.argval: confined(visible[s.argval]) for s in steps if s.opname == "LOAD_GLOBAL"}
    # Only numpy's own imports read this, since every name of the code is already bound.
    names["__builtins__"] = function.__builtins__
    cells = tuple(CellType(confined(cell.cell_contents)) for cell in function.__closure__ or ())
    return FunctionType(code, names, None, confined(function.__defaults__), cells)


class _Object:
    """Any other object or module. It shows its stored attributes, and cannot be called."""

    def __init__(self, value: Any) -> None:
        self.__value = value

    def __getattr__(self, name: str) -> Any:
        stored = getattr_static(self.__value, name)
        return confined(getattr(self.__value, name) if type(stored) is FunctionType else stored)

    def __call__(self, *_: Any, **__: Any) -> Any:
        raise TypeError(f"it calls {self.__value!r:.60}")
