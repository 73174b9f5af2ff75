"""Chapters 2 and 3: does accuracy bring robustness?"""

from functools import partial
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from advsimple.options import (
    DISTINCT,
    Count,
    Maybe,
    NonNegative,
    Number,
    Options,
    Positive,
    Some,
    setting,
)
from advsimple.pipeline.plan.job import Inputs, JobKind
from advsimple.pipeline.plan.jobs import Jobs, Seeded
from advsimple.pipeline.plan.study import Chapter, Reading, Study, Target, View, shown

Series = Annotated[Some[Positive], Field(max_length=6), DISTINCT]
_SNR = "The length of the mean, in standard deviations; one curve each"


class TheoryFigure(Options):
    figure: ClassVar[str]


class ToyRegions(TheoryFigure):
    figure = "2_3_1"
    p: Annotated[Some[Annotated[NonNegative, Field(le=1)]], DISTINCT] = setting(
        (0.75, 1), "The probability that X2 differs from the label; one panel each"
    )


class FixedSar(TheoryFigure):
    figure = "3_2_1"
    snr: Series = setting((4, 3, 2, 1), _SNR)
    sar: NonNegative = setting(2, "The L2 radius, in standard deviations")


class FixedDifference(TheoryFigure):
    figure = "3_2_2"
    snr: Series = setting((3, 4, 5, 8), _SNR)
    snr_minus_sar: Maybe[Number] = setting(
        None, "Fixes the least robust error; by default 3, or the least `snr` if that is smaller"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.snr_minus_sar is not None and min(self.snr) < self.snr_minus_sar:
            raise ValueError("no snr may be below snr_minus_sar.")
        return self


class GaussianRegions(TheoryFigure):
    figure = "3_3_1"
    scales: Maybe[Series] = setting(
        None, "The eigenvalues' geometric mean; one region each. Gives the mean length 1"
    )
    eps: Maybe[NonNegative] = setting(None, "The L2 radius; by default 1, or 0.5 at length 1")
    dimension: Annotated[Count, Field(ge=3)] = setting(32, "The number of features")
    condition: Annotated[Number, Field(ge=1, le=1e12)] = setting(
        1000, "The covariance's largest eigenvalue over its smallest"
    )
    tilt: Maybe[NonNegative] = setting(
        None, "The tangent of the angle between mean and eigenvector. Gives the mean length 1"
    )


class Theory(Options):
    figure_2_3_1: ToyRegions = ToyRegions()
    figure_3_2_1: FixedSar = FixedSar()
    figure_3_2_2: FixedDifference = FixedDifference()
    figure_3_3_1: GaussianRegions = GaussianRegions()


class Sections(Options):
    theory: Theory = Theory()


MEASURE_THEORY = JobKind(
    "measure_theory/{figure}",
    "advsimple.studies.theory.measure:measure_curves",
    {"curves": "theory/figure_{figure}.parquet"},
)
MEASURE_THEORY_CLAIMS = JobKind(
    "measure_theory_claims",
    "advsimple.studies.theory.measure:measure_evidence",
    {"evidence": "theory/claims.parquet"},
)


def _curves(name: str, jobs: Jobs) -> Reading:
    options: TheoryFigure = getattr(jobs.section("theory"), name)
    curves = jobs.add(MEASURE_THEORY, options, {}, figure=options.figure)
    return Reading(
        View(preset=jobs.config.preset), {"curves": curves}, {f"theory.{name}": shown(options)}
    )


def _evidence(jobs: Jobs) -> tuple[dict[str, Any], Inputs]:
    return {}, {"theory": jobs.add(MEASURE_THEORY_CLAIMS, Seeded(seed=jobs.first_seed), {})}


STUDY = Study(
    "advsimple.studies.theory",
    lambda settings: [Target(name, partial(_curves, name)) for name in Theory.model_fields],
    Sections,
    is_thesis_only=True,
    chapter=Chapter(
        title="Does accuracy bring robustness? (Chapters 2 and 3)",
        introduction="The thesis calls natural and robust error aligned if lowering one lowers the "
        r"other. On its toy data they are not aligned. For a linear classifier $w$ on Gaussian "
        r"classes with means $\pm\mu$ and "
        r"covariance $\Sigma$, the robust error is $Q((w \cdot \mu - \varepsilon \lVert w \rVert) "
        r"/ \sqrt{w \cdot \Sigma w})$, where $Q$ is the normal tail and $\varepsilon$ the radius. "
        "So the whole trade-off can be drawn.",
    ),
    judges={"advsimple.studies.theory.claims:theory_claims": 1},
    evidence=_evidence,
    summary="advsimple.studies.theory.claims:summary",
)
