"""Linear classifiers on the pixels or on random Fourier features, and the constant baseline."""

from typing import ClassVar, Literal

from advsimple.methods.base import C_MEANING, Evidence, Method, unless
from advsimple.methods.training import Draw
from advsimple.options import Count, Limited, Maybe, Positive, Some, Unbounded, Whole, Word, setting


class Constant(Method, Draw):
    fit: ClassVar = "advsimple.training.classical:fit_constant"
    evidence: ClassVar = Evidence.CONSTANT
    multiclass: ClassVar = True


class Logistic(Method, Draw):
    fit: ClassVar = "advsimple.training.classical:train_logistic"
    evidence: ClassVar = Evidence.NATURAL

    C: Some[Positive] = setting((0.3, 3), C_MEANING)


class Perceptron(Method, Draw):
    fit: ClassVar = "advsimple.training.classical:train_perceptron"
    evidence: ClassVar = Evidence.NATURAL

    epochs: Positive = setting(5, "Passes over the training images")


class RandomFeatures(Method, Draw):
    fit: ClassVar = "advsimple.training.classical:train_on_features"
    evidence: ClassVar = Evidence.NATURAL
    displaces: ClassVar = {"C": ("trainer",)}

    kernel: Word[Literal["rbf", "laplace", "laplace_l1"]] = setting(
        "rbf", "The kernel that the features approximate"
    )
    sigma: Maybe[Positive] = setting(None, "The bandwidth; by default the pixel box's diameter")
    features: Limited = setting(2048, "The number of random features")
    frequency_seed: Maybe[Whole] = setting(
        None, "Draw `laplace_l1` frequencies as the thesis's notebooks do, from this seed"
    )
    trainer: Word[Literal["svm", "adam"]] = setting(
        "svm", "Fit an SVM with `C`, or minimise the plain hinge loss by Adam, as in the thesis"
    )
    C: Some[Unbounded] = setting((1, 10, 100), C_MEANING)
    epochs: Count = setting(75, "Adam's passes over the training images")
    batch_size: Count = setting(512, "Images in each of Adam's steps")
    rate: Positive = setting(0.03, "Adam's learning rate")

    def unused_keys(self) -> dict[str, str]:
        return (
            unless(self.trainer == "svm", "trainer: svm", "C")
            | unless(self.trainer == "adam", "trainer: adam", "epochs", "batch_size", "rate")
            | unless(self.kernel == "laplace_l1", "kernel: laplace_l1", "frequency_seed")
        )
