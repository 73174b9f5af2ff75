"""Attack results for a shard of the test set."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd
import torch
from torch import nn

from advsimple.attacks.evaluate import SuspectEvaluation, evaluate
from advsimple.data.dataset import Examples
from advsimple.pipeline.config.attack import Shard
from advsimple.pipeline.jobs.torch_job import TorchJob
from advsimple.pipeline.plan.context import JobContext
from advsimple.runtime.block_sizes import sizes_for
from advsimple.runtime.progress import Progress
from advsimple.runtime.user_code import load_callable
from advsimple.storage.checkpoint import Checkpoint
from advsimple.storage.frames import write_frame

# Shards take turns at this many images, whatever their devices.
_DEAL = 250
_COLUMNS = {
    "index": int,
    "label": int,
    # With more than two classes, the true class's lead over the runner-up.
    "score": float,
    "correct": bool,
    "pgd_robust": bool,
    # Whether the strongest attack ran. If not, `robust` repeats `pgd_robust`.
    "attacked": bool,
    "robust": bool,
    # The nearest error that any attack found, and whether the minimal-norm search ran.
    "distance": float,
    "searched": bool,
    "stalled": bool,
    "unfinished": bool,
}


Extension = Callable[[nn.Module, Examples, pd.DataFrame, str], pd.DataFrame]


def attack(
    context: JobContext,
    options: Shard,
    data: Path,
    model: Path,
    attacks: Path,
    extend: Extension | None = None,
) -> None:
    job = TorchJob(context, options, data)
    victim, test = job.load(model), job.test(options.test_size)
    frame, warnings = attack_shard(victim, test, options, job.checkpoint)
    frame = extend(victim, test, frame, options.norm) if extend else frame
    write_frame(attacks, frame, job.provenance | {"report": victim.report, "warnings": warnings})
    job.checkpoint.discard()


def shard_blocks(count: int, options: Shard, size: int, done: np.ndarray) -> list[np.ndarray]:
    """Return the shard's remaining images, in blocks that each get the same attacks."""
    rows = np.arange(count)
    rows = np.setdiff1d(rows[rows // _DEAL % options.shards == options.shard], done)
    cuts = sorted(cut or count for cut in (options.strongest_size, options.distance_size))
    parts = np.split(rows, np.searchsorted(rows, cuts))
    return [part[start : start + size] for part in parts for start in range(0, len(part), size)]


def own_attacks(options: Shard) -> dict[str, Any]:
    return {name: load_callable(reference) for name, reference in options.attacks.items()}


def attack_shard(
    model: nn.Module, test: Examples, options: Shard, checkpoint: Checkpoint | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each image, and the doubts about the model as a whole."""
    done = (checkpoint and checkpoint.load()) or {
        name: np.empty(0, kind) for name, kind in _COLUMNS.items()
    }
    warnings = bytes(done.get("warnings", b"")).decode().splitlines()
    progress, suite = Progress("attacking"), ["strongest", *own_attacks(options).values()]
    for rows in shard_blocks(len(test), options, sizes_for(test.pixels).block, done["index"]):
        # The flags of single images are stored, and the tables count them.
        with catch_warnings(action="ignore", category=SuspectEvaluation):
            block, doubts = _attack_block(model, test, rows, options, suite)
        for doubt in doubts:
            if doubt not in warnings:
                warnings.append(doubt)
                logging.getLogger("advsimple").warning("%s", doubt)
        done = {name: np.concatenate([done[name], block[name]]) for name in _COLUMNS}
        progress.report(f"image {rows[-1] + 1} of {len(test)}")
        if checkpoint and checkpoint.due():
            checkpoint.save(
                done | {"warnings": np.frombuffer("\n".join(warnings).encode(), np.uint8)}
            )
    return pd.DataFrame({name: done[name] for name in _COLUMNS}), warnings


def _attack_block(
    model: nn.Module, test: Examples, rows: np.ndarray, options: Shard, suite: list[Any]
) -> tuple[dict[str, np.ndarray], list[str]]:
    chosen = test[torch.from_numpy(rows).to(test.classes.device)]
    x, y, eps = chosen.images(), chosen.labels(), options.eps
    strong, searched = (
        bool(rows[-1] < (size or len(test)))
        for size in (options.strongest_size, options.distance_size)
    )
    plain = evaluate(model, x, y, options.norm, eps=eps, attack="pgd")
    robust, distance = plain.robust.clone(), plain.found_distance.clone()
    stalled, unfinished, doubts = plain.stalled, torch.zeros_like(robust), plain.warnings
    # Unless distances are wanted, an image that PGD has broken needs no more work.
    left = plain.correct if searched else plain.robust
    if strong and left.any():
        result = evaluate(
            model,
            x[left],
            y[left],
            options.norm,
            attack=suite,
            eps=eps,
            distances=searched,
            seed=options.seed,
            steps=options.attack_steps,
            restarts=options.restarts,
        )
        robust[left] &= result.robust
        distance[left] = distance[left].minimum(result.found_distance)
        doubts = doubts + result.warnings
        stalled[left], unfinished[left] = result.stalled, result.unfinished
    columns = {
        "index": torch.from_numpy(rows),
        "label": y,
        "score": plain.margin.double() * (y if test.positive else 1),
        "correct": plain.correct,
        "pgd_robust": plain.robust,
        "attacked": torch.full((len(x),), strong),
        "robust": robust,
        "distance": distance,
        "searched": torch.full((len(x),), strong and searched),
        "stalled": stalled & robust,
        "unfinished": unfinished & robust,
    }
    return {name: values.cpu().numpy() for name, values in columns.items()}, doubts
