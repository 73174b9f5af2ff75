"""The jobs of a sweep. Points that differ only in keys whose fits share work form one job."""

import itertools
import json
import math
from typing import Any

from advsimple.errors import InputError, require_choice
from advsimple.methods.base import Method
from advsimple.pipeline.config.entries import Model, keys_of, require_effect
from advsimple.pipeline.config.sweeps import Sweep, SweepRun
from advsimple.pipeline.config.views import SweepGroup, SweepView
from advsimple.pipeline.plan.job import Artifact, Inputs
from advsimple.pipeline.plan.measurements import Measurements
from advsimple.pipeline.plan.readers import Reader, TargetInputs, model_row

_MOST_FITS = 1000


def swept(name: str, sweep: Sweep) -> Reader:
    def read(jobs: Measurements) -> TargetInputs:
        where, groups, points, as_in_thesis = f"sweeps.{name}", {}, {}, True
        seeds = sweep.seeds or jobs.config.seeds
        if math.prod(map(len, sweep.values.values())) > _MOST_FITS:
            raise InputError(f"{where}.values: a sweep may have at most {_MOST_FITS:,} points.")
        for dataset in sweep.datasets or ():
            require_choice(f"{where}.datasets", dataset, jobs.settings.datasets)
        for dataset in sweep.datasets or jobs.settings.datasets:
            for model in jobs.settings.chosen(f"{where}.model", (sweep.model,), dataset):
                marked, original = _values(model.method, sweep), jobs.settings.original(model)
                as_in_thesis &= bool(original and marked == _values(original.method, sweep))
                for number, methods in enumerate(_groups(model, sweep, f"{where}.values"), 1):
                    place = f"{name}/{dataset}/{number}"
                    points[place] = [
                        _job(jobs, sweep, model, methods, place + suffix, seed)
                        for seed in seeds
                        for suffix in [f".seed{seed}" * (seed != seeds[0])]
                    ]
                    values = [_values(method, sweep) for method in methods]
                    row = model_row(jobs, model)
                    groups[place] = SweepGroup(row=row, values=values, marked=marked)
        if not groups:
            raise InputError(f"{where}.model: none of its data sets has the model {sweep.model}.")
        view = SweepView(
            preset=jobs.config.preset,
            name=name,
            swept=list(sweep.values),
            mark="The thesis's setting" if as_in_thesis else "The model's own setting",
            groups=groups,
        )
        return TargetInputs(view, {"points": points}, sweep.model_dump(mode="json"))

    return read


def _job(
    jobs: Measurements, sweep: Sweep, model: Model, methods: list[Method], place: str, seed: int
) -> Artifact:
    kind = type(model.method)
    options = SweepRun.gather(
        jobs.shard(model),
        test_size=min(filter(None, (sweep.size, model.sizes.test_size)), default=None),
        strongest_size=None,
        distance_size=sweep.distance_size,
        seed=seed,
        method=f"{kind.__module__}:{kind.__name__}",
        points=[kind.gather(method, seed=seed).model_dump(mode="json") for method in methods],
    )
    inputs: Inputs = {
        "data": jobs.data(model.dataset),
        "download": [jobs.download_checkpoint(m.published) for m in methods if m.published],
        "files": [*(file for method in methods for file in method.files), *jobs.attack_files],
    }
    outputs = {"points": f"sweeps/{place}.parquet"}
    return jobs.add(f"sweep/{place}", "sweep_points:sweep", options, inputs, outputs)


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
