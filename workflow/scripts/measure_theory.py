"""Compute the curves of one figure of Chapter 2 or 3."""

import pandas as pd
from job import Job, run

from advsimple.storage.frames import write_frame
from advsimple.theory.curves import figure_curves


def main(job: Job) -> None:
    curves = figure_curves(job.settings["figure"], job.settings["values"])
    write_frame(job.outputs[0], pd.concat(map(pd.DataFrame, curves)), job.provenance)


if __name__ == "__main__":
    run(main)
