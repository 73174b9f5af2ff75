"""Attack results for a shard of the test set."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from advsimple.attacks.evaluate import BLOCK, evaluate
from advsimple.data.dataset import Examples
from advsimple.progress import Progress
from advsimple.storage.checkpoint import Checkpoint

_COLUMNS = {
    "index": int,
    "label": int,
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


def shard_blocks(count: int, settings: dict[str, Any]) -> list[slice]:
    """Deal the blocks to the shards in turn. A block is the same whatever their number."""
    cuts = {min(settings[size] or count, count) for size in ("strongest_size", "distance_size")}
    edges = sorted({*range(0, count, BLOCK), *cuts, count})
    blocks = [slice(start, stop) for start, stop in itertools.pairwise(edges)]
    return blocks[settings["shard"] :: settings["shards"]]


def attack_shard(
    model: nn.Module, test: Examples, settings: dict[str, Any], checkpoint: Checkpoint
) -> pd.DataFrame:
    done = checkpoint.load() or {name: np.empty(0, kind) for name, kind in _COLUMNS.items()}
    progress = Progress("attacking")
    for rows in shard_blocks(len(test), settings):
        if rows.start in done["index"]:
            continue
        block = _attack_block(model, test, rows, settings)
        done = {name: np.concatenate([done[name], block[name]]) for name in _COLUMNS}
        progress.report(f"image {rows.stop} of {len(test)}")
        if checkpoint.due():
            checkpoint.save(done)
    return pd.DataFrame({name: done[name] for name in _COLUMNS})


def _attack_block(
    model: nn.Module, test: Examples, rows: slice, settings: dict[str, Any]
) -> dict[str, np.ndarray]:
    x, y, eps = test[rows].images(), test[rows].signs(), settings["eps"]
    strong, searched = (
        rows.stop <= (settings[size] or len(test)) for size in ("strongest_size", "distance_size")
    )
    plain = evaluate(model, x, y, eps=eps, attack="pgd")
    robust, distance = plain.robust.clone(), plain.distance.clone()
    stalled, unfinished = torch.zeros_like(robust), torch.zeros_like(robust)
    # Unless distances are wanted, an image that PGD has broken needs no more work.
    left = plain.correct if searched else plain.robust
    if strong and left.any():
        effort = {"steps": settings["attack_steps"], "restarts": settings["restarts"]}
        seed = settings["seed"] * len(test) + rows.start
        result = evaluate(model, x[left], y[left], eps=eps, distances=searched, seed=seed, **effort)
        robust[left] &= result.robust
        distance[left] = distance[left].minimum(result.distance)
        stalled[left], unfinished[left] = result.stalled, result.unfinished
    columns = {
        "index": torch.arange(rows.start, rows.stop),
        "label": y,
        "score": plain.margin.double() * y,
        "correct": plain.correct,
        "pgd_robust": plain.robust,
        "attacked": torch.full((len(x),), strong),
        "robust": robust,
        "distance": distance,
        "searched": torch.full((len(x),), strong and searched),
        "stalled": stalled & robust,
        "unfinished": unfinished & robust,
    }
    return {name: values.cpu().numpy() for name, values in columns.items()}
