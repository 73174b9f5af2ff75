"""Laying a user's keys over a preset's."""

from typing import Any

from advsimple.methods.registry import method_named
from advsimple.pipeline.config.config import Keys, SampleSizes


def without_shadows(config: Keys, given: Keys) -> Keys:
    """Drop the more specific defaults that would silently hide a key that the user gave."""
    sizes = set(given) & set(SampleSizes.model_fields)

    def model(name: str, entry: Keys) -> Keys:
        method = entry["method"]
        displaces = method_named(method, f"models.{name}.method").displaces

        def cleared(keys: Keys, *places: tuple[str, ...]) -> Keys:
            own = {key for place in places for key in _given_at(given, place)}
            hidden = sizes.union(own, *(displaces.get(key, ()) for key in own))
            return _drop(keys, hidden - {"per_dataset", "replication"})

        above = ("methods", method), ("models", name)
        specific = {
            dataset: cleared(keys, *above, ("models", name, "per_dataset", dataset))
            for dataset, keys in entry.get("per_dataset", {}).items()
        }
        return cleared(entry, *above) | {"method": method, "per_dataset": specific}

    return config | {
        "models": {name: entry and model(name, entry) for name, entry in config["models"].items()},
        "methods": {name: _drop(keys, sizes) for name, keys in config["methods"].items()},
        "table_5_1": _drop(config.get("table_5_1", {}), sizes & {"train_size"}),
    }


def _drop(keys: Keys, unwanted: set[str]) -> Keys:
    return {key: value for key, value in keys.items() if key not in unwanted}


def _given_at(given: Any, place: tuple[str, ...]) -> Keys:
    for key in place:
        given = given.get(key) if isinstance(given, dict) else None
    return given if isinstance(given, dict) else {}
