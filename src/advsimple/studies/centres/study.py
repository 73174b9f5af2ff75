"""Our method: what do centres that are trained on their certificate learn?"""

from functools import partial

from advsimple.methods.base import Evidence
from advsimple.options import Maybe, Names, Norm, Options, setting
from advsimple.pipeline.config.entries import Model
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.plan.job import Artifact, JobKind
from advsimple.pipeline.plan.jobs import Jobs
from advsimple.pipeline.plan.study import Chapter, Reading, Study, Target, attacks_on


class NearestCentres(Options):
    models: Names = setting(
        ("certified_centres", "certified_centres_2", "curved_centres", "curved_centres_2"),
        "Of method `prototypes`",
    )


class NearestCentresRun(Options):
    test_size: int | None
    norm: Norm
    eps: float


class Sections(Options):
    nearest_centres: Maybe[NearestCentres] = setting(
        None, "The certified models as nearest-prototype classifiers; see below"
    )


MEASURE_NEAREST_CENTRES = JobKind(
    "measure_nearest_centres/{dataset}/{model}",
    "advsimple.studies.centres.measure:measure",
    {
        "verdicts": "nearest_centres/{dataset}/{model}.parquet",
        "pictures": "nearest_centres/{dataset}/{model}.safetensors",
    },
)


def with_learned_centres(settings: Settings) -> list[Model]:
    section = Sections.gather(settings.config).nearest_centres
    names, listed = section.models if section else (), settings.listed("robust_kernels")
    return [m for m in listed if m.name in names and m.listing.method == "prototypes"]


def _nearest_centres(jobs: Jobs, models: list[Model], output: str) -> dict[str, Artifact]:
    found = {}
    for model in models:
        options, inputs = NearestCentresRun.gather(jobs.shard(model)), jobs.data_and_model(model)
        wildcards = jobs.wildcards(model, jobs.first_seed)
        job = jobs.add(MEASURE_NEAREST_CENTRES, options, inputs, **wildcards).job
        found[model.place] = job[output]
    return found


def _read(models: list[Model], output: str, jobs: Jobs) -> Reading:
    return attacks_on(jobs, models, **{output: _nearest_centres(jobs, models, output)})


def _targets(settings: Settings) -> list[Target]:
    models = with_learned_centres(settings)
    curved = [model for model in models if model.method.evidence == Evidence.CURVED]
    wanted = (
        ("figure_centres", models, "pictures"),
        ("figure_curve", curved[:1], "pictures"),
        ("nearest_centres", models, "verdicts"),
    )
    return [Target(name, partial(_read, shown, output)) for name, shown, output in wanted if shown]


STUDY = Study(
    "advsimple.studies.centres",
    _targets,
    Sections,
    chapter=Chapter(
        title="Our method: centres trained on their certificate",
        introduction=r"We keep the thesis's RBF classifier, with $k(x, z) = \exp(-\lVert x - z "
        r"\rVert^2 / \sigma^2)$, but let its centres $z_j$ move. Each belongs to one label, whose "
        r"score is $s(x) = \sum_j \alpha_j k(x, z_j)$ over its own centres, with $\alpha_j > 0$. "
        r"By Jensen's inequality, $\log s(x + \delta)$ is at least a weighted mean of its terms' "
        r"logarithms. The part $\lVert\delta\rVert^2$ is the same in every term and cancels "
        r"between labels, which leaves a bound that is linear in $\delta$. Its worst case within "
        "the radius is the certificate. Training moves the centres to raise it, "
        r"while $\sigma$ shrinks. The kernel ends so narrow that the model acts almost as a "
        "nearest-prototype classifier. Some of our models first pass each pixel through an "
        "S-shaped pixel curve. Those are not classical kernel classifiers, so no verdict rests on "
        "them.",
    ),
    summary="advsimple.studies.centres.show:summary",
)
