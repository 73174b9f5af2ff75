"""The order of a data set's classes, and which of them are on each side of its task."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from advsimple.errors import InputError, nearest

Chosen = Sequence[int | str] | int | str | None


def _is_number(name: str) -> bool:
    return re.fullmatch(r"[+-]?\d+", name) is not None


def are_numbers(names: Sequence[str]) -> bool:
    return all(map(_is_number, names))


def sorted_classes(labels: np.ndarray) -> tuple[str, ...]:
    names = np.unique(labels).tolist()
    if len(names) == 1:
        raise InputError(f"The data have only one class, {names[0]!r}. They need at least two.")
    return tuple(sorted(names, key=int) if are_numbers(names) else names)


def choose_sides(
    names: tuple[str, ...], positive: Chosen, negative: Chosen, classes: str | None
) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    """Return the class indices labelled +1 and -1, in the form that `Examples` keeps them."""
    if classes not in (None, "all"):
        raise InputError(
            f"classes can only be 'all', not {classes!r}. To keep some, set positive and negative."
        )
    if classes:
        if positive is not None or negative is not None:
            raise InputError("classes: all has no sides. Remove positive and negative, or classes.")
        return (), None
    if negative is None:
        upper_half = tuple(range(len(names) // 2, len(names)))
        return upper_half if positive is None else _indices("positive", positive, names), None
    below = _indices("negative", negative, names)
    rest = tuple(index for index in range(len(names)) if index not in below)
    above = rest if positive is None else _indices("positive", positive, names)
    if both := set(above) & set(below):
        raise InputError(f"The class {names[min(both)]!r} is in both positive and negative.")
    return above, None if above == rest else below


def _indices(key: str, chosen: Chosen, names: tuple[str, ...]) -> tuple[int, ...]:
    entries = [str(entry) for entry in np.array(chosen, dtype=object, ndmin=1)]
    # Where any label is a number itself, a number always means a label, never a position.
    index_of = {str(int(name)): index for index, name in enumerate(names) if _is_number(name)}
    index_of = index_of or {str(index): index for index in range(len(names))}
    # macOS spells accented folder names with other code points than a keyboard does.
    index_of |= {unicodedata.normalize("NFC", name): index for index, name in enumerate(names)}
    index_of |= {name: index for index, name in enumerate(names)}
    for entry in entries:
        if entry not in index_of:
            raise InputError(
                f"{key} names {entry!r}, which is not one of the classes ({', '.join(names)}). "
                f"Did you mean {nearest(entry, names)!r}?"
            )
    indices = tuple(sorted({index_of[entry] for entry in entries}))
    if len(indices) in (0, len(names)):
        raise InputError(
            f"{key} leaves one side of the split empty: it must name some of the classes "
            f"({', '.join(names)}), but not all."
        )
    return indices
