"""A small network, trained on all the classes of a data set."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from advsimple.methods.base import Evidence, Method, unless
from advsimple.methods.training import NetworkDescent
from advsimple.options import Count, Maybe, Number, Positive, Some, Word, setting


class Network(Method, NetworkDescent):
    fit: ClassVar = "advsimple.training.network:fit"
    evidence: ClassVar = Evidence.NETWORK
    multiclass: ClassVar = True
    displaces: ClassVar = {"architecture": ("widths",)}

    architecture: Word[Literal["lenet", "resnet", "mlp", "small_cnn"]] = setting(
        "lenet", "The layers"
    )
    widths: Annotated[Some[Annotated[Count, Field(le=8192)]], Field(max_length=32)] = setting(
        (16, 32, 128), "Their sizes; `lenet` and `small_cnn` take three"
    )
    standardise: Maybe[tuple[Number, Positive]] = setting(
        None, "The pixels' mean and deviation, which an `mlp` is trained with"
    )
    fed_raw: bool = setting(
        False, "Once trained, it gets its pixels unstandardised, as in the thesis's notebook"
    )
    hold_out: bool = setting(True, "Leave the validation images out of training")
    binary_adversary: bool = setting(
        False, "The adversary attacks the binary task, which then makes up half of the loss"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.architecture in ("lenet", "small_cnn") and len(self.widths) != 3:
            raise ValueError(f"{self.architecture} takes three widths, not {list(self.widths)}.")
        if self.adversary == "ddn" and self.norm != "l2":
            raise ValueError("the adversary ddn works in the norm l2 alone.")
        return self

    def unused_keys(self) -> dict[str, str]:
        attack = "eps", "steps", "step_size", "random_start", "clean_share", "binary_adversary"
        return (
            unless(self.architecture == "mlp", "architecture: mlp", "standardise", "fed_raw")
            | unless(self.optimizer == "sgd", "optimizer: sgd", "weight_decay", "milestones")
            | unless(self.adversary == "pgd", "adversary: pgd", "step_size")
            | unless(self.adversary != "none", "an `adversary`", *attack)
        )
