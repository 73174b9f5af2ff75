"""Describe the kernels, for Table 4.1 and Figure 4.4.1."""

from job import Job, run

from advsimple.measurements.kernels import kernel_definitions, margin_bounds
from advsimple.storage.frames import write_frame


def main(job: Job) -> None:
    write_frame(job.outputs[0], kernel_definitions(), job.provenance)
    write_frame(job.outputs[1], margin_bounds(), job.provenance)


if __name__ == "__main__":
    run(main)
