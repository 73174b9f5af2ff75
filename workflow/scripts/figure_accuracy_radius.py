"""Draw accuracy against radius."""

from job import Job, run

from advsimple.reporting.figures.accuracy_radius import plot_accuracy_radius
from advsimple.reporting.results import describe_data, read_results
from advsimple.reporting.style import save_figure


def main(job: Job) -> None:
    results = read_results(job.settings, job.inputs)
    note = f"Preset {job.settings['preset']}. {describe_data(results, 'searched')}"
    save_figure(plot_accuracy_radius(results), job.outputs, note)


if __name__ == "__main__":
    run(main)
