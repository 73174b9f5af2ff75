"""Any fitted scikit-learn classifier as a torch model of its input, with the same predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.arguments import as_points
from advsimple.errors import InputError
from advsimple.models.base import ClosedForm
from advsimple.models.layout import Layout
from advsimple.runtime.block_sizes import CPU
from advsimple.scikit.calls import BlackBox, NoFormula, Predictor
from advsimple.scikit.closed_form import closed_form
from advsimple.scikit.formula import read_formula
from advsimple.scikit.traced import EXAMPLES


@dataclass(frozen=True)
class Converted:
    """An estimator as a torch model. Score k is for `classes[k]`; a lone score for `classes[1]`."""

    model: nn.Module
    classes: np.ndarray
    # The examples as the estimator reads them, never rescaled.
    points: Tensor
    # Why the estimator has no formula, or None if it has one.
    reason: str | None = None


def is_estimator(model: Any) -> bool:
    """Say whether `model` has scikit-learn's interface."""
    return hasattr(model, "fit") and hasattr(model, "predict") and not callable(model)


def from_sklearn(estimator: Any, x: Any) -> Converted:
    """Return a model that predicts as `estimator` does on and around the examples `x`.

    The model is a formula if one can be read from the estimator. Otherwise it calls the estimator.
    """
    if (names := getattr(estimator, "feature_names_in_", None)) is not None:
        Layout(columns=list(names)).check(x)
    points = as_points(x, rescale=False)
    rows, predictor = points.flatten(1).cpu(), Predictor(estimator, x)
    predictions = predictor(rows.numpy())
    try:
        with torch.inference_mode(False):
            model = _checked_model(predictor, rows, predictions)
    except (NoFormula, InputError) as reason:
        black_box = BlackBox(predictor, rows.numpy(), predictions)
        return Converted(black_box, predictor.classes, points, str(reason))
    return Converted(model.eval(), predictor.classes, points)


def _checked_model(predictor: Predictor, rows: Tensor, predictions: np.ndarray) -> ClosedForm:
    """Return the estimator's formula as a model.

    The comparison on `rows` is no proof. It only guards against a later scikit-learn that computes
    something other than the releases that we have read.
    """
    sample = predictor.as_given(rows[torch.arange(EXAMPLES) % len(rows)].numpy())
    model = closed_form(read_formula(predictor.estimator, sample, predictor.classes), predictor)
    winners = torch.cat([_winners(model(x)) for x in rows.split(CPU.rows)])
    # On a close call, `predict` itself may depend on the batch, so each is tried alone.
    for x in rows[winners.numpy() != predictions][:, None]:
        if int(_winners(model(x))) != predictor(x.numpy())[0]:
            raise NoFormula("its predictions are not those that its fitted attributes give")
    return model


def _winners(scores: Tensor) -> Tensor:
    return scores.argmax(1) if scores.ndim == 2 else (scores > 0).long()
