"""The attacks whose worst case `evaluate` reports."""

import functools
from typing import Any, NamedTuple

from advsimple.attacks.curved import curve_duels
from advsimple.attacks.custom import custom
from advsimple.attacks.grid import rounding
from advsimple.attacks.hop_skip_jump import hop_skip_jump
from advsimple.attacks.ledger import Attack
from advsimple.attacks.masking import gradient_check
from advsimple.attacks.minimal_norm import bisection, exact, minimal_norm, polish, rescaled
from advsimple.attacks.pgd import apgd, finite_differences, pgd
from advsimple.attacks.ripples import ripples
from advsimple.attacks.square import square, square_probe
from advsimple.errors import InputError

# Each attack skips the models that it does not suit, and the images that need no more work.
STRONGEST: list[Attack] = [
    exact,
    ripples,
    apgd,
    curve_duels,
    bisection,
    minimal_norm,
    rescaled,
    square_probe,
    finite_differences,
    square,
    hop_skip_jump,
]
# The attacks that a user can name. The two left out need the results of earlier attacks.
NAMED = {run.__name__: run for run in (pgd, *STRONGEST) if run not in (rescaled, square_probe)}


class Member(NamedTuple):
    name: str
    attack: Attack
    by_name: bool = False


def suite(wanted: Any, distances: bool, bits: int | None = None) -> list[Member]:
    """Return what to run for `evaluate`'s `attack`: a name, a function, or a list of those."""
    members = [Member("gradient_check", gradient_check)]
    for entry in wanted if isinstance(wanted, list | tuple) and wanted else [wanted]:
        if callable(entry):
            name = _free_name(entry, {*NAMED, "rounding", *(member.name for member in members)})
            members.append(Member(name, functools.partial(custom, entry), by_name=True))
        elif isinstance(entry, str) and entry in NAMED:
            members.append(Member(entry, NAMED[entry], by_name=True))
        elif isinstance(entry, str) and entry == "strongest":
            members += [Member(attack.__name__, attack) for attack in _strongest(distances)]
        else:
            raise InputError(
                f"attack must be one of {('strongest', *NAMED)}, a function "
                f"(model, x, y, eps) -> images, or a list of those, not {entry!r}"
            )
    if distances and any(member.attack is minimal_norm for member in members):
        members.append(Member("minimal_norm", polish))
    if bits:
        members.append(Member("rounding", functools.partial(rounding, bits)))
    return members


def _strongest(distances: bool) -> list[Attack]:
    """Order the suite. APGD breaks an image fastest, but `minimal_norm` gives its distance too."""
    attacks = list(STRONGEST)
    if distances:
        attacks.remove(minimal_norm)
        attacks.insert(attacks.index(apgd), minimal_norm)
    return attacks


def _free_name(function: Any, taken: set[str]) -> str:
    function = function.func if isinstance(function, functools.partial) else function
    stem = getattr(function, "__name__", type(function).__name__).replace("<lambda>", "custom")
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)
