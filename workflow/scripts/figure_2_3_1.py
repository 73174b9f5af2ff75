"""Draw Figure 2.3.1."""

from job import Job, run

from advsimple.reporting.figures.error_plane import exact_note
from advsimple.reporting.figures.toy_regions import plot_toy_regions
from advsimple.reporting.style import save_figure
from advsimple.storage.frames import read_frame


def main(job: Job) -> None:
    curves, _ = read_frame(job.inputs[0])
    data = (
        "the two bits of Section 2.3, over all randomized classifiers; the adversary does "
        "not see their coin flips"
    )
    save_figure(plot_toy_regions(curves), job.outputs, exact_note(data, job.settings["preset"]))


if __name__ == "__main__":
    run(main)
