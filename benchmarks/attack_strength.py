"""Strength and cost of `evaluate`, beside AutoAttack and adv-lib's DDN and FMN."""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from advsimple.attacks.evaluate import evaluate
from advsimple.data.dataset import load_dataset
from advsimple.models.files import load_model

IMAGES, STEPS = 100, 100
_MOST_REPEATS, _ENOUGH_SECONDS = 3, 15
Result = TypeVar("Result")


class TwoLogits(nn.Module):
    """The peers want a logit for each class. They get our fast gradients too."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        score = self.model(x)
        return torch.stack([-score, score], 1) / 2


def compare_attacks(model_path: Path, data_path: Path, eps: float) -> dict[str, str]:
    from adv_lib.attacks import ddn, fmn

    warnings.simplefilter("ignore")
    model, test = (
        load_model(model_path).requires_grad_(False),
        load_dataset(data_path).test[:IMAGES],
    )
    x, y, peer = test.images(), test.signs(), TwoLogits(model).eval()
    classes = (y > 0).long()
    # The first call fills the model's caches, for all attacks alike.
    evaluate(model, x[:2], y[:2], eps=eps)
    verdicts, verdict_time = _timed(lambda: evaluate(model, x, y, eps=eps, distances=False))
    ours, our_time = _timed(lambda: evaluate(model, x, y, eps=eps))
    attacked, peer_time = _timed(lambda: autoattack(peer, x, classes, eps))

    x, y, classes = x[ours.correct], y[ours.correct], classes[ours.correct]
    found = ddn(peer, x, classes, steps=STEPS, levels=None), fmn(peer, x, classes, 2, steps=STEPS)
    best_median = min(float(_distances(model, x, y, points).median()) for points in found)
    return {
        "Robust": f"{100 * ours.robust_accuracy:.1f}",
        "Without distances": f"{100 * verdicts.robust_accuracy:.1f}",
        "AutoAttack": f"{100 * (model(attacked) * test.signs() > 0).double().mean():.1f}",
        "Speed-up": f"{peer_time / our_time:.1f}",
        "Speed-up without distances": f"{peer_time / verdict_time:.1f}",
        "Median distance / peers'": f"{ours.distance[ours.correct].median() / best_median:.3f}",
    }


def autoattack(peer: nn.Module, x: Tensor, classes: Tensor, eps: float) -> Tensor:
    """Run the attacks that work on two classes, with the budgets of the standard suite."""
    from pyautoattack import AutoAttack

    attacks = ["apgd-ce", "fab", "square"]
    suite = AutoAttack(
        peer, norm="L2", eps=eps, version="custom", attacks=attacks, device=x.device, seed=0
    )
    suite.apgd.n_restarts = suite.fab.n_restarts = 1
    return suite.run_standard_evaluation(x, classes)[0]


def _distances(model: nn.Module, x: Tensor, y: Tensor, points: Tensor) -> Tensor:
    # FMN ends on the boundary, where rounding may give either label. That counts in its favour.
    fooled = (model(points) * y <= 0) | (model(x.lerp(points, 1.001)) * y <= 0)
    return (points - x).flatten(1).norm(dim=1).where(fooled, torch.inf)


def _timed(run: Callable[[], Result]) -> tuple[Result, float]:
    """Return the result and its CPU time. A short run is repeated, and its best time counts."""
    times: list[float] = []
    while len(times) < _MOST_REPEATS and sum(times) < _ENOUGH_SECONDS:
        started = time.process_time()
        result = run()
        times.append(time.process_time() - started)
    return result, min(times)
