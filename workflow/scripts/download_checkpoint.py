"""Make sure that a RobustBench checkpoint is in checkpoint_dir, and record its checksum."""

from job import Job, run

from advsimple.models.zoo_download import ensure_checkpoint
from advsimple.storage.atomic import write_text
from advsimple.storage.header import encode_header


def main(job: Job) -> None:
    sums = ensure_checkpoint(job.settings["name"], job.settings["norm"], job.site["checkpoint_dir"])
    write_text(job.outputs[0], encode_header({**job.provenance, "md5": sums}))


if __name__ == "__main__":
    run(main)
