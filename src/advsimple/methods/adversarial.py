"""Adversarial training of a linear layer on fixed features (section 4.6.1)."""

from typing import ClassVar, Literal

from advsimple.methods.base import Evidence, Method, unless
from advsimple.methods.training import Descent
from advsimple.options import Plural, Positive, Word, setting


class Adversarial(Method, Descent):
    fit: ClassVar = "advsimple.training.adversarial:fit"
    basis: Word[Literal["data", "random_features", "pixels"]] = setting("data", "The features")
    loss: Word[Literal["hinge", "bounded"]] = setting("hinge", "The thesis's loss, or a sigmoid")
    centres: Plural = setting(1000, "How many features")
    width: Positive = setting(
        0.4, "The squared bandwidth, as a fraction of the images' total variance"
    )
    epochs: Positive = 2
    rate: Positive = 0.3

    def unused_keys(self) -> dict[str, str]:
        return unless(self.basis != "pixels", "another `basis` than pixels", "width")

    @property
    def evidence(self) -> Evidence:
        return Evidence.SECTION_4_6 if self.loss == "hinge" else Evidence.BEYOND_THESIS
