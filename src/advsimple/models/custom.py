"""A user's own torch module and weights."""

import importlib.util
import pickle
import sys
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from advsimple.errors import InputError
from advsimple.storage.header import require_file


def build_custom(factory: str, arguments: dict[str, Any]) -> nn.Module:
    """Call `factory`, written `path/to/file.py:name`, with `arguments`."""
    file, _, name = factory.rpartition(":")
    path = require_file(file).resolve()
    spec = importlib.util.spec_from_file_location(f"advsimple_custom_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise InputError(f"{file} is not a Python file. Write the factory as file.py:name.")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # The file may import its neighbours.
    sys.path.append(str(path.parent))
    spec.loader.exec_module(module)
    if not hasattr(module, name):
        raise InputError(f"{file} defines no class or function named {name!r}")
    network = getattr(module, name)(**arguments)
    if not isinstance(network, nn.Module):
        raise InputError(f"{factory} returned {type(network).__name__}, not a torch.nn.Module")
    return network


def load_weights(network: nn.Module, path: str | Path) -> None:
    """Load a state dict from safetensors or from torch.save, without running any pickled code."""
    path = require_file(path)
    state: Any
    try:
        if path.suffix == ".safetensors":
            state = load_file(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(state.get("state_dict", state))
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, KeyError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path} does not hold this module's weights ({cause}). "
            "Save them with torch.save(module.state_dict(), path), or as safetensors."
        ) from error
