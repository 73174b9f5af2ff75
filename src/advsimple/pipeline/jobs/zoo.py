"""The job that fetches a RobustBench checkpoint, and records its checksum."""

from pathlib import Path

from advsimple.methods.base import Published
from advsimple.models.published.zoo import checkpoint_urls
from advsimple.models.published.zoo_download import ensure_checkpoint
from advsimple.pipeline.plan.context import JobContext
from advsimple.pipeline.plan.keys import download_mark
from advsimple.storage.atomic import write_text
from advsimple.storage.header import encode_header


def download_checkpoint(context: JobContext, options: Published, checkpoint: Path) -> None:
    entry = options.name, options.norm, context.execution.checkpoint_dir
    absent = [path for path in checkpoint_urls(*entry) if not path.exists()]
    sums = ensure_checkpoint(*entry)
    for path in absent:
        download_mark(path).touch()
    write_text(checkpoint, encode_header(context.provenance(options) | {"md5": sums}))
