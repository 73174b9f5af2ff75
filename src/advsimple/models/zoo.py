"""CIFAR-10 networks from RobustBench's zoo, read from checkpoints that are already on disk."""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from advsimple.data.files import is_web_page
from advsimple.errors import InputError, nearest

_THREAT_MODELS = {"l2": "L2", "linf": "Linf"}
_CLASS_COUNT = 10
# Training scripts store their arguments and accuracies beside the weights. These only hold data.
_numpy_scalar = np.float64().__reduce__()[0]
_HARMLESS: list[Any] = [
    argparse.Namespace,
    _numpy_scalar,
    (_numpy_scalar, "numpy.core.multiarray.scalar"),  # Its name before NumPy 2.
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("float32", "float64", "int64")),
]


def zoo_architecture(name: str, norm: str) -> nn.Module:
    """Return the untrained network of a zoo entry. `norm` is "l2" or "linf"."""
    entry = _entry(name, norm)
    if entry["gdrive_id"] is None:
        import timm

        return timm.create_model(_timm_name(name, norm), num_classes=_CLASS_COUNT)
    return entry["model"]()


def checkpoint_urls(name: str, norm: str, directory: str | Path) -> dict[Path, str]:
    """Map each file that RobustBench looks for (an ensemble has several) to its address."""
    drive_ids = _entry(name, norm)["gdrive_id"]
    directory = Path(directory).expanduser()
    if drive_ids is None:
        import timm

        url = timm.get_pretrained_cfg_value(_timm_name(name, norm), "url")
        return {directory / "checkpoints" / Path(url).name: url}
    path = directory / "cifar10" / _THREAT_MODELS[norm] / f"{name}.pt"
    drive = "https://drive.google.com/uc?id="
    if isinstance(drive_ids, str):
        return {path: drive + drive_ids}
    return {Path(f"{path}_m{index}.pt"): drive + member for index, member in enumerate(drive_ids)}


def load_zoo_model(name: str, norm: str, directory: str | Path) -> nn.Module:
    """Return the trained network in eval mode, from [0, 1] images to ten logits."""
    urls = checkpoint_urls(name, norm, directory)
    # RobustBench would download a missing file, and pass on a bare error for a damaged one.
    for path, url in urls.items():
        if not path.is_file():
            raise InputError(f"The checkpoint {path} is missing. Save {url} under that name.")
        try:
            checkpoint = read_checkpoint(path)
        except InputError as error:
            raise InputError(f"{path} {error}. Delete it, and save {url} in its place.") from error
    try:
        if len(urls) == 1 and isinstance(checkpoint.get("model"), Mapping):
            return _load_madrylab_format(name, norm, checkpoint["model"])
        return _load_with_robustbench(name, norm, Path(directory).expanduser())
    except (AttributeError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(
            f"{', '.join(map(str, urls))} does not hold the weights of {name} ({error!r:.200}). "
            f"Delete it, and save {', '.join(urls.values())} in its place."
        ) from error


def read_checkpoint(path: Path) -> Mapping[str, Any]:
    """Read a checkpoint without running its code. A refusal continues the sentence "<file> ..."."""
    if is_web_page(path):
        raise InputError("is a web page, not a checkpoint")
    try:
        with torch.serialization.safe_globals(_HARMLESS):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    # The unpickler raises whatever the damaged bytes happen to lead it to.
    except Exception as error:
        if unsafe := re.search(r"GLOBAL (\S+)", str(error)):
            raise InputError(f"needs {unsafe[1]} to be unpickled, which could run code") from error
        raise InputError("is damaged or cut short") from error
    if not isinstance(checkpoint, Mapping):
        raise InputError("holds no state dict")
    return checkpoint


def _load_madrylab_format(name: str, norm: str, weights: Mapping[str, Any]) -> nn.Module:
    """MadryLab's own files nest the network in an attacker, under a key that RobustBench skips."""
    network = {
        re.sub(r"^(module\.)?(model\.)?", "", key): value
        for key, value in weights.items()
        if not re.match(r"(module\.)?(attacker|normalizer)\.", key)
    }
    with tempfile.TemporaryDirectory() as directory:
        (path,) = checkpoint_urls(name, norm, directory)
        path.parent.mkdir(parents=True)
        torch.save(network, path)
        return _load_with_robustbench(name, norm, Path(directory))


def _load_with_robustbench(name: str, norm: str, directory: Path) -> nn.Module:
    with torch.serialization.safe_globals(_HARMLESS), _torch_hub_in(directory):
        return _robustbench().load_model(name, directory, "cifar10", _THREAT_MODELS[norm])


@contextmanager
def _torch_hub_in(directory: Path) -> Iterator[None]:
    """The entries that are timm models look for their file in torch.hub's folder."""
    previous = torch.hub.get_dir()
    torch.hub.set_dir(directory)
    try:
        yield
    finally:
        torch.hub.set_dir(previous)


def _timm_name(name: str, norm: str) -> str:
    return f"{name.lower().replace('-', '_')}_cifar10_{norm}"


def _entry(name: str, norm: str) -> Mapping[str, Any]:
    if norm not in _THREAT_MODELS:
        raise InputError(f"A RobustBench model's norm must be l2 or linf, not {norm!r}.")
    zoo = _robustbench().model_zoo
    by_threat = zoo.model_dicts[zoo.enums.BenchmarkDataset.cifar_10]
    entries = by_threat[zoo.enums.ThreatModel(_THREAT_MODELS[norm])]
    if name not in entries:
        raise InputError(
            f"RobustBench has no CIFAR-10 model {name!r} for the norm {norm}. "
            f"Did you mean {nearest(name, entries)!r}?"
        )
    return entries[name]


def _robustbench() -> Any:
    try:
        # RobustBench 1.1.1 imports `autoattack`, which it installs as `pyautoattack`.
        for module in ("autoattack", "autoattack.state"):
            sys.modules.setdefault(module, import_module(f"py{module}"))
        return import_module("robustbench")
    except ImportError as error:
        raise InputError(
            f"RobustBench's models need the optional extra `zoo` ({error}). Install it with "
            "`uv sync --extra zoo` or `pip install 'advsimple[zoo]'`."
        ) from error
