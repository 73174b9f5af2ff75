"""Merging the defaults, a preset and the user's keys."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import create_model

from advsimple.data.sources.registry import SOURCES
from advsimple.errors import InputError, require_choice
from advsimple.methods.base import Evidence, method_named
from advsimple.options import Options
from advsimple.pipeline.config.config import Config, DatasetEntry, Keys, SampleSizes
from advsimple.pipeline.config.entries import (
    Listing,
    Model,
    check_given_keys,
    refuse_unused_keys,
    resolve_models,
)
from advsimple.pipeline.config.files import merge, read_yaml

MOST_JOBS = 20_000
# This ends the label of a network that replaces one of the thesis's networks.
STAND_IN = " (stand-in)"


class NotApplicable(InputError):
    """The config has nothing that a figure or table could show, so `all` leaves it out."""


class Schema(NamedTuple):
    """The classes that check the top of a config, and a model's entry in it."""

    config: type[Config]
    listing: type[Listing]

    @staticmethod
    @cache
    def of(sections: tuple[type[Options], ...], model_keys: tuple[type[Options], ...]) -> "Schema":
        def extended(base: type[Options], additions: tuple[type[Options], ...]) -> Any:
            added = [kind for kind in reversed(additions) if kind is not Options]
            return create_model(base.__name__, __base__=(*added, base))

        return Schema(extended(Config, sections), extended(Listing, model_keys))


@dataclass(frozen=True)
class Settings:
    schema: Schema
    config: Config
    # The user's own keys, and the folder of the defaults.
    given: Keys
    folder: Path
    # The folder of the published figures that ours are compared with.
    published: Path
    datasets: dict[str, DatasetEntry]
    # By data set, then by name.
    models: dict[str, dict[str, Model]]
    # The models that the user's keys add, or give another method.
    own: list[str]

    def listed(self, *tables: str) -> list[Model]:
        """Return the models of these tables, data set by data set."""
        found = {
            (model.dataset, model.name): model
            for models in self.models.values()
            for table in tables
            for model in models.values()
            if table in model.listing.tables
        }
        return list(found.values())

    def is_given(self, where: str) -> bool:
        """Say whether the user has set a key such as `photo.classifier`."""
        *section, key = where.split(".")
        return key in _given_at(self.given, tuple(section))

    def require(self, where: str, name: str, choices: Iterable[str]) -> None:
        """Check the name under the key `where`. A default that is not in `choices` is no error."""
        try:
            require_choice(where, name, choices)
        except InputError as error:
            raise error if self.is_given(where) else NotApplicable(error) from None

    def chosen(self, where: str, names: tuple[str, ...], dataset: str) -> list[Model]:
        """Return the models with these names, leaving out any that the data set lacks."""
        for name in names:
            require_choice(where, name, self.config.models)
        return [self.models[dataset][name] for name in names if name in self.models[dataset]]

    def original(self, model: Model) -> Model | None:
        """Return the thesis's model of the same name and data."""
        return self.thesis.models.get(model.dataset, {}).get(model.name)

    def is_stand_in(self, model: Model) -> bool:
        """Say whether this network takes the place of another one in the thesis's Table 4.2."""
        if model.method.evidence != Evidence.NETWORK or model.name in self.own:
            return False
        original = self.original(model)
        is_printed = original is not None and "table_4_2" in original.listing.tables
        return is_printed and recipe(model) != recipe(original)

    def label(self, model: Model) -> str:
        return model.label + STAND_IN * self.is_stand_in(model)

    def labels(self, models: list[Model]) -> dict[str, str]:
        return {model.name: self.label(model) for model in models}

    @cached_property
    def thesis(self) -> "Settings":
        """The preset `thesis` is the one statement of what the thesis ran."""
        return read_settings(self.folder, {"preset": "thesis"}, self.schema)

    def dataset(self, where: str, name: str) -> str:
        """Return a figure's or table's data set, or `first` if the user has removed the set."""
        require_choice(where, name, self.config.datasets)
        return name if name in self.datasets else self.first

    @property
    def first(self) -> str:
        """The first data set that has training images, or else the first of all."""
        return min(self.datasets, key=lambda name: not self.datasets[name].has_training)


def recipe(model: Model | None) -> Keys | None:
    """Return the keys that decide what a model is."""
    return model.method.model_dump(exclude={"solver"}) if model else None


