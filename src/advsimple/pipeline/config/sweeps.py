"""Sweeps over a model's keys, and the comparison of attacks."""

from typing import Annotated, Any

from pydantic import Field

from advsimple.methods.training import TrainingSize
from advsimple.options import (
    Count,
    Maybe,
    Name,
    Names,
    Options,
    OrAll,
    Seeds,
    Some,
    setting,
)
from advsimple.pipeline.config.attack import Shard


class Sweep(Options):
    model: Name = setting(..., "The model whose other keys are kept")
    values: Annotated[dict[str, Some[Any]], Field(min_length=1)] = setting(
        ...,
        "A list for each key. Every combination is fitted, and the first key is the plot's axis",
    )
    datasets: Maybe[Names] = setting(None, "By default all that have the model")
    train_size: Maybe[TrainingSize] = setting(None, "Training images; by default the model's")
    size: OrAll[Count] = setting(500, "Test images, all under the strongest attack")
    distance_size: OrAll[Count] = setting(100, "Of those, so many get their distance measured")
    seeds: Maybe[Seeds] = setting(None, "Each point is fitted once for each; by default `seeds`")


class SweepRun(Shard):
    """Some points of a sweep, whose fits can share their work."""

    # The method's class, and its options at each point.
    method: str
    points: list[dict[str, Any]]


class AttackComparison(Options):
    models: Maybe[Names] = setting(
        None, "By default `rbf` and the networks; given `attacks`, all of Table 4.2"
    )
    size: OrAll[Count] = setting(250, "Test images")
    black_box: bool = setting(
        False, "Include `square`, `finite_differences` and `hop_skip_jump`, which are slow"
    )


class ComparisonRun(Shard):
    black_box: bool
