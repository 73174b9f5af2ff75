"""What each kind of figure or table reads: its options, inputs, and the settings behind them."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from advsimple.methods.base import Evidence
from advsimple.options import Options
from advsimple.pipeline.config import views
from advsimple.pipeline.config.dataset import DatasetEntry
from advsimple.pipeline.config.entries import Model
from advsimple.pipeline.plan.job import Artifact, Inputs
from advsimple.pipeline.plan.measurements import Chain


class Reading(NamedTuple):
    options: views.View
    inputs: Inputs
    # The report prints these beside the figure.
    settings: Mapping[str, Any] = {}


Reader = Callable[[Chain], Reading]


def photo(chain: Chain) -> Reading:
    return Reading(_view(chain), {"photo": chain.photo()}, _sections(chain, "photo"))


def darkened(chain: Chain) -> Reading:
    dataset = chain.settings.dataset("figure_1_0_2.dataset", chain.config.figure_1_0_2.dataset)
    view = views.DatasetView.gather(
        chain.config, dataset_label=chain.settings.datasets[dataset].label, models={}
    )
    return Reading(view, {"darkened": chain.darkened(dataset)}, _sections(chain, "figure_1_0_2"))


def theory(figure: str) -> Reader:
    def read(chain: Chain) -> Reading:
        curves = chain.theory(figure)
        return Reading(_view(chain), {"curves": curves}, _shown(curves.job.options))

    return read


def kernels(name: str) -> Reader:
    return lambda chain: Reading(_view(chain), {name: chain.kernels()[name]})


def plane(chain: Chain) -> Reading:
    return Reading(_view(chain), {"plane": chain.plane()})


def models(*tables: str) -> Reader:
    """Read the attacks on the models of these tables: for each, its seeds' shards."""

    def read(chain: Chain) -> Reading:
        listed = {
            f"{model.dataset}/{model.name}": model for model in chain.settings.listed(*tables)
        }
        rows = {key: model_row(chain, model) for key, model in listed.items()}
        attacks = {key: chain.attacks(model) for key, model in listed.items()}
        shown = {key: _shown(m.method) | {"attack": _shown(m.sizes)} for key, m in listed.items()}
        inputs: Inputs = {
            "attacks": attacks,
            "thesis": chain.settings.folder / "thesis/table_4_2.csv",
        }
        return Reading(views.ModelsView(preset=chain.config.preset, rows=rows), inputs, shown)

    return read


def model_row(chain: Chain, model: Model) -> views.ModelRow:
    return views.ModelRow(
        dataset=model.dataset,
        dataset_label=chain.settings.datasets[model.dataset].label,
        model=model.name,
        label=model.label,
        group=model.method.evidence,
        balanced=bool(model.replication and model.replication.balanced),
    )


def is_standard_mnist(entry: DatasetEntry) -> bool:
    return entry.source == "mnist" and bool(entry.classes) and entry.norm == "l2"


def records(chain: Chain) -> Reading:
    listed = {
        f"{model.dataset}/{model.name}": model
        for model in chain.settings.listed("robust_kernels")
        if is_standard_mnist(chain.settings.datasets[model.dataset])
    }
    rows = {key: model_row(chain, model) for key, model in listed.items()}
    inputs: Inputs = {
        "attacks": {key: chain.attacks(model) for key, model in listed.items()},
        "published": chain.settings.folder / "published_mnist.csv",
    }
    return Reading(views.ModelsView(preset=chain.config.preset, rows=rows), inputs)


def comparisons(chain: Chain) -> Reading:
    settings, names = chain.settings, chain.config.attack_comparison.models
    usual = [
        model
        for model in settings.listed("table_4_2")
        if chain.config.attacks or model.name == "rbf" or model.method.evidence == Evidence.NETWORK
    ]
    compared = {
        dataset: settings.chosen("attack_comparison.models", names, dataset)
        if names
        else [m for m in usual if m.dataset == dataset]
        for dataset in settings.datasets
    }
    labels = {dataset: {m.name: m.label for m in models} for dataset, models in compared.items()}
    view = views.MarginsView(preset=chain.config.preset, datasets=settings.datasets, models=labels)
    found = {
        dataset: chain.comparison(dataset, models) for dataset, models in compared.items() if models
    }
    return Reading(view, {"comparisons": found}, _sections(chain, "attack_comparison"))


