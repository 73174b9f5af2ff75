"""Write Table 4.1."""

from job import Job, run

from advsimple.reporting.tables.kernels import table_4_1
from advsimple.reporting.tables.table import write_table
from advsimple.storage.frames import read_frame


def main(job: Job) -> None:
    write_table(table_4_1(read_frame(job.inputs[0])[0]), job.outputs, job.settings["preset"])


if __name__ == "__main__":
    run(main)
