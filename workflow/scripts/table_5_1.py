"""Write Table 5.1. The first input holds the thesis's values."""

from job import Job, run

from advsimple.reporting.retraining import read_retraining
from advsimple.reporting.tables.retraining import table_5_1
from advsimple.reporting.tables.table import read_csv, write_table


def main(job: Job) -> None:
    rows = read_retraining(job.inputs[1:], job.settings["seeds"])
    table = table_5_1(rows, read_csv(job.inputs[0]), job.settings["dataset_label"])
    write_table(table, job.outputs, job.settings["preset"])


if __name__ == "__main__":
    run(main)
