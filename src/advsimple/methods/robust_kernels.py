"""Robust kernel classifiers: the thesis's three (section 4.6), and one with learned centres."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from advsimple.kernels.names import KERNEL_NAMES
from advsimple.methods.base import Evidence, Method, unless
from advsimple.methods.training import Descent, Robust
from advsimple.options import (
    Count,
    Maybe,
    NonNegative,
    OrAll,
    Plural,
    Positive,
    Several,
    Some,
    Word,
    setting,
)

_WIDTH = "The squared bandwidth, as a fraction of the images' total variance"


class Adversarial(Method, Descent):
    fit: ClassVar = "advsimple.training.adversarial:fit"
    basis: Word[Literal["data", "random_features", "pixels"]] = setting(
        "data", "The features that a linear layer is trained on"
    )
    loss: Word[Literal["hinge", "bounded"]] = setting("hinge", "The thesis's hinge, or a sigmoid")
    centres: Plural = setting(1000, "The number of features")
    width: Positive = setting(0.4, _WIDTH)
    epochs: Positive = 2
    rate: Positive = 0.3

    def unused_keys(self) -> dict[str, str]:
        return unless(self.basis != "pixels", "another `basis` than pixels", "width")

    @property
    def evidence(self) -> Evidence:
        return Evidence.SECTION_4_6 if self.loss == "hinge" else Evidence.BEYOND_THESIS


class SvmPath(Method, Robust):
    fit: ClassVar = "advsimple.training.path:fit"
    evidence: ClassVar = Evidence.SECTION_4_6

    kernel: Word[Literal["linear", "rbf"]] = setting("rbf", "The kernel")
    centres: OrAll[Plural] = setting(500, "The number of centres that the RBF model may use")
    width: Positive = setting(0.4, _WIDTH)
    C: Some[Positive] = setting((3, 10, 30, 300, 3000), "Values of C, in units of 1 / Σ k(x, x)")
    radius_factors: Several[Positive] = setting(
        (), "The fractions of `eps` to try in Equation 4.6.2. If empty, validation chooses C itself"
    )

    def unused_keys(self) -> dict[str, str]:
        return unless(KERNEL_NAMES[self.kernel].has_bandwidth, "kernel: rbf", "centres", "width")


class Prototypes(Method, Descent):
    fit: ClassVar = "advsimple.training.prototypes:fit"
    multiclass: ClassVar = True

    objective: Word[Literal["certificate", "attack"]] = setting("certificate", "What to train on")
    curve: bool = setting(False, "Pass each pixel through a curve that is flat at black and white")
    centres: Plural = setting(1000, "The number of centres, shared among the classes")
    width: Positive = setting(0.012, _WIDTH)
    first_width: Positive = setting(0.2, "The value of `width` at the start of training")
    temperature: Positive = setting(1.6, "The scale of the sigmoid loss")
    neighbours: Count = setting(4, "Centres of the image's label that the certificate trains on")
    rivals: Maybe[Count] = setting(
        None, "Like `neighbours`, for the other labels; by default, and at most, as many"
    )
    tail: NonNegative = setting(
        0, "The weight of a softplus in the loss, so that images far from robust still count"
    )
    recycle: bool = setting(False, "Move rarely used centres next to much used ones")
    warm_up: Annotated[Positive, Field(le=1)] = setting(
        0.1, "The share of training over which the radius grows"
    )
    sharpen: Positive = setting(1, "Multiplies the contrast of the images that `warp` has blurred")
    box: bool = setting(True, "Let the training certificate use the pixels' range, [0, 1]")
    bits: Maybe[Annotated[Count, Field(le=24)]] = setting(
        None, "Round the trained centres' coordinates to so many bits; with 8 they pack into bytes"
    )
    steps: Count = 3

    @model_validator(mode="after")
    def _no_attack_behind_the_curve(self) -> Self:
        if self.curve and self.objective == "attack":
            raise ValueError("curve needs objective: certificate, as the curve misleads attacks.")
        return self

    @property
    def evidence(self) -> Evidence:
        return Evidence.CURVED if self.curve else Evidence.BEYOND_THESIS

    def unused_keys(self) -> dict[str, str]:
        unused = unless(self.warp, "warp", "sharpen") | unless(
            not self.curve, "curve: false", "box"
        )
        if self.objective == "certificate":
            return unused | {"steps": "objective: attack"}
        keys = "neighbours", "rivals", "tail", "recycle", "box"
        return unused | dict.fromkeys(keys, "objective: certificate")
