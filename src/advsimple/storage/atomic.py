"""Writes that leave either the whole file or nothing, and a lock for one writer at a time."""

import glob
import logging
import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import SoftFileLease, Timeout

_ABANDONED_SECONDS = 3600
_LEASE_SECONDS = 60.0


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
        # Remove the scratch files of killed writers. A recent file may belong to a live writer.
        for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
            with suppress(OSError):
                if leftover.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    leftover.unlink()


def write_text(path: str | Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


@contextmanager
def writing_alone(path: Path) -> Iterator[None]:
    """Wait until no other process is writing `path`, and log any wait.

    Some cluster file systems have no `flock`, so this uses a lease. Its holder keeps renewing the
    lease, which runs out if the holder is killed. A suspended holder can lose the lease too, so
    the file should still be written atomically.
    """
    lease = SoftFileLease(path.with_name(f".{path.name}.lease"), lease_duration=_LEASE_SECONDS)
    try:
        lease.acquire(timeout=0)
    except Timeout:
        logging.getLogger("advsimple").warning(
            "Waiting for another process that is writing %s. If that process has died, this job "
            "takes over within %.0f s.",
            path,
            _LEASE_SECONDS,
        )
        lease.acquire()
    try:
        yield
    finally:
        lease.release()
