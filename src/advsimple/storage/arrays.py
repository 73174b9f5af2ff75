"""Named arrays in safetensors files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from advsimple.storage.atomic import atomic_path
from advsimple.storage.header import (
    HEADER_KEY,
    Header,
    damaged,
    decode_header,
    encode_header,
    require_file,
)

# `packed` stores an array as bytes that index its distinct values. The values go under this name.
_VALUES = "{}.distinct_values"


def checksum(arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        array = np.asarray(arrays[name], order="C")
        digest.update(f"{name}{array.dtype}{array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def write_arrays(path: str | Path, arrays: Mapping[str, np.ndarray], header: Header) -> None:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    text = encode_header({**header, "checksum": checksum(contiguous)})
    with atomic_path(path) as scratch:
        # safetensors would create the file readable by its owner alone.
        scratch.touch()
        mode = scratch.stat().st_mode
        try:
            save_file(contiguous, scratch, metadata={HEADER_KEY: text})
        except SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from error
        scratch.chmod(mode)


def read_header(path: str | Path) -> Header:
    """Return the header alone, without reading or checking the arrays."""
    path = require_file(path)
    try:
        with safe_open(path, framework="numpy") as file:
            return decode_header((file.metadata() or {}).get(HEADER_KEY, ""), path)
    except SafetensorError as error:
        raise damaged(path, error) from error


def read_arrays(path: str | Path) -> tuple[dict[str, np.ndarray], Header]:
    header = read_header(path)
    with safe_open(require_file(path), framework="numpy") as file:
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    if checksum(arrays) != header.get("checksum"):
        raise damaged(path, "its checksum does not match")
    for name in [name for name in arrays if _VALUES.format(name) in arrays]:
        arrays[name] = arrays.pop(_VALUES.format(name))[arrays[name]]
    return arrays, header


def packed(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Pack large arrays of few distinct values into bytes. `read_arrays` unpacks them exactly."""
    result = dict(arrays)
    for name, array in arrays.items():
        values, places = np.unique(array, return_inverse=True)
        if len(values) <= 256 < array.size and array.itemsize > 1:
            result[name], result[_VALUES.format(name)] = places.astype(np.uint8), values
    return result
