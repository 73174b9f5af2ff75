"""Each attack on its own, to show what it adds."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from torch import nn

from advsimple.attacks.evaluate import SuspectEvaluation, evaluate
from advsimple.attacks.suite import NAMED
from advsimple.data.dataset import Examples
from advsimple.pipeline.config.attack import strongest_gradients
from advsimple.pipeline.config.sweeps import ComparisonRun
from advsimple.pipeline.jobs.pieces import Pieces, piece_size
from advsimple.pipeline.jobs.robustness import own_attacks
from advsimple.pipeline.jobs.torch_job import TorchJob
from advsimple.pipeline.plan.context import JobContext
from advsimple.storage.frames import write_frame

_BLACK_BOX = ("square", "finite_differences", "hop_skip_jump")


def compare(
    context: JobContext,
    options: ComparisonRun,
    data: Path,
    models: dict[str, Path],
    comparison: Path,
) -> None:
    job, frames = TorchJob(context, options, data), []
    test, pieces = job.test(options.test_size), Pieces(job.checkpoint)
    ours = {name: name for name in NAMED if options.black_box or name not in _BLACK_BOX}
    gradients = strongest_gradients(options.attack_steps, options.restarts)
    for model, path in models.items():
        victim = job.load(path)
        size = piece_size(victim, test[:1].images(), gradients)
        for name, attack in (ours | own_attacks(options)).items():
            work = partial(_alone, victim, test, options, attack)
            found = pieces.run(f"{name} on {model}", np.arange(len(test)), size, work)
            # An attack that does not suit the model leaves it alone.
            if (passes := found.pop("passes").sum()) or name not in ours:
                verdicts = pd.DataFrame(found).reset_index()
                frames.append(verdicts.assign(model=model, attack=name, passes=passes / len(test)))
    write_frame(comparison, pd.concat(frames or [pd.DataFrame(columns=["model"])]), job.provenance)
    job.checkpoint.discard()


def _alone(
    model: nn.Module, test: Examples, options: ComparisonRun, attack: Any, rows: np.ndarray
) -> dict[str, Any]:
    chosen = test[rows[0] : rows[-1] + 1]
    # One attack alone is expected to be weak.
    with warnings.catch_warnings(action="ignore", category=SuspectEvaluation):
        result = evaluate(
            model,
            chosen.images(),
            chosen.labels(),
            options.norm,
            eps=options.eps,
            attack=attack,
            steps=None if attack == "pgd" else options.attack_steps,
            restarts=options.restarts,
            distances=False,
            seed=options.seed,
        )
    *_, passes = result.passes.values()
    return {"correct": result.correct, "robust": result.robust, "passes": np.array([passes])}
