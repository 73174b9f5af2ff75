"""What a run prints: a line for each job, in place of the scheduler's blocks."""

import atexit
import logging
import re
import sys
import textwrap
import time
from collections import Counter
from pathlib import Path
from typing import Any

from advsimple.pipeline.plan.plan import Plan

_CHATTER = re.compile(
    r"Building DAG|Using shell|Select jobs|Execute \d|Assuming unrestricted|host: "
    r"|Conda environments: |Reasons:|    |This was a dry-run|Removing output files|Shutting down"
    r"|Exiting because|.*CalledProcessError",
    re.DOTALL,
)
_ERROR_LINE = re.compile(r"^\S+ \S+ ERROR ", re.MULTILINE)


class Console(logging.Filter):
    """A filter for the handler that prints Snakemake's records. Its log file keeps them all."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan, self._announced, self._finished = plan, False, ""
        # By job number: its title and its start; and for a failed one, its log.
        self._started: dict[int, tuple[str, float]] = {}
        self._failed: dict[int, Path] = {}
        atexit.register(self._explain_failures)

    def filter(self, record: Any) -> bool:
        match str(getattr(record, "event", "")).lower():
            case "run_info":
                if not self._announced:
                    self._announced = True
                    _say(self._summary(record.stats))
            case "job_info":
                job = self._plan.by_key.get(record.wildcards.get("key"))
                title = job.title if job else record.wildcards.get("path", record.rule_name)
                self._started[record.jobid] = title, time.monotonic()
            case "job_finished":
                title, start = self._started.get(record.job_id, ("", time.monotonic()))
                self._finished = f"{title} ({time.monotonic() - start:.0f} s)"
                self._failed.pop(record.job_id, None)
            case "progress":
                _say(f"[{record.done:>{len(str(record.total))}}/{record.total}] {self._finished}")
            case "job_error" if record.log:
                self._failed[record.jobid] = Path(record.log[0])
            case "job_started" | "resources_info" | "workflow_started":
                pass
            case _:
                return not _CHATTER.match(record.getMessage())
        return False

    def _summary(self, to_run: dict[str, int]) -> str:
        plan = self._plan
        cached = Counter(job.title.partition("/")[0] for job in plan.by_key.values() if job.current)
        drawn = [rule for rule in to_run if rule in plan.targets]
        lines = [
            f"{rule:<24}{count:>5}"
            for rule, count in to_run.items()
            if rule not in (*drawn, "all", "total")
        ]
        listings = {
            "To draw": drawn,
            "Cached for this config": [f"{count} {rule}" for rule, count in cached.items()],
        }
        lines += [
            textwrap.fill(f"{head}: {', '.join(items) or 'nothing'}.", 100)
            for head, items in listings.items()
        ]
        return "\n".join([f"{to_run['total']} jobs to run:", *lines])

    def _explain_failures(self) -> None:
        for number, log in self._failed.items():
            text = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
            *before, message = _ERROR_LINE.split(text)
            cause = (
                message.strip() if before else "It left no message. It may have run out of memory."
            )
            title, _ = self._started.get(number, ("A job", 0))
            _say(f"\n{title} failed: {cause}\nIts log is {log}")


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
