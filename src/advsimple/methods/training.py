"""The options that trainers share. This module loads no torch."""

from typing import Annotated, Literal

from pydantic import Field

from advsimple.options import (
    Count,
    Maybe,
    NonNegative,
    Norm,
    Options,
    OrAll,
    Plural,
    Positive,
    Several,
    Whole,
    Word,
    setting,
)

_WARM_UP = 0.1
TrainingSize = OrAll[Annotated[Count, Field(ge=20)]]
Share = Annotated[NonNegative, Field(lt=1)]


class TrainingSizes(Options):
    train_size: TrainingSize = setting(None, "Training images, validation included")
    validation_size: Annotated[Count, Field(ge=2)] = setting(
        5000, "Validation images; at most a fifth of the training images"
    )


class Draw(TrainingSizes):
    """The training images of one seed."""

    seed: Whole = 0


class Robust(Draw):
    eps: Maybe[Positive] = setting(None, "The training radius; by default the data set's")
    norm: Norm = setting("l2", "The norm of `eps`; by default the data set's")

    @property
    def radius(self) -> float:
        assert self.eps is not None, "the plan fills in the data set's radius"
        return self.eps


class Descent(Robust):
    epochs: Positive = setting(4, "Passes over the training images")
    batch_size: Plural = setting(256, "Images in a step")
    rate: Positive = setting(0.02, "The peak learning rate")
    shift: Whole = setting(0, "Augment by shifts of up to this many pixels")
    flip: bool = setting(False, "Augment by mirroring")
    warp: Annotated[NonNegative, Field(le=1)] = setting(
        0, "Augment this share of the images by slight turns, strains and bends"
    )
    steps: Count = setting(1, "The adversary's steps")

    def rate_factor(self, done: float) -> float:
        """Return the share of the peak rate, which rises and then falls linearly."""
        return min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


class NetworkDescent(Descent):
    batch_size: Plural = 128
    steps: Count = 2
    smoothing: Share = setting(0.1, "Label smoothing")
    adversary: Word[Literal["none", "pgd", "ddn"]] = setting("none", "The attack to train against")
    step_size: Maybe[Positive] = setting(
        None, "The step of `pgd`; by default it follows `eps` and `steps`"
    )
    random_start: bool = setting(
        True, "Start the attack at a random point. If false, start at the image, `ddn` with norm 1"
    )
    clean_share: Share = setting(0.1, "The share of training before the adversary starts")
    optimizer: Word[Literal["muon", "sgd"]] = setting(
        "muon", "Muon and Adam at a rate that rises and falls, or SGD with momentum 0.9"
    )
    weight_decay: NonNegative = setting(0, "The weight decay of `sgd`")
    milestones: Several[Share] = setting(
        (), "The shares of training at which `sgd` divides its rate by ten"
    )

    def rate_factor(self, done: float) -> float:
        if self.optimizer == "muon":
            return super().rate_factor(done)
        return 0.1 ** sum(done >= milestone for milestone in self.milestones)


class RetrainingRow(NetworkDescent):
    """One row of Table 5.1."""

    base: Literal["natural", "robust", "random"]
    last_layer_only: bool
    reinitialised: bool
    moving_statistics: bool
    evaluations: Count
    curve_size: Count
    test_size: int | None
    strongest_size: int | None
    attack_steps: Count
    restarts: Count

    def rate_factor(self, done: float) -> float:
        # On natural features the optimum is a kink at zero, around which the weights stray as far
        # as the rate allows. So the rate must end far lower than a straight fall takes it.
        power = 3 if self.last_layer_only and self.optimizer == "muon" else 1
        return super().rate_factor(done) ** power
