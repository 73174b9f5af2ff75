"""Draw Figure 1.0.1: an adversarial image."""

from job import Job, run

from advsimple.reporting.figures.adversarial_image import plot_adversarial_image
from advsimple.reporting.style import save_figure
from advsimple.storage.arrays import read_arrays


def main(job: Job) -> None:
    arrays, header = read_arrays(job.inputs[0])
    figure = plot_adversarial_image(
        arrays["images"], arrays["probabilities"], header["class_names"], header["target"]
    )
    note = (
        f"Preset {job.settings['preset']}. Targeted L∞ attack of {header['steps']} steps within "
        f"{255 * header['eps']:.4g}/255; confidences are those of the 8-bit images. "
        f"{header['description']}"
    )
    save_figure(figure, job.outputs, note)


if __name__ == "__main__":
    run(main)
