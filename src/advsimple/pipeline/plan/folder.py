"""Bringing results/<name>/ and figures/<name>/ into line with the config."""

import filecmp
import logging
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from advsimple.errors import InputError
from advsimple.options import Options
from advsimple.pipeline.plan.keys import content_hash
from advsimple.pipeline.plan.store import KEY, STORE, Result, copy, header_of, seal, stored_path
from advsimple.storage.atomic import write_text

# Folders under results/<name>/: one for files that are moved aside, and three for jobs' records.
REPLACED, RECORDS = "replaced", ("logs", "benchmarks", "provenance")
_MOST_NAMED = 5


class Folder(Options):
    # The results that are outdated, or that the store lacks. Each comes after its inputs.
    results: list[Result]
    # The files that no job of the config makes.
    leftovers: list[Path]
    # The text of keys.txt.
    listing: str


def needs_attention(result: Result) -> bool:
    """Say whether the result is outdated, or is a measurement of which the store has no copy."""
    files = zip(result.files.values(), result.stored.values(), strict=True)
    is_unstored = any(own.exists() and not kept.exists() for own, kept in files)
    return result.is_outdated() or (result.is_measurement and is_unstored)


def find_leftovers(home: Path, figures: Path, expected: set[Path]) -> list[Path]:
    """Return the files that no job makes, and after them the folders that hold nothing else."""
    expected, found = expected.union(*(path.parents for path in expected)), dict[Path, None]()
    for folder in (home, figures):
        for path in sorted(set(folder.rglob("*")) - expected, reverse=True):
            # Hidden files belong to other programs, or are ours while they are being written.
            is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
            if is_hidden or path.is_relative_to(home / REPLACED):
                continue
            is_folder = path.is_dir() and not path.is_symlink()
            if path.is_file() or (is_folder and all(child in found for child in path.iterdir())):
                found[path] = None
    return list(found)


def update(options: Folder, keys: Path) -> None:
    """Replace outdated results by stored ones, and remove the rest. No file's content is lost."""
    remover = _Remover(keys.parent)
    for result in options.results:
        is_outdated = result.is_outdated()
        for name, path in result.files.items() if result.is_measurement else ():
            _store(name, path)
        if is_outdated:
            remover.remove(result.files.values())
            if result.is_measurement and result.can_be_restored():
                result.restore()
    remover.remove(options.leftovers)
    if moved := remover.moved:
        more = f" and {len(moved) - _MOST_NAMED} more" * (len(moved) > _MOST_NAMED)
        names = ", ".join(path.as_posix() for path in moved[:_MOST_NAMED])
        logging.getLogger("advsimple").warning("Moved %s%s to %s", names, more, remover.aside)
    write_text(keys, options.listing)


class _Remover:
    """Deletes the files that we can bring back, and moves all others aside."""

    def __init__(self, home: Path) -> None:
        self.aside, self.moved = home / REPLACED / time.strftime("%Y-%m-%dT%H%M%S"), list[Path]()
        self._home, headers = home, map(header_of, home.glob("provenance/*.json"))
        # The checksums of the figures and tables as we drew them.
        self._drawn = {each for header in headers for each in header.get("checksum", ())}

    def remove(self, paths: Iterable[Path]) -> None:
        for path in filter(os.path.lexists, paths):
            if path.is_file() and not self._can_come_back(path):
                is_result = path.is_relative_to(self._home)
                copy(path, self.aside / (path.relative_to(self._home) if is_result else path))
                self.moved.append(path)
            if path.is_dir() and not path.is_symlink():
                path.rmdir()
            else:
                path.unlink()

    def _can_come_back(self, path: Path) -> bool:
        if any(path.is_relative_to(self._home / records) for records in RECORDS):
            return True
        if KEY.fullmatch(key := str(header_of(path).get("key"))):
            copies = (STORE / key).glob(f"*{path.suffix}")
            return any(filecmp.cmp(path, stored, shallow=False) for stored in copies)
        return content_hash(path) in self._drawn


def _store(name: str, path: Path) -> None:
    """Copy a result into the store, unless its key is there or the file is damaged."""
    # Planning imports this module, and should not wait for numpy and pandas to load.
    from advsimple.storage.arrays import read_arrays
    from advsimple.storage.frames import read_frame

    key = str(header_of(path).get("key"))
    if KEY.fullmatch(key) and not header_of(stored := stored_path(key, name, path)):
        # A forced job may remove the file at any moment.
        with suppress(FileNotFoundError, InputError):
            if path.suffix != ".json":
                (read_frame if path.suffix == ".parquet" else read_arrays)(path)
            copy(path, stored)
            seal(stored)
