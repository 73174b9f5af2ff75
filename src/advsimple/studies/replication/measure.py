"""The kernels of Table 4.1, the thesis's own attack, and each of our attacks on its own."""

import math
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from advsimple.attacks.evaluate import SuspectEvaluation, evaluate
from advsimple.attacks.pgd import THESIS_STEPS, plain_pgd, thesis_examples
from advsimple.attacks.suite import NAMED
from advsimple.attacks.victim import Victim, margin_of
from advsimple.data.dataset import Examples, in_thesis_order
from advsimple.kernels.radial import Radial
from advsimple.kernels.registry import kernel_named
from advsimple.pipeline.config.config import strongest_gradients
from advsimple.pipeline.jobs.robustness import own_attacks
from advsimple.pipeline.jobs.torch_job import Pieces, TorchJob, piece_size
from advsimple.pipeline.plan.job import JobContext
from advsimple.runtime.devices import full_precision
from advsimple.storage.arrays import write_arrays
from advsimple.storage.frames import write_frame
from advsimple.studies.replication.study import (
    ComparisonRun,
    GalleryAttack,
    KernelTable,
    ReplicationRun,
)
from advsimple.threat import Threat

_BLACK_BOX = ("square", "finite_differences", "hop_skip_jump")


def kernel_definitions(names: Iterable[str]) -> pd.DataFrame:
    columns = ["kernel", "parameter", "parameter_latex", "expression", "expression_latex"]
    rows = [(kind.title, *kind.parameter, *kind.formula) for kind in map(kernel_named, names)]
    return pd.DataFrame(rows, columns=columns)


def margin_bounds(names: Iterable[str]) -> pd.DataFrame:
    """Return Theorem 4.4.4's bound at bandwidth 1, with points that crowd at its asymptote."""
    geometric = math.sqrt(2) * torch.linspace(0, 10, 1001, dtype=torch.float64).tanh()
    return pd.concat(
        pd.DataFrame({"geometric": geometric, "bound": kind(1.0).data_distance(geometric)}).assign(
            kernel=kind.title
        )
        for kind in map(kernel_named, names)
        if issubclass(kind, Radial)
    )


def measure_kernels(
    context: JobContext, options: KernelTable, definitions: Path, bounds: Path
) -> None:
    write_frame(definitions, kernel_definitions(options.kernels), context.provenance(options))
    write_frame(bounds, margin_bounds(options.kernels), context.provenance(options))


def replicate(
    context: JobContext, options: ReplicationRun, data: Path, model: Path, verdicts: Path
) -> None:
    job = TorchJob(context, options, data)
    source = job.dataset.test if options.split == "test" else job.dataset.train
    examples = in_thesis_order(source, options.natural_size, options.split).to(job.device)
    victim, threat = Victim(job.load(model), examples.pixels.shape[1:]), Threat(options.norm)

    def right(rows: np.ndarray, attacked: bool = False) -> dict[str, Tensor]:
        chosen = examples[rows[0] : rows[-1] + 1]
        x, y = chosen.images().flatten(1), chosen.labels()
        x = thesis_examples(victim, threat, x, y, options.eps) if attacked else x
        return {"right": margin_of(victim.scores(x), y) > 0}

    pieces, rows = Pieces(job.checkpoint), np.arange(len(examples))
    size = piece_size(victim.model, examples[:1].images(), THESIS_STEPS, blocks=1)
    attacked, robust = rows[: options.robust_size], np.zeros(len(rows), dtype=bool)
    with full_precision(job.device), torch.no_grad():
        correct = pieces.run("clean", rows, size, right)["right"]
        robust[attacked] = pieces.run("PGD", attacked, size, partial(right, attacked=True))["right"]
    columns = {
        "label": examples.labels().cpu(),
        "correct": correct,
        "attacked": rows < len(attacked),
        "robust": robust,
    }
    write_frame(verdicts, pd.DataFrame(columns), job.provenance)
    job.checkpoint.discard()


def attack_examples(
    context: JobContext, options: GalleryAttack, data: Path, models: dict[str, Path], examples: Path
) -> None:
    job = TorchJob(context, options, data)
    test = job.test(options.size)
    x, y = test.images().flatten(1), test.labels()
    threat, step_size = Threat(options.norm), 2 * options.eps / options.steps
    images, scores = [], []
    for path in models.values():
        victim = Victim(job.load(path), test.pixels.shape[1:])
        images.append(plain_pgd(victim, threat, x, y, options.eps, options.steps, step_size))
        scores.append(victim.scores(images[-1]).float())
    tensors = {
        "clean": test.images(),
        "labels": y,
        "adversarial": torch.stack(images).view(-1, *test.pixels.shape),
        "scores": torch.stack(scores),
        "withstood": torch.stack([margin_of(row, y) > 0 for row in scores]),
    }
    arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
    write_arrays(examples, arrays, job.provenance | {"models": list(models)})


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
            # One of our attacks that does not suit the model makes no passes, and gets no row.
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
