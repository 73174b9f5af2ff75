"""Does an attack on one model fool another? That bears on the conjecture of a shared cause."""

from enum import StrEnum

from advsimple.errors import InputError
from advsimple.methods.base import Evidence
from advsimple.methods.networks import Network
from advsimple.options import Count, Maybe, Names, Norm, Options, OrAll, setting
from advsimple.pipeline.config.config import DatasetEntry
from advsimple.pipeline.config.entries import Model, features_of
from advsimple.pipeline.config.load import Settings
from advsimple.pipeline.plan.job import Inputs, JobKind
from advsimple.pipeline.plan.jobs import Jobs, Seeded
from advsimple.pipeline.plan.study import (
    Chapter,
    ModelRow,
    Reading,
    Study,
    Target,
    View,
    attacks_on,
    model_row,
    settings_of,
    shown,
)


class Kind(StrEnum):
    """The kinds of model that the verdicts tell apart. All but the last are trained naturally."""

    KERNEL = "kernel"
    ON_FEATURES = "kernel on a network's features"
    FULLY_CONNECTED = "fully connected"
    CONVOLUTIONAL = "convolutional"
    OTHER = "other"


NETWORK_KINDS = Kind.FULLY_CONNECTED, Kind.CONVOLUTIONAL


class Transfer(Options):
    models: Names = setting(
        ("linear", "poly2", "rbf", "rbf_rff", "laplace_rff", "natural_nn", "robust_nn"),
        "Each is tested under the attack on each",
    )
    second_seed: Names = setting(
        ("rbf_rff", "natural_nn"), "Those that are also attacked as trained from another seed"
    )
    size: OrAll[Count] = setting(500, "Test images")
    distances: Names = setting((), "The models whose distances to an error are compared")


class TransferRun(Seeded):
    size: int | None
    eps: float
    norm: Norm


class TransferView(View):
    datasets: dict[str, DatasetEntry]
    # By data set and name. A second seed's name is its model's, with `.seed` and the number.
    rows: dict[str, dict[str, ModelRow]]
    kinds: dict[str, dict[str, Kind]]


class Sections(Options):
    transfer: Maybe[Transfer] = setting(None, "Attacks carried from model to model; see below")


TRANSFER_ATTACKS = JobKind(
    "transfer_attacks/{dataset}",
    "advsimple.studies.transfer.measure:measure",
    {"transfer": "transfer/{dataset}.parquet"},
)


def _datasets(settings: Settings) -> list[str]:
    """Return the data sets that have at least two of the models."""
    section = Sections.gather(settings.config).transfer
    names = set(section.models if section else ())
    return [dataset for dataset, models in settings.models.items() if len(names & set(models)) > 1]


def _models(jobs: Jobs, section: Transfer, dataset: str) -> dict[str, tuple[Model, int]]:
    """Return the models that attack one another, with their seeds, by name."""
    second = next(seed for seed in (*jobs.config.seeds, 0, 1) if seed != jobs.first_seed)
    found = {}
    for model in jobs.settings.chosen("transfer.models", section.models, dataset):
        if model.name in ("clean", "noise"):
            raise InputError(f"transfer.models: {model.name} names a control. Rename the model.")
        found[model.name] = model, jobs.first_seed
        if model.name in section.second_seed and not model.method.repeatable:
            found[model.name + jobs.seed_suffix(second)] = model, second
    return found


def _kind(model: Model) -> Kind:
    method = model.method
    if method.evidence == Evidence.NATURAL:
        return Kind.ON_FEATURES if features_of(method) else Kind.KERNEL
    if isinstance(method, Network) and method.adversary == "none" and method.epochs:
        return Kind.FULLY_CONNECTED if method.architecture == "mlp" else Kind.CONVOLUTIONAL
    return Kind.OTHER


def _transfers(jobs: Jobs) -> Reading:
    section, datasets, rows, found = jobs.section("transfer"), jobs.settings.datasets, {}, {}
    kinds, settings = {}, {"transfer": shown(section)}
    for dataset in _datasets(jobs.settings):
        models = _models(jobs, section, dataset)
        kinds[dataset] = {name: _kind(model) for name, (model, _) in models.items()}
        settings |= settings_of(model for model, _ in models.values())
        rows[dataset] = {name: model_row(jobs, model) for name, (model, _) in models.items()}
        trained = {name: jobs.model(model, seed) for name, (model, seed) in models.items()}
        options = TransferRun.gather(datasets[dataset], section, seed=jobs.first_seed)
        inputs: Inputs = {"data": jobs.data(dataset), "models": trained}
        found[dataset] = jobs.add(TRANSFER_ATTACKS, options, inputs, dataset=dataset)
    view = TransferView(preset=jobs.config.preset, datasets=datasets, rows=rows, kinds=kinds)
    return Reading(view, {"transfers": found}, settings)


def _distances(jobs: Jobs) -> Reading:
    names = jobs.section("transfer").distances
    chosen = (
        jobs.settings.chosen("transfer.distances", names, d) for d in _datasets(jobs.settings)
    )
    return attacks_on(jobs, [model for models in chosen for model in models])


def _targets(settings: Settings) -> list[Target]:
    section, datasets = Sections.gather(settings.config).transfer, _datasets(settings)
    if not (section and datasets):
        return []
    targets = [
        Target(name, _transfers)
        for name in ("figure_transfer", "figure_transfer_matrix", "transfer")
    ]
    is_given = settings.is_given("transfer.distances") and section.distances
    if is_given or any(settings.models[name].keys() & set(section.distances) for name in datasets):
        targets.insert(1, Target("distances", _distances))
    return targets


STUDY = Study(
    "advsimple.studies.transfer",
    _targets,
    Sections,
    chapter=Chapter(
        title="Which networks fail as kernels do? (Chapter 4's conjecture)",
        introduction="The thesis conjectures that kernels and networks are fragile for the same "
        "reason. If so, images that were changed to fool a kernel classifier should fool a network "
        "too. The neural tangent kernel is the kernel that a fully connected network follows in "
        "the limit of infinite width.",
    ),
    judges={"advsimple.studies.transfer.claims:root_cause_claims": 3},
    judged_targets=("transfer",),
    summary="advsimple.studies.transfer.claims:summary",
)
