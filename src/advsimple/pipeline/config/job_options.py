"""The options of the measurements that combine keys from several parts of the config."""

from advsimple.methods.training import Draw
from advsimple.options import Norm, Options
from advsimple.pipeline.config.figures import Gallery
from advsimple.pipeline.config.sections import MarginStudy, Photo


class Seeded(Options):
    seed: int


class Download(Options):
    source: str


class PhotoModel(Options):
    classifier: str
    name: str


class DigitAttack(Photo):
    dataset_label: str


class GalleryAttack(Gallery):
    eps: float
    norm: Norm = "l2"


class SeededMarginStudy(MarginStudy, Draw):
    pass


class KernelTable(Options):
    kernels: tuple[str, ...]


class TransferRun(Seeded):
    size: int | None
    eps: float
    norm: Norm


class NearestCentresRun(Options):
    test_size: int | None
    norm: Norm
