"""Neural networks: trained here, loaded from a checkpoint, or taken from RobustBench."""

import hashlib
import re
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from advsimple.methods.base import Evidence, Method, Published, unless
from advsimple.methods.training import NetworkDescent
from advsimple.methods.user_code import Reference, source_files
from advsimple.options import (
    Count,
    File,
    Maybe,
    NonNegative,
    Norm,
    Number,
    Positive,
    Several,
    Some,
    Word,
    setting,
)


class Network(Method, NetworkDescent):
    fit: ClassVar = "advsimple.training.network:fit"
    evidence: ClassVar = Evidence.NETWORK
    multiclass: ClassVar = True
    displaces: ClassVar = {"architecture": ("widths",)}

    epochs: NonNegative = setting(4, "Passes over the training images; 0 means no training")
    architecture: Word[Literal["lenet", "resnet", "mlp", "small_cnn"]] = setting(
        "lenet", "The kind of network"
    )
    widths: Annotated[Some[Annotated[Count, Field(le=8192)]], Field(max_length=32)] = setting(
        (16, 32, 128), "The widths of the layers; `lenet` and `small_cnn` take three"
    )
    standardise: Maybe[tuple[Number, Positive]] = setting(
        None, "The mean and standard deviation by which an `mlp` standardises the pixels"
    )
    fed_raw: bool = setting(
        False, "Apply `standardise` only during training, as the thesis's notebook does"
    )
    hold_out: bool = setting(True, "Leave the validation images out of training")
    two_classes: bool = setting(
        False, "Train on the labels -1 and +1, as a kernel model does, and not on every class"
    )
    binary_adversary: bool = setting(
        False, "Attack the labels -1 and +1 in training. These labels then make up half of the loss"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.architecture in ("lenet", "small_cnn") and len(self.widths) != 3:
            raise ValueError(f"{self.architecture} takes three widths, not {list(self.widths)}.")
        if self.adversary == "ddn" and self.norm != "l2":
            raise ValueError("the adversary ddn needs the norm l2. Set `adversary: pgd`.")
        return self

    def unused_keys(self) -> dict[str, str]:
        attack = "eps", "steps", "step_size", "random_start", "clean_share", "binary_adversary"
        return (
            unless(self.architecture == "mlp", "architecture: mlp", "standardise", "fed_raw")
            | unless(self.optimizer == "sgd", "optimizer: sgd", "weight_decay", "milestones")
            | unless(self.adversary == "pgd", "adversary: pgd", "step_size")
            | unless(self.adversary != "none", "an `adversary`", *attack)
        )


def _address(text: str) -> str:
    if urlsplit(text).scheme not in ("http", "https"):
        raise ValueError(f"{text!r} must start with https:// or http://. A file goes in `weights`.")
    return text


class Module(Method):
    fit: ClassVar = "advsimple.training.pretrained:load_module"
    evidence: ClassVar = Evidence.NETWORK
    multiclass: ClassVar = True
    displaces: ClassVar = {"weights": ("url", "sha256"), "url": ("sha256",)}

    factory: Reference = setting(
        ..., "The network's class or function, as `file.py:name` or `package.module:name`"
    )
    arguments: dict[str, Any] = setting({}, "The factory's keyword arguments")
    weights: Maybe[File] = setting(None, "The path of a checkpoint file")
    weights_key: Maybe[str] = setting(
        None, "Where in the checkpoint the weights are, such as `ema`"
    )
    url: Several[Annotated[str, AfterValidator(_address)]] = setting(
        (), "The checkpoint's address, in place of `weights`. Several addresses are tried in turn"
    )
    sha256: Maybe[Word[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]] = setting(
        None, "The hash of the downloaded file, or of its tensors"
    )
    mean: Maybe[Some[Number]] = setting(
        None, "Subtracted from the pixels first: one number, or one for each channel"
    )
    std: Maybe[Some[Positive]] = setting(None, "The pixels are then divided by this")
    class_order: Maybe[Some[str]] = setting(
        None, "The data set's classes in the order of the network's logits"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.url and self.weights:
            raise ValueError("give `weights` or `url`, not both.")
        if len(self.url) > 1 and not self.sha256:
            raise ValueError("several addresses need a `sha256`, to show that they agree.")
        return self

    def unused_keys(self) -> dict[str, str]:
        return unless(self.url, "a `url`", "sha256")

    @property
    def published(self) -> Published | None:
        if not self.url:
            return None
        # Many checkpoints share a name, such as model.pt.
        tag = self.sha256 or hashlib.sha256(self.url[0].encode()).hexdigest()
        name = PurePosixPath(re.sub(r"[^\w./]", "_", urlsplit(self.url[0]).path))
        file = f"{name.stem[:80] or 'checkpoint'}-{tag[:8]}{name.suffix[:20]}"
        return Published(file=file, urls=self.url, sha256=self.sha256)

    @property
    def files(self) -> list[Path]:
        return [
            *source_files(self.factory),
            *([Path(self.weights).expanduser()] if self.weights else []),
        ]


class Zoo(Method):
    fit: ClassVar = "advsimple.training.pretrained:load_from_zoo"
    evidence: ClassVar = Evidence.NETWORK
    multiclass: ClassVar = True

    name: str = setting("Standard", "The model's name in RobustBench")
    norm: Norm = setting("l2", "The leaderboard that lists the model")

    @property
    def published(self) -> Published:
        file = f"cifar10/{self.norm.title()}/{self.name}.pt"
        return Published(file=file, entry=(self.name, self.norm))

    @property
    def extras(self) -> list[str]:
        return ["zoo"]
