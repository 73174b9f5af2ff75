"""What each kind of figure or table reads: its options, inputs, and the settings behind them."""

import csv
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from advsimple.errors import require_choice
from advsimple.methods.base import Evidence
from advsimple.options import Options
from advsimple.pipeline.config import views
from advsimple.pipeline.config.dataset import DatasetEntry
from advsimple.pipeline.config.entries import Model
from advsimple.pipeline.config.load import Settings, recipe
from advsimple.pipeline.plan.job import Artifact, Inputs
from advsimple.pipeline.plan.measurements import Measurements


class TargetInputs(NamedTuple):
    options: views.View
    inputs: Inputs
    # The report prints these beside the figure.
    settings: Mapping[str, Any] = {}


Reader = Callable[[Measurements], TargetInputs]


def photo(jobs: Measurements) -> TargetInputs:
    return TargetInputs(_view(jobs), {"photo": jobs.photo()}, _sections(jobs, "photo"))


def darkened(jobs: Measurements) -> TargetInputs:
    dataset = jobs.settings.dataset("figure_1_0_2.dataset", jobs.config.figure_1_0_2.dataset)
    view = views.DatasetView.gather(
        jobs.config, dataset_label=jobs.settings.datasets[dataset].label, models={}
    )
    return TargetInputs(view, {"darkened": jobs.darkened(dataset)}, _sections(jobs, "figure_1_0_2"))


def theory(figure: str) -> Reader:
    def read(jobs: Measurements) -> TargetInputs:
        curves = jobs.theory(figure)
        return TargetInputs(_view(jobs), {"curves": curves}, _shown(curves.job.options))

    return read


def kernels(name: str) -> Reader:
    return lambda jobs: TargetInputs(_view(jobs), {name: jobs.kernels()[name]})


def plane(jobs: Measurements) -> TargetInputs:
    return TargetInputs(_view(jobs), {"plane": jobs.plane()})


def models(*tables: str) -> Reader:
    """Read the attacks on the models of these tables."""
    return lambda jobs: _attacks_on(jobs, jobs.settings.listed(*tables))


def compared_models(figure: str) -> Reader:
    """Read the attacks on the tables' models, on the user's own, and on those chosen."""

    def read(jobs: Measurements) -> TargetInputs:
        settings, chosen = jobs.settings, getattr(jobs.config, figure).models
        every = [model for models in settings.models.values() for model in models.values()]
        for name in chosen or ():
            require_choice(f"{figure}.models", name, dict.fromkeys(m.name for m in every))
        wanted = [model for model in every if model.name in (chosen or settings.own)]
        listed = [*settings.listed("table_4_2", "robust_kernels"), *wanted]
        return _attacks_on(jobs, listed, own=settings.own, chosen=chosen)

    return read


def _attacks_on(jobs: Measurements, models: list[Model], **view: Any) -> TargetInputs:
    listed, published = {_key(model): model for model in models}, jobs.settings.published
    rows = {key: model_row(jobs, model) for key, model in listed.items()}
    shown = {key: _shown(m.method) | {"attack": _shown(m.sizes)} for key, m in listed.items()}
    inputs: Inputs = {
        "attacks": {key: jobs.attacks(model) for key, model in listed.items()},
        "thesis": published / "thesis/table_4_2.csv",
    }
    options = views.ModelsView(preset=jobs.config.preset, rows=rows, **view)
    return TargetInputs(options, inputs, shown)


def _key(model: Model) -> str:
    return f"{model.dataset}/{model.name}"


def model_row(jobs: Measurements, model: Model) -> views.ModelRow:
    return views.ModelRow(
        dataset=model.dataset,
        dataset_label=jobs.settings.datasets[model.dataset].label,
        model=model.name,
        label=jobs.settings.label(model),
        printed=_printed(jobs.settings, model),
        group=model.method.evidence,
        balanced=bool(model.replication and model.replication.balanced),
    )


def _printed(settings: Settings, model: Model) -> tuple[float, float] | None:
    """Return the thesis's values for a stand-in, if it is measured under the thesis's threat."""
    if not settings.is_stand_in(model):
        return None
    ours, theirs = (each.datasets[model.dataset] for each in (settings, settings.thesis))
    if (ours.norm, ours.eps, ours.classes) != (theirs.norm, theirs.eps, theirs.classes):
        return None
    lines = (settings.published / "thesis/table_4_2.csv").read_text("utf-8").splitlines()
    rows = {(row["dataset"], row["model"]): row for row in csv.DictReader(lines)}
    row = rows[model.dataset, model.name]
    return float(row["natural"]), float(row["robust"])


def is_standard_mnist(entry: DatasetEntry) -> bool:
    return (entry.source, entry.classes, entry.norm, entry.resize) == ("mnist", "all", "l2", None)


def records(jobs: Measurements) -> TargetInputs:
    return _beside_published(jobs, only_mnist=True)


def certified(jobs: Measurements) -> TargetInputs:
    return _beside_published(jobs, only_mnist=False)


def _beside_published(jobs: Measurements, only_mnist: bool) -> TargetInputs:
    settings = jobs.settings
    mnist = [name for name, entry in settings.datasets.items() if is_standard_mnist(entry)]
    listed = [m for m in settings.listed("robust_kernels") if m.dataset in mnist or not only_mnist]
    options, inputs, _ = _attacks_on(jobs, listed, ten_class_mnist=mnist)
    published = settings.published / "published_mnist.csv"
    return TargetInputs(options, {"attacks": inputs["attacks"], "published": published})


def transfer_datasets(settings: Settings) -> list[str]:
    """Return the data sets that have at least two of the models."""
    names = set(settings.config.transfer.models if settings.config.transfer else ())
    return [dataset for dataset, models in settings.models.items() if len(names & set(models)) > 1]


