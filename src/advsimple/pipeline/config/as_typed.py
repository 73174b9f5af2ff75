"""Undoing what YAML and the command line make of a value: `010` as 8, `2024_01` as 202401."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from advsimple.errors import InputError

_MOST_VALUES = 100_000


def as_typed(given: dict[str, Any], files: Iterable[Path], words: Iterable[str]) -> dict[str, Any]:
    """Give each number and truth value back its spelling, for its key's own type to read.

    `given` was read from these config files and these words of a command line.
    """
    require_modest(given)
    assigned = dict(word.partition("=")[::2] for word in words if "=" in word)
    spellings = [yaml.load(Path(file).read_bytes(), yaml.BaseLoader) for file in files]
    spellings.append({key: _spelling(assigned[key]) for key in assigned.keys() & given.keys()})
    return _respelt(given, spellings)


def require_modest(given: Any) -> None:
    waiting = [given]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return
        if isinstance(value := waiting.pop(), dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    raise InputError(f"it holds over {_MOST_VALUES:,} values once its aliases are expanded.")


def _spelling(text: str) -> Any:
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError:
        return text


def _respelt(value: Any, spellings: list[Any]) -> Any:
    """`spellings` are what each source has at this place, the last winning."""
    if isinstance(value, dict):
        maps = [spelling for spelling in spellings if isinstance(spelling, dict)]
        # An anchor's keys lie under `<<`.
        maps = [part for whole in maps for part in (*_merged(whole), whole)]
        keys = {key: _respelt(key, [name for part in maps for name in part]) for key in value}
        return {
            name: value[key]
            # A factory's arguments have no type but YAML's.
            if name == "arguments"
            else _respelt(value[key], [part[name] for part in maps if name in part])
            for key, name in keys.items()
        }
    if isinstance(value, list):
        lists = [s for s in spellings if isinstance(s, list) and len(s) == len(value)]
        return [_respelt(item, [s[index] for s in lists]) for index, item in enumerate(value)]
    if value is None or isinstance(value, str):
        return value
    texts = (text for text in reversed(spellings) if isinstance(text, str))
    return next((text for text in texts if _reads_as(text, value)), value)


def _merged(mapping: dict[str, Any]) -> list[dict[str, Any]]:
    parts = mapping.get("<<", [])
    return [
        part for part in (parts if isinstance(parts, list) else [parts]) if isinstance(part, dict)
    ]


def _reads_as(text: str, value: Any) -> bool:
    for read in (yaml.safe_load, float):
        with suppress(ValueError, yaml.YAMLError):
            if read(text) == value:
                return True
    return False
