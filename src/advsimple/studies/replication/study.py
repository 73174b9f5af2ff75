"""Sections 4.1 to 4.3: are kernel classifiers as fragile as networks?"""

from functools import partial
from typing import Annotated, Any, Literal

from pydantic import Field

from advsimple.errors import InputError
from advsimple.kernels.names import KERNEL_NAMES
from advsimple.options import (
    DISTINCT,
    Count,
    Maybe,
    Names,
    Norm,
    Options,
    OrAll,
    Positive,
    Several,
    Word,
    setting,
)
from advsimple.pipeline.config.config import PLAIN_STEPS, Shard, smallest
from advsimple.pipeline.config.entries import Model
from advsimple.pipeline.config.load import NotApplicable, Settings, recipe
from advsimple.pipeline.plan.job import Artifact, Inputs, JobKind
from advsimple.pipeline.plan.jobs import Jobs
from advsimple.pipeline.plan.study import (
    Chapter,
    DatasetsView,
    DatasetView,
    ModelsView,
    Reading,
    Study,
    Target,
    attacks_on,
    models_of,
    reading,
    shown,
)


class Replication(Options):
    """How the thesis measured a row of Table 4.2."""

    split: Word[Literal["test", "train"]] = setting("test", "The images measured")
    natural_size: OrAll[Count] = setting(None, "The first so many, in the thesis's order")
    robust_size: OrAll[Count] = setting(None, "The same, for the attack")
    balanced: bool = setting(False, "Accuracy is the mean of the classes' accuracies")
    seeds: Annotated[Count, Field(le=100)] = setting(
        1, "The model is trained on at least this many seeds"
    )


class ReplicationRun(Options):
    split: Literal["test", "train"]
    natural_size: int | None
    robust_size: int | None
    eps: Positive
    norm: Norm = "l2"

    def gradients(self, training: int, test: int) -> int:
        return PLAIN_STEPS * min(test, self.natural_size or test, self.robust_size or test)


class Gallery(Options):
    models: Names = setting(
        ("linear", "poly2", "rbf", "rbf_rff", "laplace_rff", "natural_nn"),
        "One row each; by default, your own models too",
    )
    size: Count = setting(10, "Test images")
    steps: Count = setting(20, "PGD's steps, which add up to twice the radius")


class AttackComparison(Options):
    models: Maybe[Names] = setting(
        None, "By default `rbf` and the networks; given `attacks`, all of Table 4.2"
    )
    size: OrAll[Count] = setting(250, "Test images")
    black_box: bool = setting(
        False, "Include `square`, `finite_differences` and `hop_skip_jump`, which are slow"
    )


class ComparisonRun(Shard):
    black_box: bool


class GalleryAttack(Gallery):
    eps: float
    norm: Norm = "l2"


class KernelTable(Options):
    kernels: tuple[str, ...]


class ReplicationView(ModelsView):
    # The rows whose accuracy the thesis averaged over the classes.
    balanced: list[str]
    # Whether any SVM has the C that the thesis chose.
    has_thesis_c: bool


class Sections(Options):
    attack_comparison: AttackComparison = AttackComparison()
    figure_4_3_1: Gallery = Gallery()


class ModelKeys(Options):
    tables: Annotated[Several[Word[Literal["table_4_2", "audit", "robust_kernels"]]], DISTINCT] = (
        setting(("table_4_2",), "Where it is shown. The models of `robust_kernels` are certified")
    )
    replication: Maybe[Replication] = setting(
        {}, "How Table 4.2 measures it; `null` leaves it to the audit"
    )

    @property
    def is_certified(self) -> bool:
        return "robust_kernels" in self.tables


