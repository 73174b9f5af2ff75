"""Read a network's weights from a checkpoint, without running any code from that file."""

import builtins
import pickle
import re
import warnings
import zipfile
from collections import OrderedDict, defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from advsimple.errors import InputError, unknown
from advsimple.storage.download import is_web_page
from advsimple.storage.header import require_file

# torch.save does not compress, so a file that unpacks to far more than its size is a bomb.
_MOST_UNPACKED_BYTES, _MOST_COMPRESSION = 1e9, 10
_DEEPEST_NESTING, _MOST_MODULES = 4, 100_000
# Training scripts store their arguments and accuracies beside the weights, and unpickling those
# calls into these packages. We skip such calls, and distrust a file that makes any other.
_DATA_PACKAGES = {
    *("_codecs", "argparse", "collections", "copy_reg", "copyreg", "datetime", "dill"),
    *("easydict", "numpy", "omegaconf", "pathlib", "torch", "types", "yacs"),
}
_TENSOR_BUILDERS = ("_rebuild_tensor", "_rebuild_tensor_v2")
_PARAMETER_BUILDERS = ("_rebuild_parameter", "_rebuild_parameter_with_state")
State = dict[str, Tensor]
# A state dict's place in the file, the state dict, and the unused tensors beside it.
Candidate = tuple[str, State, State]
# Stands for a layer without tensors, such as torchvision's Normalize.
_LAYER = torch.empty(0, 0)
_MOST_CHANNELS = 4
# What DataParallel, AveragedModel, torch.compile, FSDP, checkpointing and Opacus add to the names.
_WRAPPERS = ("module", "_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module", "_module")
# What AveragedModel and the profiler thop add to the state.
_COUNTERS = ("n_averaged", "total_ops", "total_params")


class _Inert(dict):
    """Stands in for a pickled object of any class. It keeps the attributes, and does nothing."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *arguments: Any) -> None:
        """Pickle gets here when it calls a global, not when it only makes an instance."""
        if not self.is_data:  # type: ignore[attr-defined]
            name = type(self).__name__
            raise InputError(f"needs {name} to be unpickled, which could run code")

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            self.update(state)

    def extend(self, items: Any) -> None:
        """Drop the items of a subclass of list."""

    append = extend


class _WholeModule(dict):
    """The state dict of a pickled module. `layers` holds the names of all its submodules."""

    def __init__(self, module: Mapping[str, Any]) -> None:
        self.layers: list[str] = []
        self._add(module, "")

    def _add(self, module: Mapping[str, Any], prefix: str) -> None:
        if len(self.layers) > _MOST_MODULES:
            raise InputError(f"holds over {_MOST_MODULES:,} modules")
        unsaved = module.get("_non_persistent_buffers_set", ())
        for name, tensor in {**module["_parameters"], **module["_buffers"]}.items():
            if isinstance(tensor, Tensor) and name not in unsaved:
                self[prefix + name] = tensor
        for name, child in module["_modules"].items():
            if child is not None:
                self.layers.append(prefix + name)
                self._add(child, f"{prefix}{name}.")


class _InertUnpickler(pickle.Unpickler):
    """Imports nothing. Each global becomes a fresh class, so a file can alter nothing of ours."""

    def find_class(self, module: str, name: str) -> type:
        is_builtin = module in ("builtins", "__builtin__")
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if is_builtin and name == "set":
            return set
        is_type = is_builtin and isinstance(getattr(builtins, name, None), type)
        members: dict[str, Any] = {"is_data": is_type or module.split(".")[0] in _DATA_PACKAGES}
        if module == "torch._utils" and name in _TENSOR_BUILDERS:
            members["__new__"] = lambda _, *parts: torch._utils._rebuild_tensor(*parts[:4])
        elif module == "torch._utils" and name in _PARAMETER_BUILDERS:
            members["__new__"] = lambda _, tensor, *rest: tensor
        return type(f"{module}.{name}", (_Inert,), members)


_INERT_PICKLE = SimpleNamespace(
    __name__="inert",
    Unpickler=_InertUnpickler,
    load=lambda file, **options: _InertUnpickler(file, **options).load(),
)


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Return the file's tensors, nested as they were saved, and nothing else that it holds.

    The message of a refusal is meant to follow the name of the file.
    """
    if is_web_page(path):
        raise InputError("is a web page, not a checkpoint")
    try:
        with warnings.catch_warnings(action="ignore"):
            tensors = _tensors_in(_load(path), _DEEPEST_NESTING, set())
    except InputError:
        raise
    # The unpickler raises whatever the damaged bytes happen to lead it to.
    except Exception as error:
        if "TorchScript" in str(error):
            raise InputError("is a TorchScript program, which is never run") from error
        raise InputError("is damaged or cut short, or is not from torch.save") from error
    if not tensors:
        raise InputError("holds no state dict")
    return tensors


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        # A safetensors file, whatever its name: eight bytes of length, and then JSON.
        if file.read(9)[8:] == b"{":
            return load_file(path)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > max(_MOST_UNPACKED_BYTES, _MOST_COMPRESSION * path.stat().st_size):
            raise InputError(f"unpacks to {unpacked / 1e9:.3g} GB, over ten times its size")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        # torch's safe unpickler knows few classes, and not protocol 4. This error also proves that
        # the file is a pickle. TorchScript and tar files, which are unsafe, raise another error.
        return torch.load(path, map_location="cpu", weights_only=False, pickle_module=_INERT_PICKLE)


def _tensors_in(content: Any, depth: int, seen: set[int]) -> dict[str, Any]:
    if not isinstance(content, Mapping) or not depth or id(content) in seen:
        return {}
    seen.add(id(content))
    if "_modules" in content:
        return _WholeModule(content)
    tensors: dict[str, Any] = {}
    for key, value in content.items():
        if isinstance(value, Tensor):
            tensors[str(key)] = value
        elif nested := _tensors_in(value, depth - 1, seen):
            tensors[str(key)] = nested
    return tensors


