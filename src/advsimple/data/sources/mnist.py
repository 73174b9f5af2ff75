"""MNIST (LeCun, Cortes and Burges), and the layout that its look-alikes share."""

from collections.abc import Mapping

from torchvision.datasets import MNIST

from advsimple.data.labelled import ReadOptions, Source
from advsimple.data.sources.official import Archive, DataFile, OfficialSet, read_official

_SIZES = {
    "train-images-idx3-ubyte": 47_040_016,
    "train-labels-idx1-ubyte": 60_008,
    "t10k-images-idx3-ubyte": 7_840_016,
    "t10k-labels-idx1-ubyte": 10_008,
}
# torchvision knows checksums for the archives only.
_UNPACKED_MD5 = {
    "train-images-idx3-ubyte": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte": "27ae3e4e09519cfbb04c329615203637",
}


def idx_set(loader: type[MNIST], unpacked_md5: Mapping[str, str]) -> OfficialSet:
    archives = []
    for packed, md5 in loader.resources:
        folder, name = f"{loader.__name__}/raw", packed.removesuffix(".gz")
        file = DataFile(f"{folder}/{name}", unpacked_md5.get(name), _SIZES[name])
        archives.append(Archive(f"{folder}/{packed}", md5, (file,)))
    return OfficialSet(loader.__name__, tuple(archives), tuple(loader.mirrors))


def official_set() -> OfficialSet:
    return idx_set(MNIST, _UNPACKED_MD5)


def read_mnist(options: ReadOptions) -> Source:
    return read_official(official_set(), MNIST, options.path, class_names=tuple("0123456789"))
