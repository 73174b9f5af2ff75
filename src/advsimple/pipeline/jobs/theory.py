"""The curves and the evidence of Chapters 2 and 3."""

from pathlib import Path

import pandas as pd

from advsimple.pipeline.config.job_options import Seeded
from advsimple.pipeline.config.theory import TheoryFigure
from advsimple.pipeline.plan.context import JobContext
from advsimple.storage.frames import write_frame
from advsimple.theory.curves import figure_curves
from advsimple.theory.evidence import theory_evidence


def measure_curves(context: JobContext, options: TheoryFigure, curves: Path) -> None:
    parts = figure_curves(options.figure, dict(options))
    write_frame(curves, pd.concat(map(pd.DataFrame, parts)), context.provenance(options))


def measure_evidence(context: JobContext, options: Seeded, evidence: Path) -> None:
    write_frame(evidence, pd.DataFrame(theory_evidence(options.seed)), context.provenance(options))
