"""Bringing results/<name>/ into line with the config."""

import filecmp
import logging
import os
import time
from contextlib import suppress
from pathlib import Path

from advsimple.options import Options
from advsimple.pipeline.plan.store import KEY, Result, copy, header_of, stored_path
from advsimple.storage.atomic import write_text


class Folder(Options):
    # Those that need attention. Each comes after those that it is made from.
    results: list[Result]
    # The text of keys.txt.
    listing: str


def needs_attention(result: Result) -> bool:
    """Say whether the result is outdated, or the store has no copy of it."""
    files = zip(result.files.values(), result.stored.values(), strict=True)
    return result.is_outdated() or any(own.exists() and not kept.exists() for own, kept in files)


def update(options: Folder, keys: Path) -> None:
    """Replace outdated results by stored ones, or remove them. No file's content is lost."""
    replaced = keys.parent / "replaced" / time.strftime("%Y-%m-%dT%H%M%S")
    for result in options.results:
        outdated = result.is_outdated()
        for name, path in result.files.items():
            stored = _store(name, path)
            if not (outdated and os.path.lexists(path)):
                continue
            if path.is_file() and not (stored and filecmp.cmp(path, stored, shallow=False)):
                copy(path, kept := replaced / path.relative_to(keys.parent))
                logging.getLogger("advsimple").warning("Moved %s to %s", path, kept)
            path.unlink()
        if outdated and result.can_be_restored():
            result.restore()
    write_text(keys, options.listing)


def _store(name: str, path: Path) -> Path | None:
    """Copy a file into the store unless its key is there, and return its place there."""
    if not KEY.fullmatch(key := str(header_of(path).get("key"))):
        return None
    if not header_of(stored := stored_path(key, name, path)):
        # A forced job may have removed it meanwhile.
        with suppress(FileNotFoundError):
            copy(path, stored)
    return stored
