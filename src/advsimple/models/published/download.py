"""Download published checkpoints, and check that they hold the published weights."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.models.weights import read_checkpoint
from advsimple.storage.download import download

_MOST_BYTES = 20_000_000_000


def ensure_checkpoint(path: Path, urls: Sequence[str], sha256: str | None) -> None:
    """Download the file from one of `urls`. An existing file is checked, and never replaced."""
    if path.is_file():
        require_checkpoint(path, urls[0], sha256)
    else:
        remedy = f"Open {urls[0]} in a browser, and save the file as {path}."
        download(path, urls, partial(_fault, sha256=sha256), _MOST_BYTES, remedy)


def _fault(path: Path, sha256: str | None) -> str | None:
    try:
        tensors = read_checkpoint(path)
    except InputError as error:
        return str(error)
    if sha256 is None or sha256 in (found := (file_hash(path), _tensor_hash(tensors))):
        return None
    return f"has the SHA-256 {found[0]}, and its tensors {found[1]}, not {sha256}"


def require_checkpoint(path: Path, url: str, sha256: str | None) -> Path:
    if not path.is_file():
        raise InputError(f"The checkpoint {path} is missing. Save {url} under that name.")
    if fault := _fault(path, sha256):
        raise InputError(f"{path} {fault}. Delete it, and save {url} in its place.")
    return path


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _tensor_hash(checkpoint: Mapping[str, Any]) -> str:
    """Hash the tensors alone, so that the hash survives saving them again in any format."""
    total = hashlib.sha256()
    for name, tensor in _named(checkpoint):
        total.update(f"{name} {tensor.dtype} {list(tensor.shape)}\n".encode())
        total.update(tensor.detach().flatten().contiguous().view(torch.uint8).numpy().data)
    return total.hexdigest()


def _named(checkpoint: Mapping[str, Any], place: str = "") -> Iterator[tuple[str, Tensor]]:
    for key, value in sorted(checkpoint.items()):
        if isinstance(value, Tensor):
            yield place + key, value
        else:
            yield from _named(value, f"{place}{key}/")
