"""Merging the defaults, a preset and the user's keys."""

from pathlib import Path
from typing import Any

import yaml

from advsimple.errors import InputError
from advsimple.settings.check import check_references, check_schema, require_choice
from advsimple.settings.coerce import coerce
from advsimple.settings.resolve import SIZE_KEYS, Config, Settings


def load_settings(config_dir: Path, overrides: Config) -> Settings:
    """Return the checked settings, given the keys of the user's file and command line."""
    schema = _read(config_dir / "schema.yaml")
    defaults, given = coerce(_read(config_dir / "config.yaml"), schema), coerce(overrides, schema)
    preset = str(given.get("preset", defaults["preset"])).strip().lower()
    config = defaults
    for layer in _preset_layers(config_dir / "presets", preset):
        config = merge(config, coerce(layer, schema))
    config = merge(_without_shadows(config, given), given) | {"preset": preset}
    check_schema(config, schema)
    settings = Settings(config)
    check_references(settings, defaults, given)
    return settings


def merge(base: Any, override: Any) -> Any:
    """Merge mappings key by key. Any other value, lists and null included, replaces."""
    if not (isinstance(base, dict) and isinstance(override, dict)):
        return override
    return base | {key: merge(base.get(key), value) for key, value in override.items()}


def _without_shadows(config: Config, given: Config) -> Config:
    """Drop the more specific defaults that would silently hide a key that the user gave."""

    def drop(entry: Any, keys: set[str]) -> Any:
        if not isinstance(entry, dict):
            return entry
        kept = {key: value for key, value in entry.items() if key not in keys}
        if "per_dataset" in entry:
            kept["per_dataset"] = {n: drop(e, keys) for n, e in entry["per_dataset"].items()}
        return kept

    def given_keys(section: str, name: str) -> set[str]:
        entry = given[section].get(name) if isinstance(given.get(section), dict) else None
        return set(entry) - {"per_dataset"} if isinstance(entry, dict) else set()

    sizes = set(given) & set(SIZE_KEYS)
    models = {
        name: drop(
            entry, sizes | given_keys("models", name) | given_keys("methods", entry["method"])
        )
        | {"method": entry["method"]}
        for name, entry in config["models"].items()
    }
    methods = {name: drop(entry, sizes) for name, entry in config["methods"].items()}
    table = drop(config["table_5_1"], sizes & {"train_size"})
    return config | {"models": models, "methods": methods, "table_5_1": table}


def _preset_layers(folder: Path, name: str) -> list[Config]:
    require_choice("preset", name, sorted(path.stem for path in folder.glob("*.yaml")))
    layer = _read(folder / f"{name}.yaml")
    parent = layer.pop("extends", None)
    return [*(_preset_layers(folder, parent) if parent else []), layer]


def _read(path: Path) -> Config:
    try:
        return yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