def transfer(jobs: Measurements) -> TargetInputs:
    datasets = transfer_datasets(jobs.settings)
    rows = {
        dataset: {name: model_row(jobs, m) for name, (m, _) in jobs.transferred(dataset).items()}
        for dataset in datasets
    }
    view = views.TransferView(preset=jobs.config.preset, datasets=jobs.settings.datasets, rows=rows)
    inputs: Inputs = {"transfers": {dataset: jobs.transfer(dataset) for dataset in datasets}}
    return TargetInputs(view, inputs, _sections(jobs, "transfer"))


def with_learned_centres(settings: Settings) -> list[Model]:
    names = settings.config.nearest_centres.models if settings.config.nearest_centres else ()
    listed = settings.listed("robust_kernels")
    return [m for m in listed if m.name in names and m.listing.method == "prototypes"]


def nearest_centres(output: str) -> Reader:
    def read(jobs: Measurements) -> TargetInputs:
        listed = with_learned_centres(jobs.settings)
        options, inputs, shown = _attacks_on(jobs, listed)
        found = {_key(model): jobs.nearest_centres(model)[output] for model in listed}
        return TargetInputs(options, {"attacks": inputs["attacks"], output: found}, shown)

    return read


def comparisons(jobs: Measurements) -> TargetInputs:
    settings, names = jobs.settings, jobs.config.attack_comparison.models
    usual = [
        model
        for model in settings.listed("table_4_2")
        if jobs.config.attacks or model.name == "rbf" or model.method.evidence == Evidence.NETWORK
    ]
    compared = {
        dataset: settings.chosen("attack_comparison.models", names, dataset)
        if names
        else [m for m in usual if m.dataset == dataset]
        for dataset in settings.datasets
    }
    labels = {
        dataset: {m.name: settings.label(m) for m in models} for dataset, models in compared.items()
    }
    view = views.MarginsView(preset=jobs.config.preset, datasets=settings.datasets, models=labels)
    found = {
        dataset: jobs.comparison(dataset, models) for dataset, models in compared.items() if models
    }
    return TargetInputs(view, {"comparisons": found}, _sections(jobs, "attack_comparison"))


def replicated_models(jobs: Measurements) -> TargetInputs:
    options, inputs, shown = models("table_4_2")(jobs)
    listed = jobs.settings.listed("table_4_2")
    verdicts = {_key(model): jobs.replications(model) for model in listed}
    return TargetInputs(options, {**inputs, "replications": verdicts}, shown)


def examples(dataset: str) -> Reader:
    def read(jobs: Measurements) -> TargetInputs:
        view = views.DatasetView(
            preset=jobs.config.preset,
            dataset_label=jobs.settings.datasets[dataset].label,
            models=_labels(jobs, "figure_4_3_1", dataset),
        )
        return TargetInputs(
            view, {"examples": jobs.examples(dataset)}, _sections(jobs, "figure_4_3_1")
        )

    return read


def margins(jobs: Measurements) -> TargetInputs:
    datasets = jobs.settings.datasets
    view = views.MarginsView(preset=jobs.config.preset, datasets=datasets, models={})
    inputs: Inputs = {"margins": {d: jobs.margins(d) for d in datasets if datasets[d].has_margins}}
    return TargetInputs(view, inputs, _sections(jobs, "figure_4_5_1"))


def margin_study(jobs: Measurements) -> TargetInputs:
    datasets = jobs.settings.datasets
    labels = {dataset: _labels(jobs, "margin_study", dataset) for dataset in datasets}
    view = views.MarginsView(preset=jobs.config.preset, datasets=datasets, models=labels)
    inputs: Inputs = {
        "margins": {d: jobs.margin_study(d) for d in datasets if datasets[d].has_margins}
    }
    return TargetInputs(view, inputs, _sections(jobs, "margin_study"))


def retraining(jobs: Measurements) -> TargetInputs:
    dataset, original = jobs.retraining_dataset, Measurements(jobs.settings.thesis)
    view = views.RetrainingView(
        preset=jobs.config.preset,
        dataset_label=jobs.settings.datasets[dataset].label,
        rows=jobs.retraining_rows(jobs.first_seed),
        stand_ins=[
            base
            for base in ("natural", "robust", "random")
            if recipe(jobs.retraining_base(base)) != recipe(original.retraining_base(base))
        ],
    )
    runs = {row: [jobs.retraining(row, seed) for seed in jobs.config.seeds] for row in view.rows}
    inputs: Inputs = {"histories": runs, "thesis": jobs.settings.published / "thesis/table_5_1.csv"}
    return TargetInputs(view, inputs, _sections(jobs, "table_5_1"))


def claims(jobs: Measurements, tables: dict[str, Artifact]) -> TargetInputs:
    measured, settings = margins(jobs), jobs.settings
    view = views.ClaimsView.gather(
        measured.options,
        retrained=jobs.retraining_dataset,
        original_models={
            _key(model): model.method.repeatable
            for model in settings.listed("table_4_2")
            if model.sizes.test_size is None and recipe(model) == recipe(settings.original(model))
        },
    )
    return TargetInputs(
        view, {"theory": jobs.theory_evidence(), "tables": tables, **measured.inputs}
    )


def _view(jobs: Measurements) -> views.View:
    return views.View(preset=jobs.config.preset)


def _labels(jobs: Measurements, section: str, dataset: str) -> dict[str, str]:
    names = getattr(jobs.config, section).models
    models = jobs.settings.chosen(f"{section}.models", names, dataset)
    return {model.name: jobs.settings.label(model) for model in models}


def _sections(jobs: Measurements, name: str) -> dict[str, Any]:
    return {name: _shown(getattr(jobs.config, name))}


def _shown(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude={"seed"})
