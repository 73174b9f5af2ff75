"""Write Table 4.2. The first input holds the thesis's values."""

from job import Job, run

from advsimple.reporting.results import read_results
from advsimple.reporting.tables.accuracy import table_4_2
from advsimple.reporting.tables.table import read_csv, write_table


def main(job: Job) -> None:
    table = table_4_2(read_results(job.settings, job.inputs[1:]), read_csv(job.inputs[0]))
    write_table(table, job.outputs, job.settings["preset"])


if __name__ == "__main__":
    run(main)
