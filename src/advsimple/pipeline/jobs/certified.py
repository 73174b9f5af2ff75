"""The attack job of a model that is certified too. The others' keys leave that code out."""

from pathlib import Path

from advsimple.margins.certify import certificates
from advsimple.pipeline.config.attack import Shard
from advsimple.pipeline.jobs.robustness import attack
from advsimple.pipeline.plan.context import JobContext


def attack_and_certify(
    context: JobContext, options: Shard, data: Path, model: Path, attacks: Path
) -> None:
    attack(context, options, data, model, attacks, certificates)
