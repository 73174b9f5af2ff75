"""The errors that a user can act on. The workflow prints them without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """A setting, a file or an argument cannot work. The message names the cause."""


def nearest(word: str, choices: Iterable[str]) -> str:
    """Return the valid choice that is spelt most like `word`."""
    return difflib.get_close_matches(word, list(choices), n=1, cutoff=0)[0]
