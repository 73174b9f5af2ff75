"""How the thesis measured a row of Table 4.2."""

from typing import Annotated, Literal

from pydantic import Field

from advsimple.options import Count, Norm, Options, OrAll, Positive, Word, setting


class Replication(Options):
    split: Word[Literal["test", "train"]] = setting("test", "The images measured")
    natural_size: OrAll[Count] = setting(None, "The first so many, in the thesis's order")
    robust_size: OrAll[Count] = setting(None, "The same, for the attack")
    balanced: bool = setting(False, "Accuracy is the mean of the classes' accuracies")
    seeds: Annotated[Count, Field(le=100)] = setting(
        1, "The model is trained on at least this many seeds"
    )


class ReplicationRun(Options):
    split: Literal["test", "train"]
    natural_size: int | None
    robust_size: int | None
    eps: Positive
    norm: Norm = "l2"
