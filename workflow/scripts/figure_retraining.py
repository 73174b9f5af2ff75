"""Draw the training curves of Table 5.1."""

from job import Job, run

from advsimple.reporting.figures.retraining import plot_retraining
from advsimple.reporting.retraining import describe_retraining, read_retraining
from advsimple.reporting.style import save_figure


def main(job: Job) -> None:
    rows = read_retraining(job.inputs, job.settings["seeds"])
    data = describe_retraining(rows, job.settings["dataset_label"])
    save_figure(plot_retraining(rows), job.outputs, f"Preset {job.settings['preset']}. {data}")


if __name__ == "__main__":
    run(main)
