"""Checks on the merged config. Each failure is one line that names the key."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from advsimple.errors import InputError, nearest
from advsimple.settings.coerce import Schema
from advsimple.settings.resolve import ENTRY_KEYS, SIZE_KEYS, Config, Settings

_KERNELS = {
    "svm": ("linear", "polynomial", "rbf", "laplace"),
    "random_features": ("rbf", "laplace", "laplace_l1"),
    "path": ("linear", "rbf"),
}


def require_choice(where: str, value: Any, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        hint = f" Did you mean {nearest(str(value), choices)!r}?" if choices else ""
        raise InputError(f"{where}: {value!r} is unknown.{hint}")


def check_schema(config: Config, schema: Schema) -> None:
    errors = Draft202012Validator(schema).iter_errors(config)
    # A misspelt key explains the missing one that comes with it, so it goes first.
    for error in sorted(errors, key=lambda error: error.validator != "additionalProperties"):
        _explain(error)


def _explain(error: ValidationError) -> None:
    where = ".".join(map(str, error.absolute_path)) or "config"
    schema: Any = error.schema
    instance: Any = error.instance
    if error.validator == "additionalProperties":
        for key in instance:
            require_choice(f"{where} key", key, schema["properties"])
    if error.validator == "enum":
        require_choice(where, instance, schema["enum"])
    if error.validator == "pattern":
        raise InputError(f"{where}: {instance!r} may hold only letters, digits, _ and -.")
    raise InputError(f"{where}: {error.message}.")


def check_references(settings: Settings, defaults: Config, given: Config) -> None:
    """Check what a schema cannot. `given` holds the user's own keys."""
    config = settings.config
    if not settings.datasets:
        raise InputError("datasets: at least one data set is needed.")
    for name, entry in settings.datasets.items():
        if entry["source"] in ("npz", "folder"):
            _require_path(f"datasets.{name}.path", entry.get("path"))
    for method, keys in config["methods"].items():
        require_choice("methods key", method, defaults["methods"])
        for key in keys:
            require_choice(f"methods.{method} key", key, [*defaults["methods"][method], *SIZE_KEYS])
    for name, entry in given.get("models", {}).items():
        if entry is not None:
            _check_given_keys(settings, name, entry)
    for dataset in settings.datasets:
        for model in settings.models(dataset):
            _check_model(f"models.{model}", settings.entry(dataset, model), settings, dataset)
    _check_outputs(settings)


def _check_given_keys(settings: Settings, name: str, given: Config) -> None:
    config, where = settings.config, f"models.{name}"
    for dataset in [*given.get("datasets", []), *given.get("per_dataset", {})]:
        require_choice(f"{where}, data set", dataset, config["datasets"])
    entry = config["models"][name]
    parts = [(where, given, entry["method"])] + [
        (f"{where}.per_dataset.{dataset}", keys, (entry | entry["per_dataset"][dataset])["method"])
        for dataset, keys in given.get("per_dataset", {}).items()
    ]
    for place, keys, method in parts:
        for key in keys:
            valid = [*config["methods"][method], *SIZE_KEYS, *ENTRY_KEYS]
            require_choice(f"{place} key (method {method})", key, valid)


def _check_model(where: str, entry: Config, settings: Settings, dataset: str) -> None:
    method = entry["method"]
    if method in _KERNELS:
        require_choice(f"{where}.kernel", entry["kernel"], _KERNELS[method])
    if method in ("adversarial", "prototypes") and entry["centres"] is None:
        raise InputError(f"{where}.centres: the method {method} needs a number.")
    if method in ("logistic", "path") and float("inf") in entry["C"]:
        raise InputError(f"{where}.C: the method {method} needs finite values.")
    if method == "network" and entry["architecture"] == "lenet" and len(entry["widths"]) != 3:
        raise InputError(f"{where}.widths: lenet takes three widths, not {entry['widths']}.")
    if method == "network" and entry["adversary"] == "ddn" and entry["norm"] != "l2":
        raise InputError(f"{where}.norm: the adversary ddn works in l2 alone.")
    if method == "zoo" and settings.datasets[dataset]["source"] != "cifar10":
        raise InputError(f"{where}: zoo models take CIFAR-10, not {dataset}. Set its `datasets`.")
    if method == "module":
        file, colon, _ = (entry["factory"] or "").rpartition(":")
        if not colon:
            raise InputError(f"{where}.factory: write it as file.py:name.")
        _require_path(f"{where}.factory", file)
        if entry["weights"]:
            _require_path(f"{where}.weights", entry["weights"])


def _check_outputs(settings: Settings) -> None:
    config = settings.config
    for section in ("figure_4_3_1", "margin_study"):
        for model in config[section]["models"]:
            require_choice(f"{section}.models", model, config["models"])
    for dataset in settings.datasets:
        if not settings.chosen("figure_4_3_1", dataset):
            raise InputError(f"figure_4_3_1.models: none of them is a model of {dataset}.")
        rbf = [m for m in settings.models(dataset) if _is_rbf(settings.entry(dataset, m))]
        where = f"figure_4_5_1.model, among the RBF models of {dataset}"
        require_choice(where, config["figure_4_5_1"]["model"], rbf)
    for section in ("figure_1_0_2", "table_5_1"):
        require_choice(f"{section}.dataset", config[section]["dataset"], config["datasets"])

    def networks(dataset: str) -> list[str]:
        return [m for m in settings.models(dataset) if settings.group(dataset, m) == "network"]

    for base in ("natural", "robust"):
        if name := config["table_5_1"][base]:
            require_choice(f"table_5_1.{base}", name, networks(settings.dataset_of("table_5_1")))
    photo = config["photo"]
    classifiers = ["timm", "clip", *networks(settings.first_dataset)]
    require_choice("photo.classifier", photo["classifier"], classifiers)
    if photo["path"]:
        _require_path("photo.path", photo["path"])
        if photo["classifier"] not in ("timm", "clip"):
            raise InputError("photo.path: a photo needs photo.classifier timm or clip.")
    if photo["classifier"] == "clip" and photo["target"] is not None:
        require_choice("photo.target, among photo.labels", photo["target"], photo["labels"] or [])
    tails = config["theory"]["figure_3_2_2"]
    if min(tails["snr"]) < tails["snr_minus_sar"]:
        raise InputError("theory.figure_3_2_2.snr: no value may be below snr_minus_sar.")


def _is_rbf(entry: Config) -> bool:
    kind = entry["method"], entry.get("kernel")
    return kind in (("svm", "rbf"), ("path", "rbf")) or kind[0] == "prototypes"


def _require_path(where: str, path: str | None) -> None:
    if not path:
        raise InputError(f"{where} is missing.")
    if not Path(path).expanduser().exists():
        raise InputError(f"{where}: {path} does not exist.")
