"""CIFAR-10 networks from RobustBench's zoo: their architectures, files and weights."""

import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import nn

from advsimple.errors import InputError, nearest
from advsimple.models.published.download import ensure_checkpoint, require_checkpoint
from advsimple.models.weights import candidate_states, read_checkpoint
from advsimple.runtime.extras import install_advice

_THREAT_MODELS = {"l2": "L2", "linf": "Linf"}
_CLASS_COUNT = 10
# Without `confirm`, Google Drive answers for a large file with a page about its virus scan.
_DRIVE = "https://drive.usercontent.google.com/download?export=download&confirm=t&id="
_WRONG_WEIGHTS = (AttributeError, KeyError, RuntimeError, TypeError)


def zoo_architecture(name: str, norm: str) -> nn.Module:
    """Return the untrained network of a zoo entry. `norm` is "l2" or "linf"."""
    entry = _entry(name, norm)
    if entry["gdrive_id"] is None:
        import timm

        return timm.create_model(_timm_name(name, norm), num_classes=_CLASS_COUNT)
    return entry["model"]()


def rebuild(origin: dict[str, Any]) -> nn.Module:
    return zoo_architecture(origin["name"], origin["norm"])


def checkpoint_urls(name: str, norm: str, directory: str | Path) -> dict[Path, str]:
    """Map each file that RobustBench looks for (an ensemble has several) to its address."""
    drive_ids = _entry(name, norm)["gdrive_id"]
    directory = Path(directory).expanduser()
    if drive_ids is None:
        import timm

        url = str(timm.get_pretrained_cfg_value(_timm_name(name, norm), "url"))
        return {directory / "checkpoints" / Path(url).name: url}
    path = directory / "cifar10" / _THREAT_MODELS[norm] / f"{name}.pt"
    if isinstance(drive_ids, str):
        return {path: _DRIVE + drive_ids}
    return {Path(f"{path}_m{index}.pt"): _DRIVE + member for index, member in enumerate(drive_ids)}


def ensure_zoo_entry(name: str, norm: str, directory: str | Path) -> None:
    """Download the files of a RobustBench entry that `directory` lacks."""
    for path, url in checkpoint_urls(name, norm, directory).items():
        ensure_checkpoint(path, [url], None)


def load_zoo_model(name: str, norm: str, directory: str | Path) -> nn.Module:
    """Return the trained network in eval mode, from [0, 1] images to ten logits."""
    urls = checkpoint_urls(name, norm, directory)
    # RobustBench would download a missing file, and pass on a bare error for a damaged one.
    checkpoints = [read_checkpoint(require_checkpoint(*file, None)) for file in urls.items()]
    errors = []
    for layout in _layouts(name, norm, checkpoints):
        try:
            return _load_with_robustbench(name, norm, layout)
        except _WRONG_WEIGHTS as error:
            errors.append(error)
    raise InputError(
        f"{', '.join(map(str, urls))} does not hold the weights of {name} ({errors[0]!r:.200}). "
        f"Delete it, and save {', '.join(urls.values())} in its place."
    ) from errors[0]


def _layouts(name: str, norm: str, checkpoints: list[Any]) -> Iterator[list[Any]]:
    """Yield the checkpoints as they are, and then the state dicts nested in a MadryLab file."""
    yield checkpoints
    if len(checkpoints) == 1:
        keys = zoo_architecture(name, norm).state_dict().keys()
        yield from ([state] for _, state, _ in candidate_states(checkpoints[0], keys))


def _load_with_robustbench(name: str, norm: str, checkpoints: list[Any]) -> nn.Module:
    """Let RobustBench load the entry from copies of the bare tensors, since it unpickles."""
    hub_directory = torch.hub.get_dir()
    with tempfile.TemporaryDirectory() as directory:
        for path, tensors in zip(checkpoint_urls(name, norm, directory), checkpoints, strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(tensors, path)
        # The entries that are timm models look for their files in torch.hub's directory.
        torch.hub.set_dir(directory)
        try:
            return import_robustbench().load_model(name, directory, "cifar10", _THREAT_MODELS[norm])
        finally:
            torch.hub.set_dir(hub_directory)


def _timm_name(name: str, norm: str) -> str:
    return f"{name.lower().replace('-', '_')}_cifar10_{norm}"


def _entry(name: str, norm: str) -> Mapping[str, Any]:
    if norm not in _THREAT_MODELS:
        raise InputError(f"A RobustBench model's norm must be l2 or linf, not {norm!r}.")
    zoo = import_robustbench().model_zoo
    by_threat = zoo.model_dicts[zoo.enums.BenchmarkDataset.cifar_10]
    entries = by_threat[zoo.enums.ThreatModel(_THREAT_MODELS[norm])]
    if name not in entries:
        raise InputError(
            f"RobustBench has no CIFAR-10 model {name!r} for the norm {norm}. "
            f"Did you mean {nearest(name, entries)!r}?"
        )
    return entries[name]


def import_robustbench() -> Any:
    try:
        # RobustBench 1.1.1 imports `autoattack`, which it installs as `pyautoattack`.
        for module in ("autoattack", "autoattack.state"):
            sys.modules.setdefault(module, import_module(f"py{module}"))
        # RobustBench's own code raises deprecation warnings, on which a user cannot act.
        with warnings.catch_warnings(action="ignore"):
            return import_module("robustbench")
    except ImportError as error:
        raise InputError(
            f"RobustBench's models need the optional extra `zoo` ({error}). "
            + install_advice("zoo")
        ) from error
