"""Running one job from its description: reuse the stored result, or make and store it."""

import inspect
import logging
import sys
import time
from datetime import timedelta
from pathlib import Path
from pkgutil import resolve_name

from pydantic import TypeAdapter

from advsimple.errors import InputError
from advsimple.pipeline.plan.files_read import FilesRead
from advsimple.pipeline.plan.job import JobContext, JobDescription
from advsimple.pipeline.plan.keys import content_hash
from advsimple.pipeline.plan.store import KEYS, STORE, Result, copy, seal
from advsimple.runtime.memory import is_out_of_memory, peak_bytes, shrinking
from advsimple.storage.atomic import write_text
from advsimple.storage.header import encode_header

_QUIET_SECONDS = 300
_CHANGED_INPUTS = "This job's inputs have changed since the run began. Run snakemake again."
_TALKATIVE = ("download", "prepare", "preflight")

log = logging.getLogger("advsimple")


def main(description: str, log_file: str) -> None:
    job = JobDescription.model_validate_json(Path(description).read_bytes())
    _start_logging(job.title, Path(log_file))
    try:
        if job.result is None:
            call(job)
        elif job.result.is_measurement:
            _make_or_reuse(job, job.result, Path(log_file))
        else:
            benchmark = job.home / "benchmarks/reporting" / f"{job.title}.tsv"
            write_text(benchmark, _make(job, job.result))
    except Exception as error:
        if isinstance(error, InputError | OSError):
            log.error("%s", error)
        elif is_out_of_memory(error):
            log.error("There is not enough memory. Use a smaller model, or fewer images.")
        else:
            log.exception("Unexpected failure")
        sys.exit(1)


def call(job: JobDescription, context: JobContext | None = None) -> None:
    """Call the job's function with the arguments it names, and write any figure or table."""
    function, (kind, text) = resolve_name(job.function), job.options
    options = resolve_name(kind).model_validate_json(text)
    for path, expected in job.contents.items():
        if content_hash(path) != expected:
            raise InputError(f"{path} has changed since this run began. Run snakemake again.")
    arguments = {"context": context, "options": options, "execution": job.execution} | job.outputs
    parameters = inspect.signature(function).parameters
    for name in job.inputs.keys() & parameters.keys():
        arguments[name] = TypeAdapter(parameters[name].annotation).validate_python(job.inputs[name])
    shown = function(**{name: arguments[name] for name in arguments.keys() & parameters.keys()})
    if shown is not None:
        assert job.result is not None
        noted = options.model_copy(update={"data_notes": job.result.data_notes()})
        shown.write([path for name, path in job.outputs.items() if name != "provenance"], noted)
        if context:
            header = context.provenance(options) | {"checksum": job.result.checksums()}
            write_text(job.outputs["provenance"], encode_header(header))


def _make_or_reuse(job: JobDescription, result: Result, log_file: Path) -> None:
    """No lock is taken: two jobs of one key write equal files, and each file appears whole."""
    stored_log, benchmark = (STORE / result.key / name for name in ("job.log", "benchmark.tsv"))
    keys, started = job.home / KEYS, time.time()
    if job.forced or not result.can_be_restored():
        write_text(benchmark, _make(job.model_copy(update={"outputs": result.stored}), result))
        for path in result.stored.values():
            seal(path)
        copy(log_file, stored_log)
    elif stored_log.exists():
        # The log is open, and Windows cannot replace an open file.
        log_file.write_bytes(stored_log.read_bytes())
    # A job can outlive a run that was killed, and must then leave the next run's files alone.
    listing = keys.read_text("utf-8") if keys.exists() and keys.stat().st_mtime > started else ""
    if listing and result.key not in listing:
        raise InputError(f"Another run now uses {job.home}. Give each run its own `name`.")
    result.restore()
    if benchmark.exists():
        copy(benchmark, job.home / "benchmarks" / f"{job.title}.tsv")


def _make(job: JobDescription, result: Result) -> str:
    """Run the job, and return its benchmark. Snakemake's own would miss a forked job's memory."""
    log.debug("Making %s, with jobs_per_gpu=%d", job.title, job.execution.jobs_per_gpu)
    start, inputs = time.monotonic(), result.inputs_digest()
    if not inputs:
        raise InputError(_CHANGED_INPUTS)
    resolve_name(job.function)  # Importing torch would be slow once FilesRead is watching.
    files_read = FilesRead() if job.runs_user_code else dict
    folder, notes = STORE / result.key, result.data_notes()
    context = JobContext(result.key, job.code, folder, inputs, job.execution, files_read, notes)
    # A job that runs out of memory starts again from its checkpoint, with smaller blocks.
    shrinking(lambda: call(job, context))
    if result.inputs_digest() != inputs:
        for path in job.outputs.values():
            path.unlink(missing_ok=True)
        raise InputError(_CHANGED_INPUTS)
    seconds, cpu, megabytes = time.monotonic() - start, time.process_time(), peak_bytes() / 1e6
    log.debug("Done: %.0f s of CPU, %.0f MB at peak", cpu, megabytes)
    row = f"{seconds:.2f}\t{timedelta(seconds=round(seconds))}\t{megabytes:.0f}\t{cpu:.2f}"
    return f"s\th:m:s\tmax_rss\tcpu_time\n{row}\n"


def _start_logging(title: str, log_file: Path) -> None:
    file, console = logging.FileHandler(log_file, "w", "utf-8"), logging.StreamHandler()
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    console.setFormatter(logging.Formatter(f"[{title}] %(message)s"))
    logging.basicConfig(handlers=[file, console])
    logging.captureWarnings(True)
    log.setLevel(logging.DEBUG)
    # Most jobs say nothing but warnings. A long one shows now and then that it is alive.
    shown = time.monotonic()

    def worth_showing(record: logging.LogRecord) -> bool:
        nonlocal shown
        if record.levelno == logging.INFO and time.monotonic() > shown + _QUIET_SECONDS:
            shown = time.monotonic()
            return True
        return record.levelno >= (logging.INFO if title.startswith(_TALKATIVE) else logging.WARNING)

    console.addFilter(worth_showing)
