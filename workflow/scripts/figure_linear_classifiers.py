"""Draw classifiers in the plane."""

from job import Job, run

from advsimple.reporting.figures.linear_classifiers import plot_linear_classifiers
from advsimple.reporting.style import save_figure
from advsimple.storage.arrays import read_arrays


def main(job: Job) -> None:
    arrays, header = read_arrays(job.inputs[0])
    note = f"Preset {job.settings['preset']}. {len(arrays['points_0'])} random points in the plane."
    save_figure(plot_linear_classifiers(arrays, header["titles"]), job.outputs, note)


if __name__ == "__main__":
    run(main)