def read_settings(folder: Path, given: Keys, schema: Schema) -> Settings:
    """Return the checked settings, given the keys of the user's file and command line."""
    merged = read_yaml(folder / "config.yaml")
    preset = str(given.get("preset", merged["preset"])).strip().lower()
    for layer in _preset_layers(folder / "presets", preset):
        merged = merge(merged, layer)
    # A user who replaces a data set has no use for its variants, such as ten-class MNIST.
    mine = given["datasets"] if isinstance(given.get("datasets"), dict) else {}
    for name, varied in merged.pop("variants").items():
        own_entry = mine.get(name, mine.get(varied, {}))
        if not isinstance(own_entry, dict) or "source" in own_entry:
            merged["datasets"][name] = None
    for name in merged.pop("common_names", ()):
        if "method" in _given_at(given, ("models", name)):
            del merged["models"][name]
    defaults = without_shadows(merged, given, schema.listing.added_keys())
    config = schema.config.read(merge(defaults, given) | {"preset": preset})
    if not config.thesis:
        config = _without_the_thesis(config, given)
    check_given_keys(config, schema.listing, given)
    _refuse_second_test_set(config, given)
    own = [
        name
        for name, entry in config.models.items()
        if entry and entry.get("method") != (merged["models"].get(name) or {}).get("method")
    ]
    for source in config.mirrors:
        require_choice("mirrors", source, (name for name in SOURCES if SOURCES[name].downloaded))
    if config.name in ("store", "reference"):
        raise InputError(f"name: results/{config.name} has another use. Choose another name.")
    datasets = {
        name: entry.model_copy(update={"label": entry.label or name})
        for name, entry in config.datasets.items()
        if entry
    }
    if not datasets:
        raise InputError("datasets: at least one data set is needed.")
    for kind, names in (("datasets", config.datasets), ("models", config.models)):
        if len({name.lower() for name in names}) < len(names):
            raise InputError(
                f"{kind}: two names differ only in case, which macOS and Windows cannot tell apart."
            )
    models = {
        name: resolve_models(config, schema.listing, name, entry, given.get("models") or {})
        for name, entry in datasets.items()
    }
    refuse_unused_keys(given, [model for each in models.values() for model in each.values()])
    attacks = sum(len(models[name]) * len(entry.threats) for name, entry in datasets.items())
    if (jobs := attacks * len(config.seeds) * config.shards) > MOST_JOBS:
        raise InputError(
            f"these models, radii, seeds and shards make {jobs:,} attack jobs, and the limit is "
            f"{MOST_JOBS:,}. Use fewer shards."
        )
    return Settings(schema, config, given, folder, folder, datasets, models, own)


def _refuse_second_test_set(config: Config, given: Keys) -> None:
    """Refuse a user's `test_fraction` for a data set that comes with a test set."""
    for name, keys in (given.get("datasets") or {}).items():
        entry = config.datasets.get(str(name))
        if entry and keys.get("test_fraction") and SOURCES[entry.source].downloaded:
            raise InputError(
                f"datasets.{name}.test_fraction: {entry.source} has an official test set. To use "
                "only part of it, set `test_size`."
            )


def _without_the_thesis(config: Config, given: Keys) -> Config:
    """Keep only the models that the user names. If the user names data sets, keep only those."""
    named = {name for name, keys in _given_at(given, ("datasets",)).items() if keys is not None}
    datasets = {
        name: entry if name in named or not named else None
        for name, entry in config.datasets.items()
    }
    wanted = set(_given_at(given, ("models",)))
    for name in named:
        if "models" in given["datasets"][name]:
            wanted.update(getattr(datasets[name], "models", None) or ())
    wanted |= {str((config.models.get(name) or {}).get("features")) for name in wanted}
    models = {name: entry if name in wanted else None for name, entry in config.models.items()}
    if not any(models.values()):
        raise InputError("`thesis: false` leaves no model. Add your own under `models`.")
    return config.model_copy(update={"datasets": datasets, "models": models})


def _preset_layers(folder: Path, name: str) -> list[Keys]:
    require_choice("preset", name, sorted(path.stem for path in folder.glob("*.yaml")))
    layer = read_yaml(folder / f"{name}.yaml")
    parent = layer.pop("extends", None)
    return [*(_preset_layers(folder, parent) if parent else []), layer]


def without_shadows(config: Keys, given: Keys, mappings: set[str]) -> Keys:
    """Drop the more specific defaults that would silently hide a key that the user gave.

    The keys in `mappings` are kept, since the user's values are merged into their defaults.
    """
    sizes = set(given) & set(SampleSizes.model_fields)

    def cleared(keys: Keys, name: str, method: str, *more: tuple[str, ...]) -> Keys:
        displaces = method_named(method, f"models.{name}.method").displaces
        places = ("methods", method), ("models", name), *more
        own = {key for place in places for key in _given_at(given, place)}
        hidden = sizes.union(own, *(displaces.get(key, ()) for key in own))
        return _drop(keys, hidden - {"per_dataset"} - mappings)

    def model(name: str, entry: Keys) -> Keys:
        method, specific = entry["method"], {}
        for dataset, keys in entry.get("per_dataset", {}).items():
            # A published network goes with its data. For other images, a network is trained.
            if _has_other_images(config, given, dataset):
                keys = _drop(keys, {"method"})
            place = "models", name, "per_dataset", dataset
            specific[dataset] = cleared(keys, name, keys.get("method", method), place)
        return cleared(entry, name, method) | {"method": method, "per_dataset": specific}

    return config | {
        "models": {name: entry and model(name, entry) for name, entry in config["models"].items()},
        "methods": {name: _drop(keys, sizes) for name, keys in config["methods"].items()},
    }


def _has_other_images(config: Keys, given: Keys, dataset: str) -> bool:
    ours, theirs = (_given_at(keys, ("datasets", dataset)) for keys in (config, given))
    return any(theirs.get(key, ours.get(key)) != ours.get(key) for key in ("source", "resize"))


def _drop(keys: Keys, unwanted: set[str]) -> Keys:
    return {key: value for key, value in keys.items() if key not in unwanted}


def _given_at(given: Any, place: tuple[str, ...]) -> Keys:
    for key in place:
        given = given.get(key) if isinstance(given, dict) else None
    return given if isinstance(given, dict) else {}