MEASURE_KERNELS = JobKind(
    "measure_kernels",
    "advsimple.studies.replication.measure:measure_kernels",
    {"definitions": "kernels/definitions.parquet", "bounds": "kernels/bounds.parquet"},
)
REPLICATE = JobKind(
    "replicate/{dataset}/{model}",
    "advsimple.studies.replication.measure:replicate",
    {"verdicts": "replications/{dataset}/{model}.parquet"},
    gradients=ReplicationRun.gradients,
)
COMPARE_ATTACKS = JobKind(
    "compare_attacks/{dataset}",
    "advsimple.studies.replication.measure:compare",
    {"comparison": "comparisons/{dataset}.parquet"},
    gradients=Shard.gradients,
)
ATTACK_EXAMPLES = JobKind(
    "attack_examples/{dataset}",
    "advsimple.studies.replication.measure:attack_examples",
    {"examples": "examples/{dataset}.safetensors"},
)


# The neural tangent kernel is ours, and no part of the thesis's table.
_CLASSICAL = tuple(name for name in KERNEL_NAMES if name != "ntk")


def kernels(output: str, jobs: Jobs) -> Reading:
    """Read the kernels' `definitions` or their `bounds`."""
    job = jobs.add(MEASURE_KERNELS, KernelTable(kernels=_CLASSICAL), {}).job
    return reading(jobs, {output: job[output]})


def _replications(jobs: Jobs, model: Model, how: Replication) -> list[Artifact]:
    """Return the thesis's own measurement of a model, once for each seed."""
    given, found = jobs.config.seeds, []
    seeds = [*given, *(seed for seed in range(how.seeds) if seed not in given)]
    options = ReplicationRun.gather(
        how,
        jobs.settings.datasets[model.dataset],
        natural_size=smallest(how.natural_size, model.sizes.test_size),
        robust_size=smallest(how.robust_size, model.sizes.test_size),
    )
    for seed in seeds[: max(how.seeds, len(given))]:
        inputs = jobs.data_and_model(model, seed)
        found.append(jobs.add(REPLICATE, options, inputs, **jobs.wildcards(model, seed)))
    return found


def _has_thesis_c(settings: Settings, model: Model) -> bool:
    ours, theirs = ((recipe(m) or {}).get("absolute_C") for m in (model, settings.original(model)))
    return ours is not None and ours == theirs


def _table_4_2(jobs: Jobs) -> Reading:
    listed, verdicts, balanced = jobs.settings.listed("table_4_2"), {}, []
    for model in listed:
        how = ModelKeys.gather(model.listing).replication
        verdicts[model.place] = _replications(jobs, model, how) if how else []
        if how and how.balanced:
            balanced.append(model.place)
    thesis = jobs.settings.published / "thesis/table_4_2.csv"
    found = attacks_on(jobs, listed, replications=verdicts, thesis=thesis)
    has_thesis_c = any(_has_thesis_c(jobs.settings, model) for model in listed)
    view = ReplicationView.gather(found.options, balanced=balanced, has_thesis_c=has_thesis_c)
    return found._replace(options=view)


def _compared(settings: Settings) -> dict[str, list[Model]]:
    """Return, by data set, the models on which each attack runs alone."""
    if names := Sections.gather(settings.config).attack_comparison.models:
        return {d: settings.chosen("attack_comparison.models", names, d) for d in settings.datasets}
    usual = [
        model
        for model in settings.listed("table_4_2")
        if settings.config.attacks or model.name == "rbf" or model.method.evidence == "network"
    ]
    return {dataset: [m for m in usual if m.dataset == dataset] for dataset in settings.datasets}


def _comparisons(jobs: Jobs) -> Reading:
    section: AttackComparison = jobs.section("attack_comparison")
    settings, labels, found = jobs.settings, {}, {}
    for dataset, models in _compared(settings).items():
        labels[dataset] = settings.labels(models)
        if models:
            first = jobs.shard(models[0])
            size = smallest(section.size, first.test_size)
            options = ComparisonRun.gather(first, test_size=size, black_box=section.black_box)
            inputs: Inputs = {**jobs.data_and_models(dataset, models), "files": jobs.attack_files}
            found[dataset] = jobs.add(COMPARE_ATTACKS, options, inputs, dataset=dataset)
    view = DatasetsView(preset=jobs.config.preset, datasets=settings.datasets, models=labels)
    return reading(jobs, {"comparisons": found}, "attack_comparison", view)


