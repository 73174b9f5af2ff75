"""What every method declares, and the methods by their names in the config."""

from abc import abstractmethod
from enum import StrEnum
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import ClassVar

from advsimple.errors import require_choice
from advsimple.options import Options

METHODS = {
    "svm": "advsimple.methods.svm:Svm",
    "random_features": "advsimple.methods.linear:RandomFeatures",
    "perceptron": "advsimple.methods.linear:Perceptron",
    "logistic": "advsimple.methods.linear:Logistic",
    "constant": "advsimple.methods.linear:Constant",
    "network": "advsimple.methods.networks:Network",
    "zoo": "advsimple.methods.networks:Zoo",
    "module": "advsimple.methods.networks:Module",
    "adversarial": "advsimple.methods.robust_kernels:Adversarial",
    "path": "advsimple.methods.robust_kernels:SvmPath",
    "prototypes": "advsimple.methods.robust_kernels:Prototypes",
}
C_MEANING = "Values of C, in units of 1 / mean k(x, x). Validation chooses among them"


class Evidence(StrEnum):
    """What a model is evidence for. The claims treat each group differently."""

    CONSTANT = "constant"
    NETWORK = "network"
    # A kernel or linear model, trained with no thought of an attack.
    NATURAL = "natural"
    SECTION_4_6 = "section_4_6"
    BEYOND_THESIS = "beyond"
    # Behind the pixel curve, and so none of the classical kernel models that the thesis speaks of.
    CURVED = "curved"


class Method(Options):
    """A way to get a model. Its fields are its config keys."""

    # The trainer, as "module:function", so that reading a config loads no torch.
    # The trainer takes the `TrainingData` and these options, and returns a model.
    fit: ClassVar[str]
    # In place of `fit`, a trainer for a list of options that differ only in `warm_keys`.
    fit_each: ClassVar[str | None] = None
    warm_keys: ClassVar[tuple[str, ...]] = ()
    # If a user sets a key of this dict, the preset's values of the keys listed for it are dropped.
    displaces: ClassVar[dict[str, tuple[str, ...]]] = {}
    # Whether the method fits many classes at once. If not, each class is fitted against the rest.
    multiclass: ClassVar[bool] = False

    @property
    @abstractmethod
    def evidence(self) -> Evidence: ...

    def unused_keys(self) -> dict[str, str]:
        """Return the keys that have no effect here, each with the setting that it would need."""
        return {}

    @property
    def repeatable(self) -> bool:
        """Whether every seed gives the same model, given all the training images."""
        return self.published is not None

    @property
    def published(self) -> "Published | None":
        """The checkpoint to download first."""
        return None

    @property
    def extras(self) -> list[str]:
        """The optional extras that the method needs."""
        return []

    @property
    def files(self) -> list[Path]:
        """The user's files that the model is made from."""
        return []


def unless(condition: object, needed: str, *keys: str) -> dict[str, str]:
    """Unless `condition` holds, mark `keys` as unused for lack of the setting `needed`."""
    return {} if condition else dict.fromkeys(keys, needed)


class Published(Options):
    """A checkpoint to download: a file at one of `urls`, or else an entry of RobustBench."""

    # The path under checkpoint_dir. The files of a RobustBench ensemble add suffixes to this path.
    file: str
    urls: tuple[str, ...] = ()
    sha256: str | None = None
    # RobustBench's name and norm.
    entry: tuple[str, str] | None = None


@cache
def method_named(name: str, where: str) -> type[Method]:
    require_choice(where, name, METHODS)
    return resolve_name(METHODS[name])
