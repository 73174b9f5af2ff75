"""Opening a stored model of any kind."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from advsimple.errors import InputError
from advsimple.factory_names import OUR_FACTORIES
from advsimple.models.base import Storable
from advsimple.models.features import FeatureClassifier
from advsimple.models.kernel import KernelClassifier
from advsimple.models.layout import Layout
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import OneVsOne, OneVsRest
from advsimple.models.network import NetworkClassifier
from advsimple.models.upgrade import upgraded
from advsimple.storage.arrays import read_arrays

_CLASSES = (
    LinearClassifier,
    KernelClassifier,
    FeatureClassifier,
    OneVsRest,
    OneVsOne,
    NetworkClassifier,
)
_KINDS: dict[str, type[Storable]] = {kind.kind: kind for kind in _CLASSES}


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
    header = upgraded(header)
    factory = " and ".join(_factories(header["model"]))
    if factory and not run_factory:
        raise InputError(
            f"opening {path} runs {factory}. If you trust that, pass run_factory=True."
        )
    state = {name: torch.from_numpy(array) for name, array in arrays.items()}
    model = _KINDS[header["kind"]].restore(header["model"], state)
    model.report, model.layout = header["report"], Layout(**header["layout"])
    return model.eval()


def _factories(description: dict[str, Any]) -> Iterator[str]:
    """Yield the user's code that a description names, at any depth."""
    for key, value in description.items():
        if key == "factory" and value and str(value) not in OUR_FACTORIES:
            yield str(value)
        elif isinstance(value, dict):
            yield from _factories(value)
