"""The error that a user can act on, and the checks of single words and numbers that raise it."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral, Real


class InputError(ValueError):
    """A setting, a file or an argument cannot work. The workflow prints just the message."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """Return the valid choice that is spelt most like `word`."""
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]


def unknown(word: object, choices: Iterable[str]) -> str:
    """Say that `word` is none of `choices`. Suggest a choice that is spelt much alike."""
    valid = list(choices)
    close = difflib.get_close_matches(str(word), valid, n=1, cutoff=0.65)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return f"{word!r} is unknown.{hint} Valid: {', '.join(valid) or 'none'}."


def require_choice(where: str, word: object, choices: Iterable[str]) -> None:
    if word not in (valid := list(choices)):
        raise InputError(f"{where}: {unknown(word, valid)}")


def require_number(name: str, value: float, low: float, high: float = math.inf) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and low <= value <= high):
        allowed = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a finite number {allowed}, not {value!r}.")


def require_count(name: str, value: int, low: int) -> None:
    if not (isinstance(value, Integral) and value >= low):
        raise InputError(f"{name} must be a whole number of at least {low}, not {value!r}.")


def parse_number(text: str) -> float:
    """Read "0.5", "1e-3" or a fraction such as "8/255"."""
    numerator, slash, denominator = text.partition("/")
    return float(numerator) / float(denominator) if slash else float(numerator)
