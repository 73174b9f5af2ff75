"""From the merged config to the settings of each job.

A job gets only the keys that it uses, so that changing another key does not rerun it.
"""

from dataclasses import dataclass
from typing import Any

Config = dict[str, Any]

ENTRY_KEYS = ("method", "label", "datasets", "tables", "per_dataset")
_TRAINING_SIZES = ("train_size", "validation_size")
_ATTACK_SIZES = ("test_size", "strongest_size", "distance_size", "attack_steps", "restarts")
SIZE_KEYS = _TRAINING_SIZES + _ATTACK_SIZES
_NETWORK_METHODS = ("network", "zoo", "module")
# The methods whose models are only imported, so that no seed or training size affects them.
_IMPORTED = ("zoo", "module")
# Table 5.1's rows: the base network, last layer only, reinitialised.
RETRAINING_ROWS = {
    "natural": ("natural", True, False),
    "natural_reinitialised": ("natural", True, True),
    "robust": ("robust", True, False),
    "robust_reinitialised": ("robust", True, True),
    "random": ("random", False, True),
}


@dataclass(frozen=True)
class Settings:
    config: Config

    @property
    def datasets(self) -> dict[str, Config]:
        entries = self.config["datasets"].items()
        return {name: {"label": name} | entry for name, entry in entries if entry is not None}

    @property
    def first_dataset(self) -> str:
        return next(iter(self.datasets))

    def dataset_of(self, section: str) -> str:
        """Return a figure's or table's data set, or the first one if the user has removed that."""
        name = self.config[section]["dataset"]
        return name if name in self.datasets else self.first_dataset

    def models(self, dataset: str, table: str | None = None) -> list[str]:
        return [
            name
            for name, entry in self.config["models"].items()
            if entry is not None
            and dataset in entry.get("datasets", [dataset])
            and table in (None, *entry.get("tables", ["table_4_2"]))
        ]

    def chosen(self, section: str, dataset: str) -> list[str]:
        """Return those of a figure's models that the data set has."""
        return [model for model in self.config[section]["models"] if model in self.models(dataset)]

    def group(self, dataset: str, model: str) -> str:
        """Say what a model is evidence for: the claims treat each group differently."""
        entry = self.entry(dataset, model)
        method = entry["method"]
        if method in _NETWORK_METHODS:
            return "network"
        if method == "path" or (method == "adversarial" and entry["loss"] == "hinge"):
            return "section_4_6"
        if method in ("adversarial", "prototypes"):
            return "beyond"
        return "constant" if method == "constant" else "natural"

    def entry(self, dataset: str, model: str) -> Config:
        """Layer the top-level sizes, the method's defaults, the entry and its `per_dataset`."""
        entry = self.config["models"][model]
        entry = entry | entry.get("per_dataset", {}).get(dataset, {})
        sizes = {key: self.config[key] for key in SIZE_KEYS}
        return {"label": model} | sizes | self.config["methods"][entry["method"]] | entry

    def training(self, dataset: str, model: str, seed: int) -> Config:
        entry = self.entry(dataset, model)
        method = entry["method"]
        keys = [key for key in self.config["methods"][method] if key not in SIZE_KEYS]
        settings = {key: entry[key] for key in keys}
        if "eps" in settings and settings.get("adversary") != "none":
            settings["eps"] = settings["eps"] or self.datasets[dataset]["eps"]
        if method == "svm":
            settings["solver"] = self.config["solver"]
        if method in _IMPORTED:
            return settings
        return settings | {key: entry[key] for key in _TRAINING_SIZES} | {"seed": seed}

    def attack(self, dataset: str, model: str, seed: int) -> Config:
        entry = self.entry(dataset, model)
        sizes = {key: entry[key] for key in _ATTACK_SIZES}
        return sizes | {"eps": self.datasets[dataset]["eps"], "seed": seed}

    def retraining(self, row: str, seed: int) -> Config:
        table = dict(self.config["table_5_1"])
        base, last_layer_only, reinitialised = RETRAINING_ROWS[row]
        scratch_epochs = table.pop("scratch_epochs")
        if not last_layer_only:
            table["epochs"] = scratch_epochs
        for key in ("dataset", "natural", "robust"):
            del table[key]
        shared = {key: self.config[key] for key in (*_TRAINING_SIZES, "attack_steps", "restarts")}
        row_keys = {
            "base": base,
            "last_layer_only": last_layer_only,
            "reinitialised": reinitialised,
        }
        return shared | table | row_keys | {"adversary": "pgd", "seed": seed}