def replicated_models(chain: Chain) -> Reading:
    options, inputs, shown = models("table_4_2")(chain)
    listed = chain.settings.listed("table_4_2")
    verdicts = {f"{model.dataset}/{model.name}": chain.replications(model) for model in listed}
    return Reading(options, {**inputs, "replications": verdicts}, shown)


def examples(dataset: str) -> Reader:
    def read(chain: Chain) -> Reading:
        view = views.DatasetView(
            preset=chain.config.preset,
            dataset_label=chain.settings.datasets[dataset].label,
            models=_labels(chain, "figure_4_3_1", dataset),
        )
        return Reading(
            view, {"examples": chain.examples(dataset)}, _sections(chain, "figure_4_3_1")
        )

    return read


def margins(chain: Chain) -> Reading:
    datasets = chain.settings.datasets
    view = views.MarginsView(preset=chain.config.preset, datasets=datasets, models={})
    inputs: Inputs = {"margins": {d: chain.margins(d) for d in datasets if datasets[d].has_margins}}
    return Reading(view, inputs, _sections(chain, "figure_4_5_1"))


def margin_study(chain: Chain) -> Reading:
    datasets = chain.settings.datasets
    labels = {dataset: _labels(chain, "margin_study", dataset) for dataset in datasets}
    view = views.MarginsView(preset=chain.config.preset, datasets=datasets, models=labels)
    inputs: Inputs = {
        "margins": {d: chain.margin_study(d) for d in datasets if datasets[d].has_margins}
    }
    return Reading(view, inputs, _sections(chain, "margin_study"))


def retraining(chain: Chain) -> Reading:
    dataset = chain.settings.dataset("table_5_1.dataset", chain.config.table_5_1.dataset)
    view = views.RetrainingView(
        preset=chain.config.preset,
        dataset_label=chain.settings.datasets[dataset].label,
        rows=chain.retraining_rows(chain.first_seed),
    )
    runs = {row: [chain.retraining(row, seed) for seed in chain.config.seeds] for row in view.rows}
    inputs: Inputs = {"histories": runs, "thesis": chain.settings.folder / "thesis/table_5_1.csv"}
    return Reading(view, inputs, _sections(chain, "table_5_1"))


def claims(chain: Chain, tables: dict[str, Artifact]) -> Reading:
    measured, settings = margins(chain), chain.settings
    original = Chain(settings.thesis)
    bases = ("natural", "robust", "random")
    view = views.ClaimsView.gather(
        measured.options,
        retrained=settings.dataset("table_5_1.dataset", chain.config.table_5_1.dataset),
        original_bases=[
            base
            for base in bases
            if base != "natural"
            and _recipe(chain.retraining_base(base)) == _recipe(original.retraining_base(base))
        ],
        original_models={
            f"{model.dataset}/{model.name}": model.method.repeatable
            for model in settings.listed("table_4_2")
            if model.sizes.test_size is None and _recipe(model) == _recipe(settings.original(model))
        },
    )
    return Reading(view, {"theory": chain.theory_evidence(), "tables": tables, **measured.inputs})


def _view(chain: Chain) -> views.View:
    return views.View(preset=chain.config.preset)


def _labels(chain: Chain, section: str, dataset: str) -> dict[str, str]:
    names = getattr(chain.config, section).models
    return {m.name: m.label for m in chain.settings.chosen(f"{section}.models", names, dataset)}


def _sections(chain: Chain, name: str) -> dict[str, Any]:
    return {name: _shown(getattr(chain.config, name))}


def _shown(options: Options) -> dict[str, Any]:
    return options.model_dump(mode="json", exclude={"seed"})


def _recipe(model: Model | None) -> dict[str, Any] | None:
    return model.method.model_dump(exclude={"solver"}) if model else None
