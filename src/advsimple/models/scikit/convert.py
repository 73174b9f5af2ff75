"""Any fitted scikit-learn classifier as a torch model of its input, with the same predictions."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.arguments import as_points
from advsimple.errors import InputError
from advsimple.models.base import ClosedForm
from advsimple.models.layout import Layout
from advsimple.models.scikit.black_box import BlackBox
from advsimple.models.scikit.calls import Predictor
from advsimple.models.scikit.closed_form import closed_form
from advsimple.models.scikit.formula import NoFormula, read_formula
from advsimple.runtime.block_sizes import CPU

_SAMPLE, _NEWTON_STEPS = 8, 8
# Probes lie this far before and behind the boundary, as shares of its distance.
_OFFSETS = (1e-1, 1e-3, 1e-6)


@dataclass(frozen=True)
class Converted:
    """Column k of the model's scores is `classes[k]`. A binary one is positive for `classes[1]`."""

    model: nn.Module
    classes: np.ndarray
    # The examples as the estimator reads them, never rescaled.
    points: Tensor
    # Why the model is no closed form, if it is none.
    reason: str | None = None


def is_estimator(model: Any) -> bool:
    """Say whether `model` has scikit-learn's interface."""
    return hasattr(model, "fit") and hasattr(model, "predict") and not callable(model)


def from_sklearn(estimator: Any, x: Any) -> Converted:
    """Return a model that predicts as `estimator` does on and around the examples `x`.

    It is a closed form if we find one that passes that check, and otherwise calls the estimator.
    """
    if (names := getattr(estimator, "feature_names_in_", None)) is not None:
        Layout(columns=list(names)).check(x)
    points = as_points(x, rescale=False)
    rows, predictor = points.flatten(1).cpu(), Predictor(estimator, tuple(points.shape[1:]))
    predictions = predictor(rows.numpy())
    sample = rows[torch.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE)).long()]
    try:
        # Probes lie far from the data, which an estimator may remark on.
        with warnings.catch_warnings(action="ignore"), torch.inference_mode(False):
            shaped = sample.numpy().reshape(-1, *predictor.shape)
            model = closed_form(read_formula(estimator, shaped, predictor.classes), predictor)
            probes = _around_the_boundary(model, sample)
            _require_agreement(model, rows, predictions)
            _require_agreement(model, probes, predictor(probes.numpy()))
    except (NoFormula, InputError) as reason:
        black_box = BlackBox(predictor, rows.numpy(), predictions)
        return Converted(black_box, predictor.classes, points, str(reason))
    return Converted(model.eval(), predictor.classes, points)


def _winners(scores: Tensor) -> Tensor:
    return scores.argmax(1) if scores.ndim == 2 else (scores > 0).long()


def _require_agreement(model: ClosedForm, rows: Tensor, predictions: np.ndarray) -> None:
    winners = torch.cat([_winners(model(block)) for block in rows.split(CPU.rows)])
    if not np.array_equal(winners.numpy(), predictions):
        raise NoFormula("its predictions are not those that its fitted attributes give")


@torch.enable_grad()
def _around_the_boundary(model: ClosedForm, sample: Tensor) -> Tensor:
    """Return points on both sides of the model's boundary, where a wrong formula shows first.

    Newton's method finds the part that is near `sample`, which a certificate is about.
    """
    start = sample.double().clone()
    winners, longest = _winners(model.fast_scores(start))[:, None], start.norm(dim=1).max() + 1
    points = start
    for _ in range(_NEWTON_STEPS):
        points = points.detach().requires_grad_()
        lead = scores = model.fast_scores(points)
        if scores.ndim == 2:
            lead = scores.gather(1, winners)[:, 0] - scores.scatter(1, winners, -torch.inf).amax(1)
        (gradient,) = torch.autograd.grad(lead.sum(), points)
        step = gradient * (lead.detach() / gradient.square().sum(1))[:, None]
        points = points.detach() - step.nan_to_num(0, 0, 0).renorm(2, 0, float(longest))
    shares = [1 + side * offset for offset in _OFFSETS for side in (-1, 1)]
    return torch.cat([start.lerp(points, share) for share in shares]).to(sample)
