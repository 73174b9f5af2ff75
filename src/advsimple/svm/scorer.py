"""Robust and certified accuracy as scores for scikit-learn's model selection."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from advsimple.arguments import require_positive
from advsimple.attacks.evaluate import evaluate
from advsimple.attacks.threat import Threat
from advsimple.errors import InputError
from advsimple.margins.certify import certify
from advsimple.models.scikit.convert import from_sklearn


def robust_scorer(
    eps: float, *, certified: bool = False, norm: str = "l2", box: bool = True, **options: Any
) -> Callable[[Any, Any, Any], float]:
    """Make a `scoring` function for scikit-learn's searches and cross-validation.

    Args:
        eps: The radius, in the units of the estimator's input.
        certified: Count what `certify` proves, rather than what withstands `evaluate`.
        norm: "l2" or "linf".
        box: The bounds on the inputs, as in `evaluate`.
        **options: Further keywords of `evaluate`.

    Returns:
        A function of an estimator, x and y: the share of examples that stay correct within `eps`.
    """
    # A search would turn a mistake here into a NaN for each of its fits.
    require_positive(eps=eps)
    Threat(norm, box)
    known = () if certified else signature(evaluate).parameters
    if unknown := [name for name in options if name not in known]:
        raise InputError(f"{'certify' if certified else 'evaluate'} has no option {unknown[0]!r}")
    accuracy = _certified_accuracy if certified else _robust_accuracy
    return partial(accuracy, eps=eps, norm=norm, box=box, **options)


def _robust_accuracy(estimator: Any, x: Any, y: Any, box: bool, **options: Any) -> float:
    converted, options = from_sklearn(estimator), {"distances": False} | options
    points, labels = converted.features(x, box), converted.labels(y)
    return evaluate(converted.model, points, labels, box=box, **options).robust_accuracy


def _certified_accuracy(estimator: Any, x: Any, y: Any, eps: float, norm: str, box: bool) -> float:
    proven = (certify(estimator, x, norm, box) > eps).cpu().numpy()
    return float(np.mean(proven & (estimator.predict(x) == np.asarray(y))))
