"""A linear classifier on random Fourier features."""

from typing import ClassVar, Literal

from advsimple.methods.base import Evidence, Method, unless
from advsimple.methods.training import Draw
from advsimple.options import Count, Limited, Maybe, Positive, Some, Unbounded, Whole, Word, setting


class RandomFeatures(Method, Draw):
    fit: ClassVar = "advsimple.training.features:fit"
    evidence: ClassVar = Evidence.NATURAL
    displaces: ClassVar = {"C": ("trainer",)}

    kernel: Word[Literal["rbf", "laplace", "laplace_l1"]] = setting(
        "rbf", "The kernel that the features approximate"
    )
    sigma: Maybe[Positive] = setting(None, "The bandwidth; by default the pixel box's diameter")
    features: Limited = setting(2048, "How many cosines")
    frequency_seed: Maybe[Whole] = setting(
        None, "Draw `laplace_l1` frequencies as the thesis's notebooks do, from this seed"
    )
    trainer: Word[Literal["svm", "adam"]] = setting(
        "svm", "An SVM with `C`, or the thesis's Adam on the hinge loss with no penalty"
    )
    C: Some[Unbounded] = setting(
        (1, 10, 100), "Candidates, chosen on validation, in units of 1 / mean k(x, x)"
    )
    epochs: Count = setting(75, "Adam's passes over the training images")
    batch_size: Count = setting(512, "Images in each of its steps")
    rate: Positive = setting(0.03, "Its learning rate")

    def unused_keys(self) -> dict[str, str]:
        return (
            unless(self.trainer == "svm", "trainer: svm", "C")
            | unless(self.trainer == "adam", "trainer: adam", "epochs", "batch_size", "rate")
            | unless(self.kernel == "laplace_l1", "kernel: laplace_l1", "frequency_seed")
        )
