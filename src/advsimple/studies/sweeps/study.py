"""How do accuracy and robustness follow a model's keys?

Points that differ only in keys whose fits share work form one job.
"""

import itertools
import json
import math
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from advsimple.errors import InputError, require_choice
from advsimple.methods.base import Method
from advsimple.methods.training import TrainingSize
from advsimple.options import Count, Maybe, Name, Names, Options, OrAll, Seeds, Some, setting
from advsimple.pipeline.config.config import Shard, smallest
from advsimple.pipeline.config.entries import Model, keys_of, require_effect
from advsimple.pipeline.config.load import MOST_JOBS, Settings
from advsimple.pipeline.plan.job import Artifact, Inputs, JobKind
from advsimple.pipeline.plan.jobs import Jobs
from advsimple.pipeline.plan.study import ModelRow, Reading, Study, Target, View, model_row

_MOST_POINTS = 1000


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


class SweepGroup(Options):
    row: ModelRow
    # The swept keys' values at each point, and at the marked setting.
    values: list[dict[str, Any]]
    marked: dict[str, Any] | None


class SweepView(View):
    name: str
    swept: list[str]
    mark: str
    # Under the same names as the results that they read.
    groups: dict[str, SweepGroup]


class Sections(Options):
    sweeps: dict[Name, Sweep | None]


SWEEP = JobKind(
    "sweep/{sweep}/{dataset}/{part}",
    "advsimple.studies.sweeps.measure:sweep",
    {"points": "sweeps/{sweep}/{dataset}/{part}.parquet"},
    gradients=Shard.gradients,
)


def _points(name: str, sweep: Sweep, jobs: Jobs) -> Reading:
    where, groups, points, as_in_thesis = f"sweeps.{name}", {}, {}, True
    seeds = sweep.seeds or jobs.config.seeds
    for dataset in sweep.datasets or ():
        require_choice(f"{where}.datasets", dataset, jobs.settings.datasets)
    for dataset in sweep.datasets or jobs.settings.datasets:
        for model in jobs.settings.chosen(f"{where}.model", (sweep.model,), dataset):
            marked, original = _values(model.method, sweep), jobs.settings.original(model)
            as_in_thesis &= bool(original and marked == _values(original.method, sweep))
            for number, methods in enumerate(_groups(model, sweep, f"{where}.values"), 1):
                place = f"{name}/{dataset}/{number}"
                parts = {seed: f"{number}" + f".seed{seed}" * (seed != seeds[0]) for seed in seeds}
                points[place] = [
                    _job(jobs, sweep, model, methods, seed, name, part)
                    for seed, part in parts.items()
                ]
                values = [_values(method, sweep) for method in methods]
                groups[place] = SweepGroup(row=model_row(jobs, model), values=values, marked=marked)
    if not groups:
        raise InputError(f"{where}.model: none of its data sets has the model {sweep.model}.")
    view = SweepView(
        preset=jobs.config.preset,
        name=name,
        swept=list(sweep.values),
        mark="The thesis's values" if as_in_thesis else "The model's own values",
        groups=groups,
    )
    return Reading(view, {"points": points}, {where: sweep.model_dump(mode="json")})


def _job(
    jobs: Jobs, sweep: Sweep, model: Model, methods: list[Method], seed: int, name: str, part: str
) -> Artifact:
    kind = type(model.method)
    options = SweepRun.gather(
        jobs.shard(model),
        test_size=smallest(sweep.size, model.sizes.test_size),
        strongest_size=None,
        distance_size=sweep.distance_size,
        seed=seed,
        method=f"{kind.__module__}:{kind.__name__}",
        points=[kind.gather(method, seed=seed).model_dump(mode="json") for method in methods],
    )
    inputs: Inputs = {
        "data": jobs.data(model.dataset),
        # The points of one job differ only in keys whose fits share work, so they share a network.
        "features": jobs.features(model.dataset, methods[0], seed),
        "download": [jobs.download_checkpoint(m.published) for m in methods if m.published],
        "files": [*(file for method in methods for file in method.files), *jobs.attack_files],
    }
    return jobs.add(SWEEP, options, inputs, sweep=name, dataset=model.dataset, part=part)


def _groups(model: Model, sweep: Sweep, where: str) -> list[list[Method]]:
    kind, base = type(model.method), model.method.model_dump()
    if "train_size" in sweep.model_fields_set & base.keys():
        base["train_size"] = sweep.train_size
    for key in sweep.values:
        require_choice(where, key, keys_of(kind.model_fields))
        for displaced in kind.displaces.get(key, ()):
            base.pop(displaced, None)
    combinations = itertools.product(*sweep.values.values())
    methods = [
        kind.read(base | dict(zip(sweep.values, c, strict=True)), where) for c in combinations
    ]
    require_effect(where, sweep.values, methods)
    groups: dict[str, list[Method]] = {}
    for method in methods:
        group = groups.setdefault(method.model_dump_json(exclude=set(kind.warm_keys)), [])
        if method in group:
            raise InputError(f"{where} holds the point {_values(method, sweep)} twice.")
        group.append(method)
    return list(groups.values())


def _values(method: Method, sweep: Sweep) -> dict[str, Any]:
    """Return the swept keys' values for a table's cells: each is a number or a text."""

    def cell(value: Any) -> Any:
        if isinstance(value, tuple) and len(value) == 1:
            return cell(value[0])
        return value if type(value) in (int, float, str) else json.dumps(value)

    return {key: cell(getattr(method, key, None)) for key in sweep.values}


def _count_fits(settings: Settings, name: str, sweep: Sweep) -> int:
    if (points := math.prod(map(len, sweep.values.values()))) > _MOST_POINTS:
        raise InputError(f"sweeps.{name}.values: a sweep may have at most {_MOST_POINTS:,} points.")
    return (
        points
        * len(sweep.seeds or settings.config.seeds)
        * len(sweep.datasets or settings.datasets)
    )


def _targets(settings: Settings) -> list[Target]:
    targets, fits = [], 0
    for name, sweep in Sections.gather(settings.config).sweeps.items():
        if sweep:
            fits += _count_fits(settings, name, sweep)
        # A user who removes a model also removes the preset's sweep over it.
        if sweep and (
            name in settings.given.get("sweeps", {})
            or any(sweep.model in models for models in settings.models.values())
        ):
            read = partial(_points, name, sweep)
            targets += [
                Target(f"figure_sweep_{name}", read, "advsimple.studies.sweeps.show:figure_sweep"),
                Target(f"sweep_{name}", read, "advsimple.studies.sweeps.show:sweep"),
            ]
    if fits > MOST_JOBS:
        raise InputError(
            f"sweeps: their points, seeds and data sets make {fits:,} fits, and the limit is "
            f"{MOST_JOBS:,}."
        )
    return targets


STUDY = Study("advsimple.studies.sweeps", _targets, Sections)
