"""Read the tensors of a checkpoint without running any code from it."""

import builtins
import itertools
import pickle
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from advsimple.data.web_page import is_web_page
from advsimple.errors import InputError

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

    A refusal continues the sentence "<file> ...".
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
        # the file is a pickle: for TorchScript and tar files, which are unsafe, it raises another.
        return torch.load(path, map_location="cpu", weights_only=False, pickle_module=_INERT_PICKLE)


def _tensors_in(content: Any, depth: int, seen: set[int]) -> dict[str, Any]:
    if not isinstance(content, Mapping) or not depth or id(content) in seen:
        return {}
    seen.add(id(content))
    if "_modules" in content:
        return dict(_module_state(content, "", itertools.count()))
    tensors: dict[str, Any] = {}
    for key, value in content.items():
        if isinstance(value, Tensor):
            tensors[str(key)] = value
        elif nested := _tensors_in(value, depth - 1, seen):
            tensors[str(key)] = nested
    return tensors


def _module_state(
    module: Mapping[str, Any], prefix: str, visits: Iterator[int]
) -> Iterator[tuple[str, Tensor]]:
    """Yield the state dict of a whole module, as `torch.save(module, path)` stores it."""
    if next(visits) > _MOST_MODULES:
        raise InputError(f"holds over {_MOST_MODULES:,} modules")
    unsaved = module.get("_non_persistent_buffers_set", ())
    for name, tensor in {**module["_parameters"], **module["_buffers"]}.items():
        if isinstance(tensor, Tensor) and name not in unsaved:
            yield prefix + name, tensor
    for name, child in module["_modules"].items():
        if child is not None:
            yield from _module_state(child, f"{prefix}{name}.", visits)
