"""Sections 4.4 and 4.5: does a model's margin predict the distance to its errors?"""

from functools import partial

from advsimple.methods.training import Draw, TrainingSize
from advsimple.options import Count, Name, Names, Options, OrAll, Positive, Several, setting
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.plan.job import JobKind
from advsimple.pipeline.plan.jobs import Jobs
from advsimple.pipeline.plan.study import Chapter, DatasetsView, Reading, Study, Target, reading
from advsimple.studies.replication.study import kernels


class MarginScatter(Options):
    model: Name = setting("rbf", "The model whose margins are drawn")
    size: OrAll[Count] = setting(1024, "Test images")


class MarginStudy(Options):
    models: Names = setting(("rbf_rff", "laplace_rff", "natural_nn"), "Trained models to add")
    bandwidths: Several[Positive] = setting(
        (1, 0.5, 0.25, 0.125), "An SVM is fitted at each of these fractions of the box's diameter"
    )
    C: Positive = setting(30, "Their C, in units of 1 / mean k(x, x)")
    train_size: TrainingSize = setting(2000, "Their training images")
    size: OrAll[Count] = setting(200, "Test images")


class SeededMarginStudy(MarginStudy, Draw):
    pass


class Sections(Options):
    figure_4_5_1: MarginScatter = MarginScatter()
    margin_study: MarginStudy = MarginStudy()


MEASURE_MARGINS = JobKind(
    "measure_margins/{dataset}",
    "advsimple.studies.margins.measure:measure_margins",
    {"margins": "margins/{dataset}.parquet"},
)
MEASURE_MARGIN_STUDY = JobKind(
    "measure_margin_study/{dataset}",
    "advsimple.studies.margins.measure:measure_margin_study",
    {"study": "margin_study/{dataset}.parquet"},
)


def _datasets(settings: Settings) -> list[str]:
    """Return the data sets that have margins, and the model that Figure 4.5.1 shows."""
    model = Sections.gather(settings.config).figure_4_5_1.model
    binary = [name for name, entry in settings.datasets.items() if entry.has_margins]
    return [name for name in binary if model in settings.models[name]] or binary


def _margins(jobs: Jobs) -> Reading:
    section: MarginScatter = jobs.section("figure_4_5_1")
    found = {}
    for dataset in _datasets(jobs.settings):
        models = jobs.settings.models[dataset]
        jobs.settings.require("figure_4_5_1.model", section.model, models)
        inputs = jobs.data_and_model(models[section.model])
        found[dataset] = jobs.add(MEASURE_MARGINS, section, inputs, dataset=dataset)
    view = DatasetsView(preset=jobs.config.preset, datasets=jobs.settings.datasets)
    return reading(jobs, {"margins": found}, "figure_4_5_1", view)


def _margin_study(jobs: Jobs) -> Reading:
    options = SeededMarginStudy.gather(jobs.section("margin_study"), seed=jobs.first_seed)
    settings, labels, found = jobs.settings, {}, {}
    for dataset in _datasets(settings):
        models = settings.chosen("margin_study.models", options.models, dataset)
        inputs, labels[dataset] = jobs.data_and_models(dataset, models), settings.labels(models)
        found[dataset] = jobs.add(MEASURE_MARGIN_STUDY, options, inputs, dataset=dataset)
    view = DatasetsView(preset=jobs.config.preset, datasets=settings.datasets, models=labels)
    return reading(jobs, {"margins": found}, "margin_study", view)


def _targets(settings: Settings) -> list[Target]:
    bound = Target("figure_4_4_1", partial(kernels, "bounds"))
    if not _datasets(settings):
        return [bound]
    return [
        bound,
        Target("figure_4_5_1", _margins),
        Target("figure_4_5_1_box", _margins),
        Target("figure_4_5_1_certificates", _margins),
        Target("figure_margin_study", _margin_study),
        Target("margin_study", _margin_study),
    ]


STUDY = Study(
    "advsimple.studies.margins",
    _targets,
    Sections,
    is_thesis_only=True,
    chapter=Chapter(
        title="Margins (sections 4.4 and 4.5)",
        introduction="An image's data margin is its distance to the nearest image that gets "
        "another label. A kernel classifier is linear in the kernel's features, and the geometric "
        "margin is the same distance measured among those features. An SVM maximises the geometric "
        "margin, but robustness depends on the data margin. Both are negative for a misclassified "
        "image.",
    ),
    judges={"advsimple.studies.margins.claims:section_4_5_claims": 2},
    judged_targets=("figure_4_5_1",),
    evidence=lambda jobs: ({}, _margins(jobs).inputs),
)
