"""Draw Figure 4.3.1 for one data set."""

from job import Job, run

from advsimple.reporting.figures.adversarial_examples import plot_adversarial_examples
from advsimple.reporting.style import save_figure
from advsimple.storage.arrays import read_arrays


def main(job: Job) -> None:
    arrays, header = read_arrays(job.inputs[0])
    note = (
        "Preset {preset}. The first {size} test images of {dataset_label}, after {steps} steps of "
        "PGD within L2 radius {eps:g}. A frame marks an image that kept its label."
    ).format(**header["settings"] | job.settings | {"size": len(arrays["clean"])})
    save_figure(plot_adversarial_examples(arrays, job.settings["labels"]), job.outputs, note)


if __name__ == "__main__":
    run(main)
