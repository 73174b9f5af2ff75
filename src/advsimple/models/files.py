"""Saving and opening a model's safetensors file, including the files of earlier releases."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from advsimple.errors import InputError
from advsimple.models.base import Storable
from advsimple.models.curved import CurvedClassifier
from advsimple.models.features import FeatureClassifier
from advsimple.models.frozen import FrozenNetworkSVM
from advsimple.models.kernel import KernelClassifier
from advsimple.models.layout import Layout
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import OneVsOne, OneVsRest
from advsimple.models.network import NetworkClassifier
from advsimple.models.published import OUR_FACTORIES
from advsimple.storage.arrays import read_arrays, write_arrays

_CLASSES = (
    LinearClassifier,
    KernelClassifier,
    CurvedClassifier,
    FeatureClassifier,
    OneVsRest,
    OneVsOne,
    NetworkClassifier,
    FrozenNetworkSVM,
)
_KINDS: dict[str, type[Storable]] = {kind.kind: kind for kind in _CLASSES}
# For each kind of model, the keys that older files lack, with the values that those files imply.
_ADDED_KEYS = {"network": {"negative": None}}


def save_model(model: Storable, path: str | Path, provenance: dict[str, Any] | None = None) -> None:
    """Store a model as safetensors, which hold no code. `load_model` opens the file.

    Args:
        model: One of advsimple's own, such as `fit_svm` and `fit_robust` return.
        path: The file to write or replace. It is never left half written.
        provenance: Further facts for the file's JSON header.
    """
    if not isinstance(model, Storable):
        raise InputError(f"save_model takes advsimple's own models, not {type(model).__name__}")
    arrays = {name: tensor.cpu().numpy() for name, tensor in model.state_dict().items()}
    facts = {"kind": model.kind, "model": model.describe(), "report": model.report}
    facts["layout"] = asdict(model.layout)
    write_arrays(Path(path).expanduser(), arrays, {**(provenance or {}), **facts})


def load_model(path: str | Path, *, run_factory: bool = False) -> Storable:
    """Open a model that `save_model` or the workflow stored, in this release or an earlier one.

    Args:
        path: The safetensors file.
        run_factory: Allow running the Python file that rebuilds a user's own network or kernel.

    Returns:
        The model, on the CPU and in eval mode.
    """
    arrays, header = read_arrays(path)
    if header.get("kind") not in _KINDS:
        raise InputError(f"{path} is an advsimple artifact, but not a model")
    description = _ADDED_KEYS.get(header["kind"], {}) | header["model"]
    factory = " and ".join(_factories(description))
    if factory and not run_factory:
        raise InputError(
            f"opening {path} runs {factory}. If you trust that code, pass run_factory=True."
        )
    state = {name: torch.from_numpy(array) for name, array in arrays.items()}
    model = _KINDS[header["kind"]].restore(description, state)
    model.report, model.layout = header["report"], Layout(**header.get("layout", {}))
    return model.eval()


def _factories(description: dict[str, Any]) -> Iterator[str]:
    """Yield the user's code that a description names, at any depth."""
    for key, value in description.items():
        if key == "factory" and value and str(value) not in OUR_FACTORIES:
            yield str(value)
        elif isinstance(value, dict):
            yield from _factories(value)
