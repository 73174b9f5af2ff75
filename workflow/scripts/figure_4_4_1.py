"""Draw Figure 4.4.1."""

from job import Job, run

from advsimple.reporting.figures.margin_bound import plot_margin_bound
from advsimple.reporting.style import save_figure
from advsimple.storage.frames import read_frame


def main(job: Job) -> None:
    note = f"Preset {job.settings['preset']}. The inverse of Equation 4.4.8; exact, with no data."
    save_figure(plot_margin_bound(read_frame(job.inputs[0])[0]), job.outputs, note)


if __name__ == "__main__":
    run(main)
