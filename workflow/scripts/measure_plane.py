"""Fit classifiers to points in the plane."""

from job import Job, run

from advsimple.measurements.plane import plane_classifiers
from advsimple.storage.arrays import write_arrays


def main(job: Job) -> None:
    arrays, titles = plane_classifiers(job.settings["seed"])
    write_arrays(job.outputs[0], arrays, job.provenance | {"titles": titles})


if __name__ == "__main__":
    run(main)
