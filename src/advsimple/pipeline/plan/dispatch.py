"""Handing jobs to a scheduler that goes by dates, although only keys and receipts count here."""

import os
import tempfile
import time
from functools import cache
from pathlib import Path

from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.plan.job import Job, links_of
from advsimple.pipeline.plan.run import Order

# An input of every job. It is wound forward to make a stale job look out of date.
CLOCK = Path(".snakemake", "advsimple.clock")


@cache
def timed_inputs(job: Job, as_links: bool = False) -> dict[str, list[tuple[Path, bool]]]:
    """Return the job's inputs by name, each with whether its date should count.

    With `as_links`, this is the job that sets the links to `job`'s results.
    """
    inputs = {name: [need.path for need in needs] for name, needs in job.needs.items()}
    outputs, current = job.paths, job.current
    if as_links:
        inputs, outputs, current = (
            {"results": list(job.paths.values())},
            dict(job.outputs),
            job.linked,
        )
    made = [path.lstat().st_mtime for path in outputs.values() if os.path.lexists(path)]
    stale = bool(made) and not current
    # Snakemake dates a job by its benchmark too.
    if made and not as_links and job.benchmark.exists():
        made.append(job.benchmark.stat().st_mtime)
    if stale or not CLOCK.exists():
        CLOCK.parent.mkdir(exist_ok=True)
        CLOCK.write_text(str(time.time_ns()))
        # A result copied from another machine may lie in the future.
        os.utime(CLOCK, (time.time(), max(time.time(), *made, 0)))

    def counts(path: Path) -> bool:
        # Ignoring every date would also hide a forced rerun from the jobs that follow it.
        return not (made and current and path.exists() and path.stat().st_mtime > min(made))

    timed = {name: [(path, counts(path)) for path in paths] for name, paths in inputs.items()}
    return timed | {"clock": [(CLOCK, stale)]}


def order_file(job: Job, site: Execution, as_links: bool = False) -> str:
    """Write the job's order into the folder $ADVSIMPLE_ORDERS, and return its name there."""
    order = job.order(Execution.gather(site))
    if as_links:
        order |= {"function": "", "links": links_of(job.lineage)}
    name = f"{job.title.replace('/', '.')}.{job.key}{'.links' * as_links}.json"
    (orders_folder() / name).write_text(Order(**order).model_dump_json(), encoding="utf-8")
    return name


def orders_folder() -> Path:
    return Path(_folder().name)


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    # Each node of a cluster reads the workflow again, and so writes its own orders.
    folder = tempfile.TemporaryDirectory(prefix="advsimple-")
    os.environ["ADVSIMPLE_ORDERS"] = folder.name
    return folder
