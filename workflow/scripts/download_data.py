"""Make sure that an official data set is in data_dir, and record its checksums."""

from pathlib import Path

from job import Job, run

from advsimple.data.download import ensure_files
from advsimple.data.official import official_set
from advsimple.storage.atomic import write_text
from advsimple.storage.header import encode_header


def main(job: Job) -> None:
    source = job.settings["source"]
    official = official_set(source)
    mirrors = (job.site.get("mirrors") or {}).get(source, official.mirrors)
    sums = ensure_files(official, Path(job.site["data_dir"]).expanduser(), mirrors)
    write_text(job.outputs[0], encode_header({**job.provenance, "md5": sums}))


if __name__ == "__main__":
    run(main)
