"""The official data sets: their files under a torchvision root, and how to load them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from torchvision.datasets.utils import calculate_md5

from advsimple.data.labelled import Labelled, Source
from advsimple.data.sources.registry import find_source
from advsimple.errors import InputError


@dataclass(frozen=True)
class DataFile:
    """An unpacked file, by its path under the root, with whatever is known of its content."""

    path: str
    md5: str | None = None
    size: int | None = None


@dataclass(frozen=True)
class Archive:
    """A .gz of one file or a .tar.gz of several, by its path under the root."""

    path: str
    md5: str
    files: tuple[DataFile, ...]


@dataclass(frozen=True)
class OfficialSet:
    title: str
    archives: tuple[Archive, ...]
    mirrors: tuple[str, ...]

    @property
    def files(self) -> list[DataFile]:
        return [file for archive in self.archives for file in archive.files]


def official_set(source: str) -> OfficialSet:
    """Return the files of a source that is downloaded."""
    return import_module(find_source(source).reader.partition(":")[0]).official_set()


def verify_files(official: OfficialSet, root: Path) -> Mapping[str, str]:
    """Return the MD5 sum of each unpacked file. Refuse one that is missing or damaged."""
    sums = {}
    for file in official.files:
        path = root / file.path
        if not path.is_file():
            raise InputError(
                f"{path} is missing. Put it there, set data_dir to a folder that holds "
                f"{official.title}, or download it with `snakemake --forcerun download_data`."
            )
        if file.size not in (None, size := path.stat().st_size):
            raise _damaged(path, f"it has {size:,} bytes instead of {file.size:,}")
        sums[file.path] = calculate_md5(path)
        if file.md5 not in (None, sums[file.path]):
            raise _damaged(path, "its checksum is not the official one")
    return sums


def read_official(
    official: OfficialSet,
    loader: Callable[..., Any],
    root: Path,
    class_names: tuple[str, ...] | None = None,
) -> Source:
    """Read checked files with torchvision's `loader`, by default under its class names."""
    verify_files(official, root)
    try:
        train, test = loader(root, train=True), loader(root, train=False)
        names = np.array(class_names or train.classes)
        train, test = (
            Labelled.of(np.asarray(part.data), names[np.asarray(part.targets)], official.title)
            for part in (train, test)
        )
    except (AssertionError, IndexError, KeyError, RuntimeError, TypeError) as error:
        # Only files with no published checksum can get this far while damaged.
        folder = (root / official.files[0].path).parent
        raise _damaged(folder, "torchvision cannot read its files") from error
    return Source(train, test, tuple(names.tolist()), official_order=True)


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged: {cause}. Delete it and run snakemake again to download it, "
        "or restore it from a copy."
    )
