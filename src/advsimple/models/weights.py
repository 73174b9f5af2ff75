"""Find a network's weights in a checkpoint, however they were wrapped and nested."""

import logging
import re
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from advsimple.errors import InputError
from advsimple.models.checkpoint_file import read_checkpoint
from advsimple.storage.header import require_file

State = dict[str, Tensor]
# Where a checkpoint holds several sets of weights, these come first.
_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "net")


def load_weights(network: nn.Module, path: str | Path) -> list[str]:
    """Load a checkpoint into a module, without running any code from the file.

    Args:
        network: The module, which is changed in place.
        path: A .safetensors file or one from `torch.save`. The weights may be nested or prefixed.

    Returns:
        Warnings about tensors of the file that were not used. They are also logged.
    """
    path = require_file(path)
    remedy = "Save the weights with torch.save(module.state_dict(), path), or as safetensors."
    try:
        checkpoint = read_checkpoint(path)
    except InputError as error:
        raise InputError(f"{path} {error}. {remedy}") from error
    fitting, faults = [], []
    for place, state, unused in candidate_states(checkpoint, network.state_dict()):
        try:
            _load(network, state)
            fitting.append((place, state, unused))
        except RuntimeError as error:
            faults.append((len(state.keys() & network.state_dict().keys()), str(error)))
    if not fitting:
        cause = " ".join(max(faults, key=lambda fault: fault[0])[1].split())
        raise InputError(
            f"{path} does not hold this module's weights ({cause:.400}). Check that `factory` and "
            "`arguments` build the network that was saved."
        )
    place, state, unused = fitting[0]
    _load(network, state)
    said = []
    if others := [other for other, rival, _ in fitting if not _same(state, rival)]:
        said.append(
            f"{path} holds several sets of weights: {place!r} is used, not {others[0]!r}. "
            "To use another, save it alone."
        )
    elif unused:
        said.append(
            f"{len(unused)} tensors of {path}, such as {unused[0]}, lie outside {place!r} and are "
            "not used. If they normalise the images, set `mean` and `std`."
        )
    for sentence in said:
        logging.getLogger("advsimple").warning("%s", sentence)
    return said


def candidate_states(
    checkpoint: Mapping[str, Any], keys: Collection[str], place: str = ""
) -> Iterator[tuple[str, State, list[str]]]:
    """Yield each possible state dict for `keys`, as (its path in the file, it, unused keys)."""
    nested = [key for key, value in checkpoint.items() if not isinstance(value, Tensor)]
    usual = [key for key in _USUAL_KEYS if key in nested]
    for key in dict.fromkeys([*usual, *nested]):
        yield from candidate_states(checkpoint[key], keys, f"{place}{key}/")
    tensors = {key: value for key, value in checkpoint.items() if key not in nested}
    if tensors.keys() == set(keys):
        yield place, tensors, []
        return
    own = {_unwrapped(key): key for key in keys}
    tensors = {_unwrapped(key): value for key, value in tensors.items()}
    prefixes = {
        key[: dot.end()]
        for key in tensors
        for dot in re.finditer(r"\.", key)
        if key[dot.end() :] in own
    }
    for prefix in sorted({"", *prefixes}, key=lambda prefix: (len(prefix), prefix)):
        inside = {
            key.removeprefix(prefix): v for key, v in tensors.items() if key.startswith(prefix)
        }
        state = {own.get(key, key): value for key, value in inside.items()}
        if state:
            yield place + prefix, state, [key for key in tensors if not key.startswith(prefix)]


def _load(network: nn.Module, state: State) -> None:
    own = network.state_dict()
    # Older files lack batch norm's counters, and some layers insist on knowing their version.
    counters = {key: value for key, value in own.items() if key.endswith("num_batches_tracked")}
    complete = OrderedDict(counters | state)
    vars(complete).update(vars(own))
    network.load_state_dict(complete)


def _unwrapped(key: str) -> str:
    """DataParallel and torch.compile each add a part to the names, at any depth."""
    return ".".join(part for part in key.split(".") if part not in ("module", "_orig_mod"))


def _same(first: State, second: State) -> bool:
    return all(torch.equal(tensor, second.get(key, tensor)) for key, tensor in first.items())
