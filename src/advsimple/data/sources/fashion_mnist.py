"""Fashion-MNIST (Zalando Research)."""

from torchvision.datasets import FashionMNIST

from advsimple.data.labelled import ReadOptions, Source
from advsimple.data.sources.mnist import idx_set
from advsimple.data.sources.official import OfficialSet, read_official


def official_set() -> OfficialSet:
    return idx_set(FashionMNIST, unpacked_md5={})


def read_fashion(options: ReadOptions) -> Source:
    return read_official(official_set(), FashionMNIST, options.path)
