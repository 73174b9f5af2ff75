"""Draw Figure 1.0.2: perturbations of growing size."""

from job import Job, run

from advsimple.reporting.figures.darkened_images import plot_darkened_images
from advsimple.reporting.style import save_figure
from advsimple.storage.arrays import read_arrays


def main(job: Job) -> None:
    arrays, _ = read_arrays(job.inputs[0])
    figure = plot_darkened_images(arrays["images"], arrays["radii"])
    note = (
        f"Preset {job.settings['preset']}. The first {arrays['images'].shape[1]} test images of "
        f"{job.settings['dataset_label']}. Pixels that would go negative are clipped to 0."
    )
    save_figure(figure, job.outputs, note)


if __name__ == "__main__":
    run(main)
