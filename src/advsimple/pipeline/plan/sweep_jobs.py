"""The jobs of a sweep. Points that differ only in keys whose fits share work form one job."""

import itertools
import math
from typing import Any

from advsimple.errors import InputError, require_choice
from advsimple.methods.base import Method
from advsimple.pipeline.config.entries import Model, keys_of
from advsimple.pipeline.config.sweeps import Sweep, SweepRun
from advsimple.pipeline.config.views import SweepGroup, SweepView
from advsimple.pipeline.plan.job import Inputs
from advsimple.pipeline.plan.measurements import Measurements
from advsimple.pipeline.plan.readers import Reader, TargetInputs, model_row

_MOST_POINTS = 1000


def swept(name: str, sweep: Sweep) -> Reader:
    def read(jobs: Measurements) -> TargetInputs:
        where, groups, points, as_in_thesis = f"sweeps.{name}", {}, {}, True
        if math.prod(map(len, sweep.values.values())) > _MOST_POINTS:
            raise InputError(f"{where}.values: a sweep may have at most {_MOST_POINTS:,} points.")
        for dataset in sweep.datasets or ():
            require_choice(f"{where}.datasets", dataset, jobs.settings.datasets)
        for dataset in sweep.datasets or jobs.settings.datasets:
            for model in jobs.settings.chosen(f"{where}.model", (sweep.model,), dataset):
                marked = _setting(model, sweep)
                as_in_thesis &= marked == _setting(jobs.settings.original(model), sweep)
                for number, group in enumerate(_groups(model, sweep, where), 1):
                    place, kind = f"{name}/{dataset}/{number}", type(model.method)
                    options = SweepRun.gather(
                        jobs.shard(model),
                        test_size=min(
                            filter(None, (sweep.size, model.sizes.test_size)), default=None
                        ),
                        strongest_size=None,
                        distance_size=1,
                        method=f"{kind.__module__}:{kind.__name__}",
                        points=[method.model_dump(mode="json") for _, method in group],
                    )
                    inputs: Inputs = {
                        "data": jobs.data(dataset),
                        "files": [*model.method.files, *jobs.attack_files],
                    }
                    outputs = {"points": f"sweeps/{place}.parquet"}
                    points[place] = jobs.add(
                        f"sweep/{place}", "sweep_points:sweep", options, inputs, outputs
                    )
                    values = [values for values, _ in group]
                    groups[place] = SweepGroup(
                        row=model_row(jobs, model), values=values, marked=marked
                    )
        if not groups:
            raise InputError(f"{where}.model: none of its data sets has the model {sweep.model}.")
        mark = "The thesis's setting" if as_in_thesis else "The model's own setting"
        view = SweepView(
            preset=jobs.config.preset,
            name=name,
            swept=list(sweep.values),
            mark=mark,
            groups=groups,
        )
        return TargetInputs(view, {"points": points}, sweep.model_dump(mode="json"))

    return read


def _groups(model: Model, sweep: Sweep, where: str) -> list[list[tuple[dict[str, float], Method]]]:
    kind, groups = type(model.method), {}  # type: ignore[var-annotated]
    base = model.method.model_dump()
    if "train_size" in sweep.model_fields_set & base.keys():
        base["train_size"] = sweep.train_size
    for key in sweep.values:
        require_choice(f"{where}.values", key, keys_of(kind.model_fields))
        for displaced in kind.displaces.get(key, ()):
            base.pop(displaced, None)
    for combination in itertools.product(*sweep.values.values()):
        values = dict(zip(sweep.values, combination, strict=True))
        shared = tuple(value for key, value in values.items() if key not in kind.warm_keys)
        groups.setdefault(shared, []).append((values, kind.read(base | values, f"{where}.values")))
    return list(groups.values())


def _setting(model: Model | None, sweep: Sweep) -> dict[str, Any] | None:
    return {key: getattr(model.method, key, None) for key in sweep.values} if model else None
