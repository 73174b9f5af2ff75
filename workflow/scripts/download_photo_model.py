"""Fetch Figure 1.0.1's classifier ahead of the attack, which may run with no network."""

from job import Job, run

from advsimple.data.files import md5_of
from advsimple.models.hub import fetch_weights
from advsimple.storage.atomic import write_text
from advsimple.storage.header import encode_header


def main(job: Job) -> None:
    weights = fetch_weights(job.settings["name"])
    receipt = {**job.provenance, "md5": {weights.name: md5_of(weights)}}
    write_text(job.outputs[0], encode_header(receipt))


if __name__ == "__main__":
    run(main)
