"""Progress of long loops, as log lines: parallel jobs and cluster logs cannot share a bar."""

import logging
import time

_SECONDS_BETWEEN_LINES = 15
log = logging.getLogger("advsimple")


class Progress:
    def __init__(self, task: str) -> None:
        self._task = task
        self._started = self._shown = time.monotonic()

    def report(self, state: str) -> None:
        now = time.monotonic()
        if now - self._shown >= _SECONDS_BETWEEN_LINES:
            self._shown = now
            log.info("%s: %s (%.0f s)", self._task, state, now - self._started)
