"""Any fitted scikit-learn classifier as a torch model of its input, with the same predictions."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.arguments import as_points
from advsimple.errors import InputError
from advsimple.models.layout import Layout
from advsimple.models.scikit.black_box import BlackBox
from advsimple.models.scikit.calls import Predictor
from advsimple.models.scikit.check import checked_model
from advsimple.models.scikit.formula import NoFormula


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
    rows, predictor = points.flatten(1).cpu(), Predictor(estimator, x)
    predictions = predictor(rows.numpy())
    try:
        # Probes lie far from the data, which an estimator may remark on.
        with warnings.catch_warnings(action="ignore"), torch.inference_mode(False):
            model = checked_model(predictor, rows, predictions)
    except (NoFormula, InputError) as reason:
        black_box = BlackBox(predictor, rows.numpy(), predictions)
        return Converted(black_box, predictor.classes, points, str(reason))
    return Converted(model.eval(), predictor.classes, points)
