"""Running one job from the order that the plan wrote for it."""

import inspect
import logging
import re
import sys
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from filelock import FileLock
from pydantic import BaseModel, TypeAdapter

from advsimple.errors import InputError
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.plan.context import JobContext
from advsimple.pipeline.plan.keys import content_hash
from advsimple.pipeline.plan.store import Receipt, set_links
from advsimple.runtime.memory import peak_bytes

_QUIET_SECONDS = 300
_TALKATIVE = ("download", "prepare")

log = logging.getLogger("advsimple")


class Order(BaseModel):
    title: str
    code: str
    site: Execution
    # Empty if the order is only to set the links.
    function: str
    # The options' class, and their JSON.
    options: tuple[str, str]
    inputs: dict[str, Any]
    outputs: dict[str, Path]
    receipt: Receipt
    links: dict[Path, Path]
    # The hash that each file had when the key was made.
    contents: dict[Path, str]


def main(order_file: Path, log_file: Path) -> None:
    order = Order.model_validate_json(order_file.read_bytes())
    file, console = logging.FileHandler(log_file, encoding="utf-8"), logging.StreamHandler()
    file.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    console.setFormatter(logging.Formatter(f"[{order.title}] %(message)s"))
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
        return record.levelno >= (
            logging.INFO if order.title.startswith(_TALKATIVE) else logging.WARNING
        )

    console.addFilter(worth_showing)
    try:
        set_links(order.links)
        if order.function:
            _make(order)
    except (InputError, OSError) as error:
        log.error("%s", error)
        sys.exit(1)
    except Exception as error:
        if isinstance(error, MemoryError) or re.search("allocate memory|out of memory", str(error)):
            log.error("There is not enough memory. Use a smaller model, or fewer images.")
            sys.exit(1)
        log.exception("Unexpected failure")
        sys.exit(1)
    # Snakemake's benchmark takes a sample only now and then, and misses short peaks.
    if (peak := peak_bytes()) > 0:
        log.debug("Done: %.0f s of CPU, %d MB at peak", time.process_time(), peak / 1e6)


def _make(order: Order) -> None:
    receipt, outputs = order.receipt, order.outputs.values()
    receipt.folder.mkdir(parents=True, exist_ok=True)
    # Another run, or what is left of a killed one, may be making the same result.
    with FileLock(receipt.folder / ".lock"):
        if receipt.holds() and all(path.exists() for path in outputs):
            return
        receipt.tear_up()
        run = JobContext(receipt.key, order.code, receipt.folder, receipt.sources(), order.site)
        call(order, run)
        receipt.issue(order.title, run.inputs, outputs)


def call(order: Order, run: JobContext | None = None) -> None:
    """Call the function with what it names. A figure or a table is returned, and written here."""
    function, (kind, text) = resolve_name(order.function), order.options
    options = resolve_name(kind).model_validate_json(text)
    for path, content in order.contents.items():
        if content_hash(path) != content:
            raise InputError(f"{path} has changed since this run began. Run it again.")
    arguments = {"context": run, "options": options} | order.outputs
    parameters = inspect.signature(function).parameters
    for name in order.inputs.keys() & parameters.keys():
        arguments[name] = TypeAdapter(parameters[name].annotation).validate_python(
            order.inputs[name]
        )
    shown = function(**{name: arguments[name] for name in arguments.keys() & parameters.keys()})
    if shown is not None:
        shown.write(order.outputs.values(), options)