def load_weights(
    network: nn.Module, path: str | Path, key: str | None = None, *, is_normalised: bool = False
) -> list[str]:
    """Load a checkpoint into a module, without running any code from the file.

    A file is refused if it holds several sets of weights that fit, or a model of which `network`
    is only a part, unless `key` says which weights are meant.

    Args:
        network: The module, which is changed in place.
        path: A .safetensors file or one from `torch.save`. The weights may be nested or prefixed.
        key: The place of the weights in the file, such as "ema" or "state_dict/backbone".
        is_normalised: Whether you normalise the images, in place of any such layer in the file.

    Returns:
        The names of whatever lies beside the weights and was not used.
    """
    path = require_file(path)
    remedy = "Save the weights with torch.save(module.state_dict(), path), or as safetensors."
    try:
        checkpoint = read_checkpoint(path)
    except InputError as error:
        raise InputError(f"{path} {error}. {remedy}") from error
    keys, layers = network.state_dict().keys(), dict(network.named_modules(remove_duplicate=False))
    # The best match goes first, since a load that fails may already have changed the network.
    found = sorted(candidate_states(checkpoint, keys, layers), key=lambda c: _misfits(c[1], keys))
    if key is not None:
        within = [each for each in found if re.match(rf"{re.escape(key)}($|[/.])", each[0])]
        if not within:
            raise InputError(f"In {path}, the key {unknown(key, [each[0] for each in found])}")
        found = within
    place, state, unused = _load_first(network, found, path)
    choose = "`weights_key` in a config, or `key` of load_weights"
    if rivals := [other for other, rival, _ in found if _is_rival(state, rival)]:
        raise InputError(
            f"{path} holds several sets of weights: {[place, *rivals]}. Name one as {choose}."
        )
    lost = [
        name
        for name, tensor in unused.items()
        if not (is_normalised and tensor.numel() <= _MOST_CHANNELS)
        if not any(torch.equal(tensor, used) for used in state.values())
    ]
    if lost and key != place:
        values = ", ".join(f"{value:.4g}" for value in unused[lost[0]].flatten()[:3].tolist())
        raise InputError(
            f"{path} holds {lost[0]} ({values or 'a layer'}) outside the network, so it is not "
            "applied. If it normalises the images, set `mean` and `std`. If the network works "
            f"without it, give {place!r} as {choose}."
        )
    return list(unused)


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
    checkpoint: Mapping[str, Any],
    keys: Collection[str],
    layers: Collection[str] = (),
    place: str = "",
) -> Iterator[Candidate]:
    """Yield whatever may be the state dict of a network that has these `keys` and `layers`."""
    tensors = {key: value for key, value in checkpoint.items() if isinstance(value, Tensor)}
    constants = {key: value for key, value in tensors.items() if key in ("mean", "std")}
    for key in (key for key in checkpoint if key not in tensors):
        for where, state, unused in candidate_states(
            checkpoint[key], keys, layers, f"{place}{key}/"
        ):
            yield where, state, unused | constants
    saved_layers = [_unwrapped(name) for name in getattr(checkpoint, "layers", ())]
    if tensors.keys() == set(keys):
        yield place.rstrip("/"), tensors, _lost_layers(saved_layers, layers, "")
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
            unused |= _lost_layers(saved_layers, layers, prefix)
            yield (place + prefix).rstrip("/."), state, unused


def _lost_layers(saved: list[str], own: Collection[str], prefix: str) -> State:
    """Return the layers that the network lacks, if its weights are those under `prefix`."""
    known = {f"{prefix}{_unwrapped(name)}".rstrip(".") for name in own}
    lost = [name for name in saved if name not in known]
    # The forward pass of a module around the network is not in the file, and may do anything.
    # A prefix such as "1." shows that a Sequential had a layer before the network.
    if (saved and prefix) or re.search(r"(^|\.)[1-9]\d*\.", prefix):
        lost.append(f"what comes before {prefix.rstrip('.')!r}")
    return dict.fromkeys(lost, _LAYER)


def load_state(network: nn.Module, state: State) -> None:
    own = network.state_dict(keep_vars=True)
    # Older files lack batch norm's counters, and some layers insist on knowing their version.
    counters = {key: value for key, value in own.items() if key.endswith("num_batches_tracked")}
    complete = OrderedDict(counters | state)
    # safetensors stores a tensor that several layers share under only one of its names.
    names = defaultdict(list)
    for key, tensor in own.items():
        names[id(tensor)].append(key)
    for shared in names.values():
        saved = [state[key] for key in shared if key in state]
        if not all(torch.equal(saved[0], other) for other in saved[1:]):
            raise RuntimeError(f"{shared} are one tensor in the module, but differ in the file")
        complete |= dict.fromkeys(shared, saved[0]) if saved else {}
    vars(complete).update(vars(own))
    network.load_state_dict(complete)


def _unwrapped(key: str) -> str:
    return ".".join(part for part in key.split(".") if part not in _WRAPPERS)


def _misfits(state: State, keys: Collection[str]) -> int:
    return sum(not key.endswith("num_batches_tracked") for key in state.keys() ^ set(keys))


def _is_rival(state: State, other: State) -> bool:
    """Say whether `other` has the names and shapes of `state`, but different values."""
    pairs = [(tensor, other.get(key, tensor)) for key, tensor in state.items()]
    fits = not _misfits(other, state) and all(ours.shape == theirs.shape for ours, theirs in pairs)
    return fits and not all(torch.equal(*pair) for pair in pairs)
