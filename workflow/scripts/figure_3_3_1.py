"""Draw Figure 3.3.1."""

from job import Job, run

from advsimple.reporting.figures.error_plane import exact_note
from advsimple.reporting.figures.gaussian_regions import plot_gaussian_regions
from advsimple.reporting.style import save_figure
from advsimple.storage.frames import read_frame


def main(job: Job) -> None:
    curves, header = read_frame(job.inputs[0])
    data = (
        "two Gaussians in {dimension} dimensions, over all unbiased linear classifiers. Condition "
        "number {condition:g}; the mean has length 1 and is tilted off the eigenvector by "
        "{tilt:g}; L2 radius {eps:g}"
    ).format(**header["settings"]["values"])
    save_figure(
        plot_gaussian_regions(curves), job.outputs, exact_note(data, job.settings["preset"])
    )


if __name__ == "__main__":
    run(main)
