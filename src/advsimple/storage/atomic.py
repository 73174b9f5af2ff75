"""Writes that leave either the whole file or nothing."""

import glob
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_ABANDONED_SECONDS = 3600


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path, which replaces `path` once the block has finished."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        # A full disk may only show when the data are flushed.
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
        # This clears what a killed writer left, but not the file of one that is still at work.
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
            with suppress(FileNotFoundError):
                if leftover.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    leftover.unlink()


def write_text(path: str | Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")
