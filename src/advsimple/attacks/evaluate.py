"""Robust accuracy as each image's worst case over several attacks."""

import math
import sys
import warnings
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from advsimple.arguments import (
    as_classes,
    as_images,
    as_points,
    as_signs,
    class_indices,
    require_positive,
)
from advsimple.attacks.checks import Adapted, adapt
from advsimple.attacks.evaluation import Evaluation, SuspectEvaluation
from advsimple.attacks.ledger import Budget, Ledger
from advsimple.attacks.minimal_norm import polish
from advsimple.attacks.pgd import pgd
from advsimple.attacks.suite import Member, suite
from advsimple.attacks.threat import Threat
from advsimple.attacks.victim import Victim, device_of, evaluation_mode, is_analytic
from advsimple.errors import InputError
from advsimple.kernels.base import tiles
from advsimple.models.scikit.convert import from_sklearn, is_estimator
from advsimple.runtime.block_sizes import shrinking, sizes_on
from advsimple.runtime.devices import full_precision
from advsimple.runtime.speed import keep_freed_memory

STEPS, PLAIN_STEPS = 100, 20
_SMALLEST_BATCH = 16
_QUIET_SECONDS = 2


def evaluate(
    model: Any,
    x: Any,
    y: Any,
    norm: str = "l2",
    *,
    eps: float,
    attack: Any = "strongest",
    steps: int | None = None,
    step_size: float | None = None,
    restarts: int = 3,
    distances: bool = True,
    box: bool = True,
    seed: int = 0,
    batch_size: int | None = None,
) -> Evaluation:
    """Measure robust accuracy: attack each example within `eps`, and keep its worst case.

    The default suite follows AutoAttack (Croce and Hein, 2020), and docs/attacks.md describes it.

    Args:
        model: A torch module or a function from a batch to scores, (N,) or (N, K), or a fitted
            scikit-learn classifier. It runs in eval mode on its own device.
        x: The examples, shaped (N, ...).
        y: Their true labels.
        norm: "l2" or "linf".
        eps: The radius of the ball, in the units of `x`.
        attack: "strongest", one attack's name, a function (model, x, y, eps) -> examples, or a
            list of those.
        steps: The length of each search: 100 by default, and 20 for "pgd".
        step_size: The length of a step of "pgd": by default 2.5 eps / steps.
        restarts: How many times "apgd" runs.
        distances: Whether to go on to each example's nearest error, which takes longer.
        box: Whether values must stay in [0, 1].
        seed: With an example's values, this determines its random starts.
        batch_size: The most examples that the model gets at once.

    Returns:
        Each example's verdict, adversarial example and distance, and any doubts about them.
    """
    threat, members = Threat(norm, box), suite(attack, distances)
    if not (eps >= 0 and math.isfinite(eps)):
        raise InputError(f"eps must be a non-negative number, not {eps}")
    _require_counts(steps=steps, restarts=restarts, batch_size=batch_size)
    if step_size is not None:
        require_positive(step_size=step_size)
        if all(member.attack is not pgd for member in members):
            raise InputError("step_size is for attack='pgd'; the other attacks choose their own")
    if is_estimator(model):
        converted = from_sklearn(model, x)
        model, x = converted.model, converted.points
        y = class_indices(y, len(x), converted.classes)
    elif hasattr(model, "check_layout"):
        model.check_layout(x)
    model = _as_model(model)
    keep_freed_memory()
    stages = []
    for member in members:
        count = steps or (PLAIN_STEPS if member.attack is pgd else STEPS)
        stages.append((member, Budget(count, restarts, distances, step_size, member.by_name)))
    with torch.inference_mode(False), torch.no_grad(), evaluation_mode(model):
        images = as_images(x) if box else as_points(x)
        device = device_of(model, images.device)
        with full_precision(device):
            result = shrinking(
                device, lambda: _attack(model, images, y, threat, eps, stages, seed, batch_size)
            )
    result.adversarial = result.adversarial.view(images.shape).to(images.dtype)
    result.searched = members[-1].attack is polish
    if result.robust.any() and not any(result.passes[member.name] for member in members[1:]):
        result.warnings.append("None of the chosen attacks applies to this model.")
    for flag in result.flags:
        warnings.warn(f"Suspect evaluation: {flag}", SuspectEvaluation, stacklevel=2)
    return result


def _attack(
    model: Any,
    images: Tensor,
    y: Any,
    threat: Threat,
    eps: float,
    stages: list[tuple[Member, Budget]],
    seed: int,
    batch_size: int | None,
) -> Evaluation:
    device, shape, blocks = device_of(model, images.device), images.shape[1:], []
    sizes = sizes_on(device, shape.numel())
    with _progress_bar(len(images)) as bar:
        if is_analytic(model):
            adapted = Adapted(model, _dtype_of(model, images), [])
        else:
            batch_size = batch_size or min(sizes.batch, max(len(images), _SMALLEST_BATCH))
            adapted = adapt(model, images[:batch_size].to(device), batch_size)
        victim = Victim(
            adapted.model, shape, batch_size, lambda: bar.update(0), sizes.check_interval
        )
        probe = victim.scores(images[:2].flatten(1).to(device, adapted.dtype))
        labels = _labels(y, len(images), probe)
        for rows in tiles(0, len(images), sizes.block):
            points = images[rows].flatten(1).to(device, adapted.dtype, copy=True)
            ledger = Ledger(
                victim, threat, points, labels[rows].to(device, copy=True), eps, int(seed)
            )
            for member, budget in stages:
                bar.set_postfix_str(member.name, refresh=False)
                ledger.run(member.name, member.attack, budget)
            blocks.append(ledger.result())
            bar.update(len(points))
    result = Evaluation.join(blocks, images.device)
    result.warnings = list(dict.fromkeys(adapted.warnings + result.warnings))
    return result


def _require_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and count > 0):
            raise InputError(f"{name} must be a positive whole number, not {count!r}")


def _as_model(model: Any) -> Any:
    if isinstance(model, torch.export.ExportedProgram):
        return model.module()
    if not callable(model) or isinstance(model, type):
        raise InputError(
            f"model must be a torch module or a function from images to scores, not a "
            f"{type(model).__name__}. advsimple.load_model opens a saved one."
        )
    return model


def _dtype_of(model: torch.nn.Module, images: Tensor) -> torch.dtype:
    return next((p.dtype for p in model.parameters() if p.is_floating_point()), images.dtype)


def _progress_bar(count: int) -> tqdm:
    """Show long work on a terminal or in a notebook, and nothing in a log."""
    disable = False if "ipykernel" in sys.modules else None
    look = {"desc": "Attacking", "unit": "image", "leave": False, "miniters": 0, "smoothing": 0}
    return tqdm(total=count, disable=disable, delay=_QUIET_SECONDS, **look)


def _labels(y: Any, count: int, scores: Tensor) -> Tensor:
    if scores.ndim == 1:
        return as_signs(y, count)
    labels, classes = as_classes(y, count), scores.shape[1]
    if labels.min() < 0 or labels.max() >= classes:
        raise InputError(
            f"the model scores {classes} classes, so labels must be 0 to {classes - 1}"
        )
    return labels