def _gallery(settings: Settings) -> Gallery:
    """Return the figure's section. Unless the user chose its models, their own are added."""
    section = Sections.gather(settings.config).figure_4_3_1
    if settings.is_given("figure_4_3_1.models"):
        return section
    return Gallery.gather(section, models=tuple(dict.fromkeys([*section.models, *settings.own])))


def _examples(dataset: str, jobs: Jobs) -> Reading:
    section, entry = _gallery(jobs.settings), jobs.settings.datasets[dataset]
    if not (models := jobs.settings.chosen("figure_4_3_1.models", section.models, dataset)):
        error = InputError if jobs.settings.is_given("figure_4_3_1.models") else NotApplicable
        raise error(f"figure_4_3_1.models: none of them is a model of {dataset}.")
    options, inputs = GalleryAttack.gather(entry, section), jobs.data_and_models(dataset, models)
    examples = jobs.add(ATTACK_EXAMPLES, options, inputs, dataset=dataset)
    labels = jobs.settings.labels(models)
    view = DatasetView(preset=jobs.config.preset, dataset_label=entry.label, models=labels)
    return Reading(view, {"examples": examples}, {"figure_4_3_1": shown(section)})


def _targets(settings: Settings) -> list[Target]:
    first, *later = settings.datasets
    thesis, listed = settings.config.thesis, settings.listed("table_4_2")
    # Short-circuiting leaves a mistake in that key to the runs that need the table.
    is_asked = settings.is_given("attack_comparison.models")
    has_svms = any(model.listing.method == "svm" for model in listed)
    targets = [
        Target("table_4_1", partial(kernels, "definitions"), applies=thesis),
        Target("table_4_2", _table_4_2, applies=thesis and bool(listed)),
        Target(
            "audit",
            models_of("table_4_2", "audit"),
            applies=bool(settings.listed("table_4_2", "audit")),
        ),
        Target(
            "attacks", _comparisons, applies=bool(is_asked or any(_compared(settings).values()))
        ),
        Target("svm_sweep", models_of("table_4_2"), applies=has_svms),
        Target("figure_4_3_1", partial(_examples, first)),
    ]
    for name in later:
        has_rows = settings.models[name].keys() & set(_gallery(settings).models)
        if has_rows or settings.datasets[name].models is None:
            function = "advsimple.studies.replication.show:figure_4_3_1"
            targets.append(Target(f"figure_4_3_1_{name}", partial(_examples, name), function))
    return targets


def _evidence(jobs: Jobs) -> tuple[dict[str, Any], Inputs]:
    """Name the models that are made and measured as in the thesis, and say which are repeatable."""
    original = {
        model.place: model.method.repeatable
        for model in jobs.settings.listed("table_4_2")
        if model.sizes.test_size is None and recipe(model) == recipe(jobs.settings.original(model))
    }
    return {"original_models": original}, {}


STUDY = Study(
    "advsimple.studies.replication",
    _targets,
    Sections,
    ModelKeys,
    chapter=Chapter(
        title="Are kernels as fragile as networks? (Chapter 4)",
        introduction="A kernel classifier, such as a support vector machine (SVM), scores an image "
        r"by its similarity to stored images $z_j$: $f(x) = b + \sum_j \alpha_j k(x, z_j)$. "
        "The sign of the score is the label. So the thesis makes two classes of each data set, "
        "from its first five classes and its last five.",
    ),
    leading=("table_4_2",),
    judges={
        "advsimple.studies.replication.claims:section_4_3_claims": 2,
        "advsimple.studies.replication.claims:table_4_2_claims": 5,
    },
    judged_targets=("table_4_2",),
    evidence=_evidence,
    summary="advsimple.studies.replication.claims:summary",
)
