"""A user's data set in an .npz file."""

import math
import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy
from numpy.lib.npyio import NpzFile

from advsimple.data.labelled import (
    Labelled,
    Notes,
    ReadOptions,
    Source,
    check_memory,
    extremes,
    find_white,
)
from advsimple.data.sources.registry import WORDS
from advsimple.errors import InputError
from advsimple.storage.header import require_file

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, TokenError, ValueError)
_IMAGE_WORDS = "x|images?|imgs?|data|inputs?|features"
_LABEL_WORDS = "y|labels?|targets?"
# A label is kept as text, which takes about as much memory as this many float32 values.
_LABEL_VALUES = 25


def read_npz(options: ReadOptions) -> Source:
    path = require_file(options.path)
    try:
        with path.open("rb") as file, NpzFile(file) as archive:
            pairs = _find_pairs(archive.files, path, options.notes)
            values = sum(_count_values(archive, *pair, path) for pair in pairs.values())
            check_memory(values, options.memory_gb, path)
            parts = [(archive[x], archive[y], f"{path} ({x})") for x, y in pairs.values()]
    except InputError:
        raise
    except (KeyError, *_DAMAGE) as error:
        raise InputError(
            f"{path} is damaged or is not an .npz file ({error}). "
            "Write it again with numpy.savez, or restore it from a copy."
        ) from error
    ends = [extremes(images, origin) for images, _, origin in parts]
    # Splits of one type share their white, so that a dark test set is not scaled differently.
    whites = {
        kind: find_white(
            np.concatenate([e for e in ends if _is_float(e) == kind]), options.white, path
        )
        for kind in set(map(_is_float, ends))
    }
    splits = (Labelled.of(*part, whites[_is_float(part[0])]) for part in parts)
    return Source.of(dict(zip(pairs, splits, strict=True)))


def _is_float(array: np.ndarray) -> bool:
    return array.dtype.kind == "f"


def _find_pairs(members: Collection[str], path: Path, notes: Notes) -> dict[str, tuple[str, str]]:
    """Return the names of the arrays of images and of labels, under "train", "test" or both."""

    def find(words: str, split: str) -> list[str]:
        pattern = re.compile(f"({split})({words})|({words})({split})")
        return [name for name in members if pattern.fullmatch(re.sub(r"[\W_]", "", name.lower()))]

    whole, train, test, validation = (
        (find(_IMAGE_WORDS, split), find(_LABEL_WORDS, split))
        for split in ("", WORDS["train"], WORDS["test"], WORDS["validation"])
    )
    if not any(test) and all(len(names) == 1 for names in validation):
        notes[f"The file has no test arrays, so {validation[0][0]} is the test set."] = []
        test = validation
    splits = {"train": train if any(train) else whole, "test": test}
    found = {split: pair for split, pair in splits.items() if any(pair)}
    if not found or not all(len(images) == len(labels) == 1 for images, labels in found.values()):
        raise InputError(
            f"{path} holds {', '.join(members) or 'nothing'}. It needs the arrays x and y, or "
            "x_train, y_train, x_test and y_test, each once."
        )
    pairs = {split: (images[0], labels[0]) for split, (images, labels) in found.items()}
    if unused := sorted(set(members).difference(*pairs.values())):
        notes[f"{len(unused)} of the arrays in the file are not read: {', '.join(unused)}."] = []
    return pairs


def _count_values(archive: NpzFile, images: str, labels: str, path: Path) -> int:
    """Return how many float32 values would fill as much memory, from the headers alone."""
    (shape, dtype), (label_shape, label_type) = (
        _header(archive, name, path) for name in (images, labels)
    )
    pixels = math.prod(shape) * (1 if dtype.kind in "biuf" else dtype.itemsize)
    label_bytes = math.prod(label_shape) * label_type.itemsize
    return max(pixels, label_bytes // 4, _LABEL_VALUES * math.prod(label_shape[:1]))


def _header(archive: NpzFile, name: str, path: Path) -> tuple[tuple[int, ...], np.dtype]:
    assert archive.zip is not None
    with archive.zip.open(f"{name}.npy") as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{path} ({name}) holds pickled objects, which are never loaded. Images of "
            "mixed sizes are saved that way: resize them to one size. Save text as dtype=str."
        )
    return shape, dtype
