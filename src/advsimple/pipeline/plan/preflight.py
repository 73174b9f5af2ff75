"""What a run will ask of the published networks, which are the largest part of its work."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from advsimple.methods.networks import Module, Zoo
from advsimple.models.published import OUR_FACTORIES
from advsimple.options import Options
from advsimple.pipeline.config.config import Preparation
from advsimple.pipeline.config.execution import Execution
from advsimple.pipeline.plan.job import Job, JobDescription, serialise

# The shape of an image, and the numbers of training and test images.
_DATA = {"mnist": ((1, 28, 28), 60_000, 10_000), "cifar10": ((3, 32, 32), 50_000, 10_000)}
# A trained model and its copy in the store, as measured on `full`, where SVMs take the most.
_BYTES_PER_MODEL = 60 * 10**6
# The download, and then a model in the store and under the run's name.
_COPIES = 3


class NetworkWork(Options):
    # How to build the network, as a model's file records it, and the shape of an image.
    origin: dict[str, Any]
    shape: tuple[int, ...]
    # Images times steps, in attacks and in training.
    gradients: int
    # How many files of the network's size are still to be written.
    copies: int


class Workload(Options):
    networks: list[NetworkWork]
    # What the other jobs will write.
    other_bytes: int
    # Whether the jobs run on this machine, and not on a cluster's nodes.
    is_local: bool


def describe_preflight(
    wanted: Iterable[Job], execution: Execution, is_local: bool
) -> JobDescription | None:
    """Describe the check, unless no job that is still to run uses a published network."""
    pending = [job for job in wanted if not job.result.is_stored()]
    gradients, copies = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for job in pending:
        is_model = bool(job.outputs.keys() & {"model", "chosen"})
        for network, source in _networks(job):
            count = job.gradients(job.options, *_DATA[source][1:]) if job.gradients else 0
            gradients[network, source] += count
            copies[network, source] += _COPIES * is_model
    if not gradients:
        return None
    networks = [
        NetworkWork(
            origin=json.loads(network),
            shape=_DATA[source][0],
            gradients=count,
            copies=copies[network, source],
        )
        for (network, source), count in gradients.items()
    ]
    others = _BYTES_PER_MODEL * sum("model" in job.outputs for job in pending)
    return JobDescription(
        title="preflight",
        home=pending[0].home,
        function="advsimple.pipeline.jobs.preflight:check",
        options=serialise(Workload(networks=networks, other_bytes=others, is_local=is_local)),
        outputs={},
        execution=execution,
    )


def _networks(job: Job) -> list[tuple[str, str]]:
    """Return the published networks that a job makes or uses, each with its data's source."""
    if "provenance" in job.outputs:
        return []
    steps = [step.options for step in job.lineage]
    sources = [o.source for o in steps if isinstance(o, Preparation) and o.source in _DATA]
    origins = filter(None, map(_origin, steps))
    return [(json.dumps(origin), source) for origin in origins for source in sources[:1]]


def _origin(method: object) -> dict[str, Any] | None:
    if isinstance(method, Zoo):
        return {"architecture": "zoo", "name": method.name, "norm": method.norm}
    if isinstance(method, Module) and method.factory in OUR_FACTORIES:
        return {"architecture": "custom", "factory": method.factory, "arguments": method.arguments}
    return None
