"""Draw Figure 3.2.1."""

from job import Job, run

from advsimple.reporting.figures.error_plane import exact_note
from advsimple.reporting.figures.isotropic_curves import ISOTROPIC_DATA, plot_fixed_sar
from advsimple.reporting.style import save_figure
from advsimple.storage.frames import read_frame


def main(job: Job) -> None:
    curves, _ = read_frame(job.inputs[0])
    note = exact_note(ISOTROPIC_DATA, job.settings["preset"])
    save_figure(plot_fixed_sar(curves), job.outputs, note)


if __name__ == "__main__":
    run(main)
