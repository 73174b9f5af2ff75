"""Read, check, split and binarize one data set."""

import logging

from job import Job, run

from advsimple.data.dataset import save_dataset
from advsimple.data.prepare import prepare_dataset
from advsimple.errors import InputError


def main(job: Job) -> None:
    name = job.settings["name"]
    try:
        dataset = prepare_dataset(
            job.settings["source"],
            path=job.settings.get("path"),
            positive=job.settings.get("positive"),
            test_fraction=job.settings.get("test_fraction"),
            data_dir=job.site.get("data_dir"),
            memory_gb=job.site.get("memory_gb"),
        )
    except InputError as error:
        raise InputError(f"Data set {name}: {error}") from error
    save_dataset(job.outputs[0], dataset, job.provenance)
    logging.getLogger("advsimple").info(
        "%d training and %d test images; positive classes: %s",
        len(dataset.train),
        len(dataset.test),
        ", ".join(dataset.class_names[index] for index in dataset.train.positive),
    )


if __name__ == "__main__":
    run(main)
