"""Sections 4.6 and 4.7: can a kernel classifier be robust?"""

from functools import partial

from advsimple.errors import require_choice
from advsimple.methods.base import Evidence
from advsimple.options import Maybe, Names, Options, setting
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.plan.jobs import Jobs
from advsimple.pipeline.plan.study import (
    Chapter,
    ModelsView,
    Reading,
    Study,
    Target,
    attacks_on,
    models_of,
)


class Comparison(Options):
    models: Maybe[Names] = setting(
        None, "The models that it names; by default your own, and the best of each kind"
    )


class ComparisonView(ModelsView):
    # The names of the user's own models, and of the models that the user chose for this figure.
    own: list[str] = []  # noqa: RUF012
    chosen: list[str] | None = None


class RecordsView(ModelsView):
    # The data sets on which published certified accuracies compare with ours.
    ten_class_mnist: list[str]


class Sections(Options):
    figure_accuracy_radius: Comparison = Comparison()
    figure_frontier: Comparison = Comparison()


def _compared_models(figure: str, jobs: Jobs) -> Reading:
    """Read the attacks on the tables' models, on the user's own, and on those chosen."""
    settings, chosen = jobs.settings, jobs.section(figure).models
    every = [model for models in settings.models.values() for model in models.values()]
    for name in chosen or ():
        require_choice(f"{figure}.models", name, dict.fromkeys(model.name for model in every))
    wanted = [model for model in every if model.name in (chosen or settings.own)]
    found = attacks_on(jobs, [*settings.listed("table_4_2", "robust_kernels"), *wanted])
    view = ComparisonView.gather(found.options, own=settings.own, chosen=chosen)
    return found._replace(options=view)


def _ten_class_mnist(settings: Settings) -> list[str]:
    return [
        name
        for name, entry in settings.datasets.items()
        if (entry.source, entry.classes, entry.norm, entry.resize) == ("mnist", "all", "l2", None)
    ]


def _beside_published(jobs: Jobs, only_mnist: bool = False) -> Reading:
    settings, mnist = jobs.settings, _ten_class_mnist(jobs.settings)
    listed = [m for m in settings.listed("robust_kernels") if m.dataset in mnist or not only_mnist]
    found = attacks_on(jobs, listed, published=settings.published / "published_mnist.csv")
    return found._replace(options=RecordsView.gather(found.options, ten_class_mnist=mnist))


def _targets(settings: Settings) -> list[Target]:
    def kinds(*tables: str) -> set[Evidence]:
        return {model.method.evidence for model in settings.listed(*tables)}

    robust, figures, targets = (
        models_of("robust_kernels"),
        "advsimple.studies.robust_kernels.figures",
        [],
    )
    if kinds("robust_kernels") - {Evidence.CONSTANT, Evidence.NETWORK}:
        targets.append(Target("figure_certified", _beside_published, f"{figures}:figure_certified"))
    listed = settings.listed("robust_kernels")
    targets.append(Target("robust_kernels", robust, applies=bool(listed)))
    if any(model.dataset in _ten_class_mnist(settings) for model in listed):
        targets.append(Target("records", partial(_beside_published, only_mnist=True)))
    if settings.own or kinds("table_4_2", "robust_kernels") - {Evidence.CONSTANT}:
        for name in Sections.model_fields:
            targets.append(Target(name, partial(_compared_models, name), f"{figures}:{name}"))
    has_path = any(model.listing.method == "path" for model in listed)
    return [
        *targets,
        Target("collapse", robust, applies=Evidence.SECTION_4_6 in kinds("robust_kernels")),
        Target("regularisation_path", robust, applies=has_path),
    ]


STUDY = Study(
    "advsimple.studies.robust_kernels",
    _targets,
    Sections,
    chapter=Chapter(
        title="Can kernels be robust? (sections 4.6 and 4.7)",
        introduction="An attack can only show that a model is fragile. A certificate proves that "
        "no change within a radius works, so certified accuracy is a floor under robust accuracy. "
        "Section 4.6 of the thesis proposes three losses that should make a kernel classifier "
        "robust. We train on those, and on losses of our own.",
    ),
    leading=("figure_certified",),
    judges={"advsimple.studies.robust_kernels.claims:section_4_7_claims": 2},
    judged_targets=("robust_kernels",),
    summary="advsimple.studies.robust_kernels.claims:summary",
)
