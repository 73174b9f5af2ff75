"""An entry under `datasets`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from advsimple.data.sources.registry import SOURCES
from advsimple.options import (
    File,
    Limited,
    Maybe,
    Names,
    Norm,
    Options,
    Positive,
    Several,
    Some,
    Word,
    one_of,
    setting,
)


class Preparation(Options):
    source: Annotated[Word[str], one_of(SOURCES)] = setting(..., "Where the images come from")
    path: Maybe[File] = setting(None, "Your file or folder")
    positive: Maybe[Some[str]] = setting(
        None, "The classes that become +1; by default the upper half"
    )
    negative: Maybe[Some[str]] = setting(
        None, "The classes that become -1; by default all the others"
    )
    classes: Maybe[Word[Literal["all"]]] = setting(
        None, "`all` keeps the classes apart, with no binary task"
    )
    resize: Maybe[Annotated[Some[Limited], Field(max_length=2)]] = setting(
        None, "Stretch every image to a side, or to a height and a width"
    )
    test_fraction: Maybe[Annotated[Positive, Field(le=1)]] = setting(
        None, "The share held out if the source has no test split; 1 trains nothing"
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
                "`classes: all` has no sides. Remove it, or `positive` and `negative`."
            )
        if self.negative and not self.positive:
            raise ValueError("`negative` needs `positive` too.")
        if both := set(self.positive or ()) & set(self.negative or ()):
            raise ValueError(f"the class {min(both)} is both positive and negative.")
        return self


class DatasetEntry(Preparation):
    eps: Positive = setting(
        ..., "The attack's radius, on pixels in [0, 1]. Of a list, the first is the one trained for"
    )
    other_radii: Several[Positive] = setting((), "The rest of that list")
    norm: Norm = setting("l2", "The attack's norm")
    label: str = setting("", "The name shown; by default the entry's")
    models: Maybe[Names] = setting(None, "The only models that it gets")

    @model_validator(mode="before")
    @classmethod
    def _split_radii(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(radii := given.get("eps"), list) and radii:
            return given | {"eps": radii[0], "other_radii": radii[1:]}
        return given

    @property
    def radii(self) -> list[float]:
        return list(dict.fromkeys([self.eps, *self.other_radii]))

    @property
    def has_training(self) -> bool:
        return self.test_fraction != 1

    @property
    def has_margins(self) -> bool:
        """Section 4.4's margins are for SVMs that are trained here, on two classes and under L2."""
        return not self.classes and self.norm == "l2" and self.has_training
