"""results/reference/, the committed measurements of one `full` run, and their figures."""

import json
import logging
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from advsimple.errors import InputError
from advsimple.pipeline.config.load import load_settings
from advsimple.pipeline.plan.commit import current_commit
from advsimple.pipeline.plan.job import Artifact, Job
from advsimple.pipeline.plan.plan import Plan
from advsimple.pipeline.plan.run import Order, call
from advsimple.pipeline.plan.store import RESULTS
from advsimple.storage.atomic import write_text

_NAME = "reference"
_MANIFEST = RESULTS / _NAME / "manifest.json"


def reference_plan(config: Path, style: dict[str, Any]) -> Plan:
    given = {"preset": "full", "style": style} if style else {"preset": "full"}
    return Plan(load_settings(config, given), _NAME)


def save(config: Path) -> None:
    """Copy what the figures and tables read, from the stored results of the unchanged preset."""
    needs = _measurements(reference_plan(config, {}))
    for need in needs.values():
        if not need.job.current:
            raise InputError(
                f"{need.job.title} is missing. Run the preset `full`, with no other keys."
            )
    shutil.rmtree(_MANIFEST.parent, ignore_errors=True)
    for path, need in needs.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        (_copy_packed if path.suffix == ".parquet" else shutil.copyfile)(need.path, path)
    keys = {path.as_posix(): need.job.key for path, need in needs.items()}
    write_text(_MANIFEST, json.dumps({"commit": current_commit(), "keys": keys}, indent=1) + "\n")


def redraw(config: Path, style: dict[str, Any], cores: int) -> None:
    plan = reference_plan(config, style)
    needs = _measurements(plan)
    for path in (_MANIFEST, *needs):
        if not path.exists():
            raise InputError(f"{path} is missing. The target `reference` makes it.")
    manifest = json.loads(_MANIFEST.read_bytes())
    if any(manifest["keys"].get(path.as_posix()) != need.job.key for path, need in needs.items()):
        print(
            f"The measuring code or its settings may differ from {manifest['commit']}.",
            file=sys.stderr,
        )

    with TemporaryDirectory() as scratch, ProcessPoolExecutor(cores) as pool:

        def place(job: Job, name: str) -> Path:
            # Only the report reads the tables' JSON.
            return Path(scratch, f"{job.title}.json") if name == "json" else job.outputs[name]

        def order(job: Job) -> Order:
            fields = job.order(plan.chain.config, lambda need: place(need.job, need.name))
            fields["outputs"] = {name: place(job, name) for name in job.outputs}
            if job.title == "report":
                view = job.options.model_copy(update={"commit": manifest["commit"]})
                fields["options"] = fields["options"][0], view.model_dump_json()
            return Order(**fields)

        plan.figures.mkdir(parents=True, exist_ok=True)
        *shown, claims, report = (order(plan.target(name)) for name in plan.targets)
        for stage in (shown, [claims], [report]):
            list(pool.map(call, stage))


def _copy_packed(source: Path, copy: Path) -> None:
    """Keep every value, in about half the space: these files live in git."""
    table = pq.read_table(source)
    numbers = [
        field.name
        for field in table.schema
        if field.type in (pa.float64(), pa.float32(), pa.int64())
    ]
    pq.write_table(
        table,
        copy,
        compression="zstd",
        compression_level=19,
        use_dictionary=False,
        use_byte_stream_split=numbers,
        write_page_checksum=True,
    )


def _measurements(plan: Plan) -> dict[Path, Artifact]:
    needs = (need for name in plan.targets for need in plan.target(name).measurements)
    return {need.job.outputs[need.name]: need for need in needs}


if __name__ == "__main__":
    action, folder, look, count = sys.argv[1:]
    try:
        if action == "save":
            save(Path(folder))
        redraw(Path(folder), json.loads(look), int(count))
    except InputError as error:
        # In a job's form, which the console repeats when the run ends.
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        logging.getLogger("advsimple").error("%s", error)
        sys.exit(1)
