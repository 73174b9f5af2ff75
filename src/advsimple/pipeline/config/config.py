"""The config's keys: its data sets, its sample sizes, and the rest of its top level."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from advsimple.data.sources.registry import SOURCES
from advsimple.methods.training import TrainingSizes
from advsimple.methods.user_code import Reference
from advsimple.options import (
    Count,
    File,
    Limited,
    Maybe,
    Name,
    Names,
    NonNegative,
    Norm,
    Options,
    OrAll,
    Positive,
    Seeds,
    Several,
    Some,
    Whole,
    Word,
    one_of,
    setting,
)
from advsimple.pipeline.config.execution import Execution

# The steps of PGD-20, for counting work.
PLAIN_STEPS = 20
Keys = dict[str, Any]


def strongest_gradients(steps: int, restarts: int) -> int:
    """Return about how many gradients the strongest attack takes on an image it cannot break."""
    return steps * (restarts + 2) // 2


def smallest(*sizes: int | None) -> int | None:
    """Return the smallest of some sample sizes, in which None stands for every image."""
    return min(filter(None, sizes), default=None)


class AttackSizes(Options):
    test_size: OrAll[Count] = setting(
        None, "How many test images, drawn at random, are attacked with PGD-20 and certified"
    )
    strongest_size: OrAll[Count] = setting(
        1000, "How many of the `test_size` images also get the strongest attack"
    )
    distance_size: OrAll[Count] = setting(
        250, "How many of the `strongest_size` images get a search for the nearest error"
    )
    attack_steps: Count = setting(100, "The steps of each search in the strongest attack")
    restarts: Count = setting(3, "How many times the strongest attack runs adaptive PGD")


class Shard(AttackSizes):
    eps: NonNegative
    norm: Norm = "l2"
    # The user's own attacks, by name.
    attacks: dict[str, str] = {}  # noqa: RUF012
    seed: Whole = 0
    shard: Whole = 0
    shards: Count = 1

    def gradients(self, training: int, test: int) -> int:
        strongest = strongest_gradients(self.attack_steps, self.restarts)
        count = PLAIN_STEPS * min(test, self.test_size or test)
        count += strongest * min(test, self.test_size or test, self.strongest_size or test)
        return count // self.shards


class Preparation(Options):
    source: Annotated[Word[str], one_of(SOURCES)] = setting(..., "Where the images come from")
    path: Maybe[File] = setting(None, "The file or folder that holds your own images")
    positive: Maybe[Some[str]] = setting(
        None, "The classes that become +1; by default the upper half"
    )
    negative: Maybe[Some[str]] = setting(
        None, "The classes that become -1; by default all the others"
    )
    classes: Maybe[Word[Literal["all"]]] = setting(
        None, "`all` keeps every class, instead of grouping the classes into +1 and -1"
    )
    resize: Maybe[Annotated[Some[Limited], Field(max_length=2)]] = setting(
        None, "Resize every image: one number for a square, or a height and a width"
    )
    test_fraction: Maybe[Annotated[Positive, Field(le=1)]] = setting(
        None, "The share of images held out if the source has no test set; 1 trains nothing"
    )
    white: Maybe[Positive] = setting(
        None, "The stored value of a white pixel in your images, such as 4095 for 12 bits"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if SOURCES[self.source].needs_path and not self.path:
            raise ValueError(f"the source {self.source} needs a path.")
        if not SOURCES[self.source].needs_path and (self.path or self.white):
            raise ValueError(
                f"the source {self.source} takes no `path` or `white`. For your own images, set "
                "`source` to npz or folder."
            )
        if self.classes and (self.positive or self.negative):
            raise ValueError(
                "`classes: all` has no sides. Remove either `classes`, or `positive` and "
                "`negative`."
            )
        if self.negative and not self.positive:
            raise ValueError("`negative` needs `positive` too.")
        if both := set(self.positive or ()) & set(self.negative or ()):
            raise ValueError(f"the class {min(both)} is both positive and negative.")
        return self


class DatasetEntry(Preparation):
    eps: Positive = setting(
        ...,
        "The attack's radius, on pixels in [0, 1]; a list of radii; or radii by norm, as in "
        "`{l2: 0.5, linf: 8/255}`. Models are trained for the first radius",
    )
    other_radii: Several[Positive] = setting(
        (), "Further radii in `norm`; a list in `eps` sets this"
    )
    norm: Norm = setting("l2", "The attack's norm")
    other_norms: dict[Norm, Some[Positive]] = setting(
        {}, "Radii in other norms; a mapping in `eps` sets this"
    )
    label: str = setting("", "The name in figures and tables; by default the entry's key")
    models: Maybe[Names] = setting(None, "The models to run on this data set; by default all")

    @model_validator(mode="before")
    @classmethod
    def _split_radii(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(by_norm := given.get("eps"), dict) and by_norm:
            if "norm" in given:
                raise ValueError("`eps` names its own norms, so remove `norm`.")
            (norm, radii), *others = by_norm.items()
            given = given | {"norm": norm, "eps": radii, "other_norms": dict(others)}
        if isinstance(given, dict) and isinstance(radii := given.get("eps"), list) and radii:
            return given | {"eps": radii[0], "other_radii": radii[1:]}
        return given

    @model_validator(mode="after")
    def _check_radii(self) -> Self:
        # An L2 radius is checked once the images' size is known.
        for norm, eps in self.threats:
            if norm == "linf" and eps >= 1:
                raise ValueError(
                    f"eps {eps:g} lets any image become any other, since pixels range from 0 to 1. "
                    f"If you mean grey levels, write {eps:g}/255."
                )
        return self

    @property
    def threats(self) -> list[tuple[str, float]]:
        """Each norm and radius under which its models are attacked."""
        by_norm = [(self.norm, (self.eps, *self.other_radii)), *self.other_norms.items()]
        return list(dict.fromkeys((norm, eps) for norm, radii in by_norm for eps in radii))

    @property
    def has_training(self) -> bool:
        return self.test_fraction != 1

    @property
    def has_margins(self) -> bool:
        """Whether Section 4.4 applies. It needs two classes, the L2 norm and training images."""
        return not self.classes and self.norm == "l2" and self.has_training


class Style(Options):
    width: Annotated[Positive, Field(ge=2, le=30)] = setting(6.5, "Each figure's width, in inches")
    font: str = setting(
        "DejaVu Sans", "An installed font. STIXGeneral, which resembles Times, is always available"
    )
    font_size: Annotated[Positive, Field(ge=4, le=30)] = setting(
        8, "The size of axis labels, in points"
    )


class JobResources(Options):
    mem_mb: Maybe[Count]
    runtime: Count


class Resources(Options):
    small: JobResources
    data: JobResources
    train: JobResources
    measure: JobResources


class SampleSizes(AttackSizes, TrainingSizes):
    """The keys that can also be set for a method or a model."""


class Config(SampleSizes, Execution):
    """The keys at the top of a config. Each study adds its own sections to them."""

    preset: Name = setting("quick", "`quick`, `laptop`, `full` or `thesis`")
    name: Maybe[Name] = setting(
        None, "The folder under figures/ and results/; by default the preset's name"
    )
    thesis: bool = setting(
        True, "`false` keeps only the models and data sets that you name, and checks no claims"
    )
    seeds: Seeds = setting((0,), "Every model is trained and attacked once for each seed")
    solver: Word[Literal["torch", "thundersvm"]] = setting(
        "torch", "The solver for models with `method: svm`"
    )
    threads: Count = setting(1, "Threads for each job that trains or attacks")
    shards: Annotated[Count, Field(le=1000)] = setting(1, "How many jobs share each attack")
    warm_start: bool = setting(
        False, "Fork local jobs from a process that has loaded the libraries; see running.md"
    )
    gres: Maybe[str] = setting(None, "Slurm's request for a GPU, such as `gpu:a100:1`")
    resources: Resources = setting(..., "`mem_mb` and `runtime` for each kind of job")

    attacks: dict[Name, Reference] = setting({}, "Your own attacks, each as `file.py:function`")

    datasets: dict[Name, DatasetEntry | None]
    # `entries.py` checks these two, once it has merged them for each model.
    methods: dict[str, Keys]
    models: dict[Name, Keys | None]

    style: Style = Style()
