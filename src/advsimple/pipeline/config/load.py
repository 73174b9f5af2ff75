"""Merging the defaults, a preset and the user's keys."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from advsimple.data.sources.registry import SOURCES
from advsimple.errors import InputError, require_choice
from advsimple.methods.base import Evidence
from advsimple.pipeline.config.config import Config, Keys
from advsimple.pipeline.config.dataset import DatasetEntry
from advsimple.pipeline.config.entries import (
    Model,
    check_given_keys,
    refuse_unused_keys,
    resolve_models,
)
from advsimple.pipeline.config.files import merge, read_yaml
from advsimple.pipeline.config.layers import without_shadows
from advsimple.pipeline.config.views import STAND_IN

_MOST_ATTACK_JOBS = 20_000


@dataclass(frozen=True)
class Settings:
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

    def chosen(self, where: str, names: tuple[str, ...], dataset: str) -> list[Model]:
        """Return those of a figure's models that the data set has."""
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

    @cached_property
    def thesis(self) -> "Settings":
        """The preset `thesis` is the one statement of what the thesis ran."""
        return load_settings(self.folder, {"preset": "thesis"})

    def dataset(self, where: str, name: str) -> str:
        """Return a figure's or table's data set, or `first` if the user has removed that."""
        require_choice(where, name, self.config.datasets)
        return name if name in self.datasets else self.first

    @property
    def first(self) -> str:
        """The first data set that has training images, or else the first of all."""
        return min(self.datasets, key=lambda name: not self.datasets[name].has_training)


def recipe(model: Model | None) -> Keys | None:
    """Return the keys that decide what a model is."""
    return model.method.model_dump(exclude={"solver"}) if model else None


def load_settings(folder: Path, given: Keys) -> Settings:
    """Return the checked settings, given the keys of the user's file and command line."""
    merged = read_yaml(folder / "config.yaml")
    preset = str(given.get("preset", merged["preset"])).strip().lower()
    for layer in _preset_layers(folder / "presets", preset):
        merged = merge(merged, layer)
    # An extra data set goes with the one that it varies: whoever replaces that has no use for it.
    mine = given["datasets"] if isinstance(given.get("datasets"), dict) else {}
    for name, varied in merged.pop("variants").items():
        if _replaces(mine[name] if name in mine else mine.get(varied, {})):
            merged["datasets"][name] = None
    config = Config.read(merge(without_shadows(merged, given), given) | {"preset": preset})
    check_given_keys(config, given)
    _refuse_idle_keys(config, given)
    own = [
        name
        for name, entry in config.models.items()
        if entry and entry.get("method") != (merged["models"].get(name) or {}).get("method")
    ]
    if "models" not in (given.get("figure_4_3_1") or {}):
        gallery = config.figure_4_3_1
        rows = tuple(dict.fromkeys([*gallery.models, *own]))
        config = config.model_copy(update={"figure_4_3_1": gallery.gather(gallery, models=rows)})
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
    models = {
        name: resolve_models(config, name, entry, given.get("models") or {})
        for name, entry in datasets.items()
    }
    refuse_unused_keys(given, [model for each in models.values() for model in each.values()])
    attacks = sum(len(models[name]) * len(entry.radii) for name, entry in datasets.items())
    if (jobs := attacks * len(config.seeds) * config.shards) > _MOST_ATTACK_JOBS:
        raise InputError(
            f"these models, radii, seeds and shards make {jobs:,} attack jobs, and the limit is "
            f"{_MOST_ATTACK_JOBS:,}. Use fewer shards."
        )
    return Settings(config, given, folder, folder, datasets, models, own)


def _refuse_idle_keys(config: Config, given: Keys) -> None:
    """Refuse a key of the user's that another makes void. A preset's is simply overruled."""
    for name, keys in (given.get("datasets") or {}).items():
        entry = config.datasets.get(str(name))
        if entry and keys.get("test_fraction") and SOURCES[entry.source].downloaded:
            raise InputError(
                f"datasets.{name}.test_fraction: {entry.source} has an official test set. To use "
                "only part of it, set `test_size`."
            )
    photo = config.photo
    for key, is_used in (("labels", photo.classifier == "zero_shot"), ("name", photo.pretrained)):
        if (given.get("photo") or {}).get(key) and not is_used:
            raise InputError(f"photo.{key} is not used by `classifier: {photo.classifier}`.")


def _replaces(entry: object) -> bool:
    return not isinstance(entry, dict) or "source" in entry


def _preset_layers(folder: Path, name: str) -> list[Keys]:
    require_choice("preset", name, sorted(path.stem for path in folder.glob("*.yaml")))
    layer = read_yaml(folder / f"{name}.yaml")
    parent = layer.pop("extends", None)
    return [*(_preset_layers(folder, parent) if parent else []), layer]
