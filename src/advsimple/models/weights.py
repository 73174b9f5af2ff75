"""Find a network's weights in a checkpoint, however they were wrapped and nested."""

import logging
import re
from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from advsimple.errors import InputError
from advsimple.models.checkpoint_file import read_checkpoint
from advsimple.storage.header import require_file

State = dict[str, Tensor]
# A state dict's path within the file, the state dict, and the unused tensors beside it.
Candidate = tuple[str, State, State]
# Where a checkpoint holds several sets of weights, these come first.
_USUAL_KEYS = ("state_dict", "model_state_dict", "model", "net")
# What DataParallel, AveragedModel, torch.compile, FSDP, checkpointing and Opacus add to the names.
_WRAPPERS = ("module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module", "_module")
# What AveragedModel and the profiler thop add to the state.
_COUNTERS = ("n_averaged", "total_ops", "total_params")


def load_weights(network: nn.Module, path: str | Path) -> list[str]:
    """Load a checkpoint into a module, without running any code from the file.

    Args:
        network: The module, which is changed in place.
        path: A .safetensors file or one from `torch.save`. The weights may be nested or prefixed.

    Returns:
        Warnings about tensors of the file that were not used. They are also logged.
    """
    return load_checkpoint(network, path).warnings


class Loaded(NamedTuple):
    warnings: list[str]
    # The tensors that lie beside the network's own in the file.
    unused: State


def load_checkpoint(network: nn.Module, path: str | Path) -> Loaded:
    path = require_file(path)
    remedy = "Save the weights with torch.save(module.state_dict(), path), or as safetensors."
    try:
        checkpoint = read_checkpoint(path)
    except InputError as error:
        raise InputError(f"{path} {error}. {remedy}") from error
    keys = network.state_dict().keys()
    # The likeliest goes first, since a load that fails may already have changed the network.
    candidates = sorted(
        candidate_states(checkpoint, keys), key=lambda found: _misfits(found[1], keys)
    )
    place, state, unused = _load_first(network, candidates, path)
    said = []
    if others := [other for other, rival, _ in candidates if _is_rival(state, rival)]:
        said.append(
            f"{path} holds several sets of weights: {place!r} is used, not {others[0]!r}. "
            "To use another, save it alone."
        )
    elif unused:
        said.append(
            f"{len(unused)} tensors of {path}, such as {next(iter(unused))}, lie outside {place!r} "
            "and are not used."
        )
    for sentence in said:
        logging.getLogger("advsimple").warning("%s", sentence)
    return Loaded(said, unused)


def _load_first(network: nn.Module, candidates: list[Candidate], path: Path) -> Candidate:
    faults = []
    for candidate in candidates:
        try:
            load_state(network, candidate[1])
            return candidate
        except RuntimeError as error:
            faults.append(" ".join(str(error).split()))
    raise InputError(
        f"{path} does not hold this module's weights ({''.join(faults[:1]):.400}). Check that "
        "`factory` and `arguments` build the network that was saved."
    )


def candidate_states(
    checkpoint: Mapping[str, Any], keys: Collection[str], place: str = ""
) -> Iterator[Candidate]:
    """Yield whatever may be the state dict that has `keys`."""
    nested = [key for key, value in checkpoint.items() if not isinstance(value, Tensor)]
    usual = [key for key in _USUAL_KEYS if key in nested]
    for key in dict.fromkeys([*usual, *nested]):
        yield from candidate_states(checkpoint[key], keys, f"{place}{key}/")
    tensors = {key: value for key, value in checkpoint.items() if key not in nested}
    if tensors.keys() == set(keys):
        yield place, tensors, {}
        return
    own = {_unwrapped(key): key for key in keys}
    counters = tuple(c for c in _COUNTERS if not any(key.endswith(c) for key in keys))
    tensors = {
        _unwrapped(key): value for key, value in tensors.items() if not key.endswith(counters)
    }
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
            unused = {key: value for key, value in tensors.items() if not key.startswith(prefix)}
            yield place + prefix, state, unused


def load_state(network: nn.Module, state: State) -> None:
    own = network.state_dict()
    # Older files lack batch norm's counters, and some layers insist on knowing their version.
    counters = {key: value for key, value in own.items() if key.endswith("num_batches_tracked")}
    complete = OrderedDict(counters | state)
    vars(complete).update(vars(own))
    network.load_state_dict(complete)


def _unwrapped(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in _WRAPPERS)


def _misfits(state: State, keys: Collection[str]) -> int:
    return sum(not key.endswith("num_batches_tracked") for key in state.keys() ^ set(keys))


def _is_rival(state: State, other: State) -> bool:
    """Say whether `other` would fit where `state` does, but has other values."""
    pairs = [(tensor, other.get(key, tensor)) for key, tensor in state.items()]
    fits = not _misfits(other, state) and all(ours.shape == theirs.shape for ours, theirs in pairs)
    return fits and not all(torch.equal(*pair) for pair in pairs)
