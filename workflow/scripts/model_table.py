"""Write a table that needs only the models' attack results."""

from job import Job, run

from advsimple.reporting.results import read_results
from advsimple.reporting.tables.accuracy import robust_kernels
from advsimple.reporting.tables.table import write_table
from advsimple.reporting.tables.training import collapse, regularisation_path, svm_sweep

TABLES = {
    table.__name__: table for table in (robust_kernels, collapse, regularisation_path, svm_sweep)
}


def main(job: Job) -> None:
    table = TABLES[job.outputs[0].stem](read_results(job.settings, job.inputs))
    write_table(table, job.outputs, job.settings["preset"])


if __name__ == "__main__":
    run(main)
