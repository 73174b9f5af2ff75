"""A user's own network."""

from pathlib import Path
from typing import Any, ClassVar

from advsimple.methods.base import Evidence, Method
from advsimple.methods.user_code import Reference, source_files
from advsimple.options import (
    File,
    Maybe,
    Number,
    Positive,
    Some,
    setting,
)


class Module(Method):
    fit: ClassVar = "advsimple.training.module:fit"
    evidence: ClassVar = Evidence.NETWORK
    multiclass: ClassVar = True

    factory: Reference = setting(..., "What builds it, as `file.py:name` or `package.module:name`")
    arguments: dict[str, Any] = setting({}, "The factory's keyword arguments")
    weights: Maybe[File] = setting(None, "A checkpoint")
    mean: Maybe[Some[Number]] = setting(
        None, "Subtracted from the pixels first; one, or one for each channel"
    )
    std: Maybe[Some[Positive]] = setting(None, "They are then divided by this")
    class_order: Maybe[Some[str]] = setting(
        None, "The data set's classes in the order of the network's logits"
    )

    @property
    def files(self) -> list[Path]:
        return [
            *source_files(self.factory),
            *([Path(self.weights).expanduser()] if self.weights else []),
        ]
