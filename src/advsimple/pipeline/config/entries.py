"""Each data set's models.

A model's keys come from the top level, from `methods`, from the model's entry, and from the entry's
`per_dataset`. Each of these overrides the one before.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from advsimple.errors import InputError, require_choice
from advsimple.methods.base import Evidence, Method, method_named
from advsimple.methods.svm import Svm
from advsimple.methods.training import Draw, Robust
from advsimple.options import Maybe, Name, Names, Options, Word, setting
from advsimple.pipeline.config.config import AttackSizes, Config, DatasetEntry, Keys, SampleSizes
from advsimple.pipeline.config.files import merge

Kind = TypeVar("Kind", bound=Options)


class Listing(Options):
    """The keys of a model's entry that are not its method's. Studies may add to them."""

    method: Word[str] = setting(..., "One of the methods below")
    label: str = setting("", "The name in figures and tables; by default the entry's key")
    datasets: Maybe[Names] = setting(None, "The data sets that get this model; by default all")
    tables: Names = ()
    per_dataset: dict[Name, Keys] = setting({}, "By data set, keys that override this entry's")

    @property
    def is_certified(self) -> bool:
        return False

    @classmethod
    def added_keys(cls) -> set[str]:
        """Return the studies' keys. Each holds a mapping, to which `per_dataset` may add."""
        return cls.model_fields.keys() - Listing.model_fields.keys()


@dataclass(frozen=True)
class Model:
    dataset: str
    name: str
    listing: Listing
    method: Method
    sizes: AttackSizes

    @property
    def label(self) -> str:
        return self.listing.label or self.name

    @property
    def place(self) -> str:
        return f"{self.dataset}/{self.name}"


def resolve_models(
    config: Config, entry_kind: type[Listing], dataset: str, data: DatasetEntry, given: Keys
) -> dict[str, Model]:
    """Return the data set's models. `given` holds the user's own keys under `models`."""
    models = {}
    shared = SampleSizes.gather(config).model_dump() | {"solver": config.solver, "norm": data.norm}
    for name in data.models or ():
        require_choice(f"datasets.{dataset}.models", name, config.models)
    for name, entry in config.models.items():
        if entry is None or (data.models is not None and name not in data.models):
            continue
        where = f"models.{name}"
        own = _pick(entry_kind, entry, where).per_dataset.get(dataset, {})
        added = own.keys() & entry_kind.added_keys()
        entry = entry | own | {key: merge(entry.get(key), own[key]) for key in added}
        listing = _pick(entry_kind, entry, where)
        if listing.datasets is not None and dataset not in listing.datasets:
            continue
        kind = method_named(listing.method, f"{where}.method")
        if issubclass(kind, Draw) and not data.has_training:
            if data.models or ("datasets" in given.get(name, {}) and listing.datasets):
                raise InputError(f"{where} must be trained, but {dataset} has `test_fraction: 1`.")
            continue
        keys = shared | config.methods.get(listing.method, {}) | entry
        method = _pick(kind, keys | {"eps": _pick(Robust, keys, where).eps or data.eps}, where)
        if method.published and method.published.entry and data.source != "cifar10":
            raise InputError(
                f"{where}: zoo models take CIFAR-10, not {dataset}. Set its `datasets`."
            )
        models[name] = Model(dataset, name, listing, method, _pick(AttackSizes, keys, where))
    networks = [name for name in models if models[name].method.evidence == Evidence.NETWORK]
    for name, model in list(models.items()):
        if (network := features_of(model.method)) and network not in networks:
            # A default model is dropped when the user removes the network that it is fitted on.
            if name in given or data.models:
                require_choice(f"models.{name}.features, a network of {dataset}", network, networks)
            del models[name]
    if not (models or data.has_training):
        raise InputError(
            f"datasets.{dataset}: `test_fraction: 1` leaves nothing to train on, so it needs a "
            "network that comes trained. Add a model with `method: module`."
        )
    return models


def features_of(method: Method) -> str | None:
    """Return the name of the network on whose features the method fits its model, if any."""
    return method.features if isinstance(method, Svm) else None


def check_given_keys(config: Config, entry_kind: type[Listing], given: Keys) -> None:
    """Refuse a user's key that the model's method lacks. A preset's keys are not checked."""

    def check(where: str, keys: Keys, method: str, *more: str) -> None:
        fields = method_named(method, where).model_fields | SampleSizes.model_fields
        for key in keys:
            require_choice(f"{where} (method {method}), key", key, [*keys_of(fields), *more])

    for method, keys in config.methods.items():
        check(f"methods.{method}", keys, method)
    for name, keys in given.get("models", {}).items():
        if keys is None:
            continue
        where = f"models.{name}"
        listing = _pick(entry_kind, config.models[str(name)] or {}, where)
        check(where, keys, listing.method, *entry_kind.model_fields)
        for dataset in [
            *(listing.datasets or () if "datasets" in keys else ()),
            *keys.get("per_dataset", {}),
        ]:
            require_choice(f"{where}, data set", str(dataset), config.datasets)
        for dataset, own in keys.get("per_dataset", {}).items():
            method = str(listing.per_dataset[str(dataset)].get("method", listing.method))
            place, more = f"{where}.per_dataset.{dataset}", sorted(entry_kind.added_keys())
            check(place, own, method.strip().lower(), "method", *more)


def refuse_unused_keys(given: Keys, models: list[Model]) -> None:
    """Refuse a user's key that has no effect on any of the models that it reaches."""
    for name, entry in given.get("models", {}).items():
        reached = [model for model in models if model.name == name]
        require_effect(f"models.{name}", entry or {}, [model.method for model in reached])
        for dataset, keys in (entry or {}).get("per_dataset", {}).items():
            methods = [model.method for model in reached if model.dataset == dataset]
            require_effect(f"models.{name}.per_dataset.{dataset}", keys, methods)
    for name, keys in given.get("methods", {}).items():
        methods = [model.method for model in models if model.listing.method == name]
        # A key that repeats the method's default is harmless.
        changed = [key for key in keys if any(_is_changed(method, key) for method in methods)]
        require_effect(f"methods.{name}", changed, methods)


def require_effect(where: str, keys: Iterable[str], methods: list[Method]) -> None:
    for key in keys:
        needs = [method.unused_keys().get(key) for method in methods]
        if needs and all(needs):
            raise InputError(f"{where}.{key} would have no effect: it needs {needs[0]}.")


def _is_changed(method: Method, key: str) -> bool:
    field = type(method).model_fields.get(key)
    # The plan fills in `eps`.
    return field is not None and key != "eps" and getattr(method, key) != field.default


def keys_of(fields: Keys) -> list[str]:
    """Return the fields that a config may set. The plan sets `seed`."""
    return [name for name in fields if name != "seed"]


def _pick(kind: type[Kind], keys: Keys, where: str) -> Kind:
    return kind.read({key: keys[key] for key in keys if key in kind.model_fields}, where)
