"""Partial work, kept so that an interrupted job resumes."""

import logging
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from advsimple.errors import InputError
from advsimple.storage.arrays import read_arrays, write_arrays

log = logging.getLogger("advsimple")


class Checkpoint:
    """Saved arrays, which load only under the same `key`: the job's settings, code and inputs."""

    def __init__(self, path: Path, key: str, seconds_between_saves: float = 30) -> None:
        self._path, self._key, self._interval = path, key, seconds_between_saves
        self._saved = time.monotonic()

    def part(self, number: int) -> "Checkpoint":
        """Return the checkpoint of one of several fits that a job makes in turn."""
        return Checkpoint(Path(f"{self._path}.{number}"), self._key, self._interval)

    def due(self) -> bool:
        return time.monotonic() - self._saved >= self._interval

    def save(self, arrays: Mapping[str, np.ndarray]) -> None:
        write_arrays(self._path, arrays, {"key": self._key})
        self._saved = time.monotonic()

    def load(self) -> dict[str, np.ndarray] | None:
        if not self._path.exists():
            return None
        try:
            arrays, header = read_arrays(self._path)
        except InputError:
            log.warning("The checkpoint %s is unreadable, so this job starts again", self._path)
            return None
        if header["key"] != self._key:
            return None
        log.info("Resuming from %s", self._path)
        return arrays

    def discard(self) -> None:
        self._path.unlink(missing_ok=True)
