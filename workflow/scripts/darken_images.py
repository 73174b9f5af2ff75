"""Darken half of each of the first test images, for Figure 1.0.2."""

import numpy as np
from job import Job, run

from advsimple.data.darken import darken_left_halves
from advsimple.data.dataset import load_dataset
from advsimple.storage.arrays import write_arrays

IMAGE_COUNT = 10


def main(job: Job) -> None:
    images = load_dataset(job.inputs[0]).test[:IMAGE_COUNT].images().numpy()
    radii = job.settings["radii"]
    arrays = {"images": darken_left_halves(images, radii), "radii": np.array(radii, dtype=float)}
    write_arrays(job.outputs[0], arrays, job.provenance)


if __name__ == "__main__":
    run(main)
