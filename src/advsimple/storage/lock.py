"""Let one process at a time write a file, also across the nodes of a cluster."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import SoftFileLease, Timeout

_LEASE_SECONDS = 60.0


@contextmanager
def writing_alone(path: Path) -> Iterator[None]:
    """Wait until no other process is writing `path`, and log any wait.

    Some cluster file systems have no `flock`. A lease needs none: its holder keeps renewing it, so
    that of a killed process runs out. A holder that is suspended for as long can lose it too, so
    the file should still be written atomically.
    """
    lease = SoftFileLease(path.with_name(f".{path.name}.lease"), lease_duration=_LEASE_SECONDS)
    try:
        lease.acquire(timeout=0)
    except Timeout:
        logging.getLogger("advsimple").warning(
            "Waiting for another process that is writing %s. If it has died, this one takes over "
            "within %.0f s.",
            path,
            _LEASE_SECONDS,
        )
        lease.acquire()
    try:
        yield
    finally:
        lease.release()
