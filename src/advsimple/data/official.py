"""The official data sets: their files under a torchvision root, and how to load them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from advsimple.data.files import md5_of
from advsimple.data.labelled import Labelled, Source
from advsimple.errors import InputError, nearest

_TORCHVISION_CLASSES = {"mnist": "MNIST", "fashion_mnist": "FashionMNIST", "cifar10": "CIFAR10"}
OFFICIAL_SOURCES = tuple(_TORCHVISION_CLASSES)

# torchvision knows checksums for the IDX archives only. Unpacked, MNIST's files have these
# sizes and MD5 sums; Fashion-MNIST's have the same sizes.
_MNIST_FILES = {
    "train-images-idx3-ubyte": (47_040_016, "6bbc9ace898e44ae57da46a324031adb"),
    "train-labels-idx1-ubyte": (60_008, "a25bea736e30d166cdddb491f175f624"),
    "t10k-images-idx3-ubyte": (7_840_016, "2646ac647ad5339dbf082846283269ea"),
    "t10k-labels-idx1-ubyte": (10_008, "27ae3e4e09519cfbb04c329615203637"),
}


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
    if source not in OFFICIAL_SOURCES:
        raise InputError(
            f"{source!r} is not an official data set. "
            f"Did you mean {nearest(source, OFFICIAL_SOURCES)!r}?"
        )
    from torchvision import datasets

    title = _TORCHVISION_CLASSES[source]
    loader = getattr(datasets, title)
    if source == "cifar10":
        sums = [*loader.train_list, *loader.test_list]
        sums.append((loader.meta["filename"], loader.meta["md5"]))
        files = tuple(DataFile(f"{loader.base_folder}/{name}", md5) for name, md5 in sums)
        archive = Archive(loader.filename, loader.tgz_md5, files)
        return OfficialSet(title, (archive,), (loader.url.removesuffix(loader.filename),))
    archives = []
    for name, archive_md5 in loader.resources:
        size, md5 = _MNIST_FILES[name.removesuffix(".gz")]
        path = f"{title}/raw/{name}"
        file = DataFile(path.removesuffix(".gz"), md5 if source == "mnist" else None, size)
        archives.append(Archive(path, archive_md5, (file,)))
    return OfficialSet(title, tuple(archives), tuple(loader.mirrors))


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
        sums[file.path] = md5_of(path)
        if file.md5 not in (None, sums[file.path]):
            raise _damaged(path, "its checksum is not the official one")
    return sums


def read_official(source: str, root: Path) -> Source:
    from torchvision import datasets

    official = official_set(source)
    verify_files(official, root)
    loader = getattr(datasets, official.title)
    try:
        train, test = loader(root, train=True), loader(root, train=False)
        names = np.arange(10).astype(str) if source == "mnist" else np.array(train.classes)
        train, test = (
            Labelled.of(np.asarray(part.data), names[np.asarray(part.targets)], official.title)
            for part in (train, test)
        )
    except (AssertionError, IndexError, KeyError, RuntimeError, TypeError) as error:
        # Only files with no published checksum can get this far while damaged.
        folder = (root / official.files[0].path).parent
        raise _damaged(folder, "torchvision cannot read its files") from error
    return Source(train, test, tuple(names.tolist()))


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged: {cause}. Delete it and run snakemake again to download it, "
        "or restore it from a copy."
    )
