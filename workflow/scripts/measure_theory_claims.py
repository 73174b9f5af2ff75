"""Gather the evidence on the claims of Chapters 2 and 3."""

import pandas as pd
from job import Job, run

from advsimple.storage.frames import write_frame
from advsimple.theory.evidence import theory_evidence


def main(job: Job) -> None:
    write_frame(job.outputs[0], pd.DataFrame(theory_evidence(job.settings["seed"])), job.provenance)


if __name__ == "__main__":
    run(main)
