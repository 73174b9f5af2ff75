"""The config's sections for single figures and tables."""

from typing import Annotated, Literal

from pydantic import Field

from advsimple.methods.training import NetworkDescent, TrainingSize
from advsimple.options import (
    Count,
    File,
    Maybe,
    Name,
    Names,
    NonNegative,
    Norm,
    Options,
    OrAll,
    Plural,
    Positive,
    Several,
    Word,
    setting,
)


class Photo(Options):
    classifier: Name = setting("timm", "`timm`, `zero_shot`, or a network of the first data set")
    name: str = setting("timm/resnet50.a1_in1k", "A Hugging Face name, or a folder")
    path: Maybe[File] = setting(None, "Your photo; by default scikit-learn's sample")
    labels: Maybe[Annotated[Several[str], Field(min_length=2)]] = setting(
        None, "The candidates of a zero-shot classifier"
    )
    target: Maybe[str] = setting("cowboy hat", "A class's name or index; `null` is the runner-up")
    eps: Annotated[Positive, Field(le=1)] = setting("2.55/255", "The L-infinity radius")
    steps: Count = setting(20, "Gradient steps")

    @property
    def pretrained(self) -> bool:
        return self.classifier in ("timm", "zero_shot")


class MarginStudy(Options):
    models: Names = setting(("rbf_rff", "laplace_rff", "natural_nn"), "Trained models to add")
    bandwidths: Several[Positive] = setting(
        (1, 0.5, 0.25, 0.125), "An SVM is fitted at each of these fractions of the box's diameter"
    )
    C: Positive = setting(30, "Their C, in units of 1 / mean k(x, x)")
    train_size: TrainingSize = setting(2000, "Their training images")
    size: OrAll[Count] = setting(200, "Test images")


class Transfer(Options):
    models: Names = setting(
        ("linear", "poly2", "rbf", "rbf_rff", "laplace_rff", "natural_nn", "robust_nn"),
        "Each is tested under the attack on each",
    )
    second_seed: Names = setting(
        ("rbf_rff", "natural_nn"), "Those that are also attacked as trained from another seed"
    )
    size: OrAll[Count] = setting(500, "Test images")


class NearestCentres(Options):
    models: Names = setting(("certified_centres", "certified_centres_2"), "Of method `prototypes`")


class Retraining(NetworkDescent):
    dataset: Name = setting("cifar10", "The data set, with all its classes")
    natural: Name = setting("natural_nn", "The natural base network")
    robust: Maybe[Name] = setting(None, "The robust one; by default what the last row trains")
    scratch: Maybe[Name] = setting(
        None,
        "The network whose architecture that row takes; by default `robust`, or else `natural`",
    )
    norm: Norm = "linf"
    eps: Positive = setting("8/255", "The radius")
    epochs: Positive = 0.5
    scratch_epochs: Positive = setting(3, "The epochs of the last row, which trains all layers")
    scratch_steps: Maybe[Count] = setting(None, "Its adversary's steps; by default `steps`")
    scratch_batch_size: Maybe[Plural] = setting(None, "Its batch; by default `batch_size`")
    moving_statistics: bool = setting(
        False, "Batch normalisation goes on learning while the last layer trains, as in the thesis"
    )
    both_statistics: bool = setting(False, "Run the natural rows with the other choice too")
    rate: Positive = 0.04
    smoothing: Annotated[NonNegative, Field(lt=1)] = 0
    adversary: Word[Literal["pgd"]] = "pgd"
    flip: bool = True
    evaluations: Count = setting(4, "How often the curves are measured")
    curve_size: Count = setting(500, "On how many images of each split")
    strongest_size: OrAll[Count] = setting(500, "Test images for the chosen checkpoint")
