"""Draw the natural-robust frontier."""

from job import Job, run

from advsimple.reporting.figures.frontier import plot_frontier
from advsimple.reporting.results import describe_data, read_results
from advsimple.reporting.style import save_figure


def main(job: Job) -> None:
    results = read_results(job.settings, job.inputs)
    note = f"Preset {job.settings['preset']}. {describe_data(results)}"
    save_figure(plot_frontier(results), job.outputs, note)


if __name__ == "__main__":
    run(main)
