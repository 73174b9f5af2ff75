"""Fitted scikit-learn classifiers as our own models, with the same predictions."""

import copy
import itertools
import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.arguments import as_array, as_points
from advsimple.errors import InputError
from advsimple.kernels.base import Kernel
from advsimple.kernels.polynomial import Linear, Polynomial
from advsimple.kernels.radial import RBF
from advsimple.models.base import ClosedForm, Reference
from advsimple.models.expansions import Expansion, KernelExpansion, LinearExpansion
from advsimple.models.multiclass import OneVsOne, OneVsRest
from advsimple.models.rounding import LinearRounding, Rounding, rounding_of

_SUPPORTED = "SVC, NuSVC, LinearSVC, LogisticRegression or advsimple.KernelSVC"
_KERNEL_SVC_HOME = "advsimple.svm.estimator"


@dataclass(frozen=True)
class Converted:
    """Column k of the model's scores is `classes[k]`. A binary one is positive for `classes[1]`."""

    model: ClosedForm
    classes: np.ndarray
    feature_names: list[str] | None = None

    def labels(self, y: Any) -> Tensor:
        """Return the estimator's labels `y` as the model's: -1 and +1, or 0 to K - 1."""
        given = np.asarray(y.cpu() if isinstance(y, Tensor) else y)
        places = {label: place for place, label in enumerate(self.classes.tolist())}
        if given.ndim != 1:
            raise InputError(f"y must hold one label for each example, not the shape {given.shape}")
        if unknown := [label for label in given.tolist() if label not in places]:
            raise InputError(f"y holds {unknown[0]!r}, but the estimator's classes are {[*places]}")
        labels = torch.tensor([places[label] for label in given.tolist()], dtype=torch.long)
        return labels if len(places) > 2 else 2 * labels - 1

    def features(self, x: Any, box: bool = False) -> Tensor:
        """Return `x` as the estimator reads it, never rescaled. `box` demands [0, 1]."""
        names = self.feature_names
        if names is not None and list(getattr(x, "columns", names)) != names:
            raise InputError(f"x must have the estimator's columns, in its order: {names}")
        # `as_points` would read some integers as pixels.
        if isinstance(x, Tensor):
            x = x if x.is_floating_point() else x.double()
        else:
            x = x if hasattr(x, "toarray") else as_array(x, "x")
            x = x.astype(np.float64) if x.dtype.kind in "biu" else x
        points = as_points(x)
        low, high = points.aminmax()
        if box and (low < 0 or high > 1):
            raise InputError(
                f"x spans [{low:g}, {high:g}], outside the pixel box [0, 1]. Pass box=False for "
                "features that have no such bounds."
            )
        return points


def is_estimator(model: Any) -> bool:
    """Say whether `model` is a scikit-learn estimator. None can exist before that is imported."""
    base = sys.modules.get("sklearn.base")
    return base is not None and isinstance(model, base.BaseEstimator)


def from_sklearn(estimator: Any) -> Converted:
    """Return a fitted classifier as a model that predicts as its `predict` does, ties included."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import SVC, LinearSVC, NuSVC

    name = type(estimator).__name__
    # KernelSVC lies in a higher layer, which this one cannot import.
    ours = [kind for kind in type(estimator).__mro__ if kind.__module__ == _KERNEL_SVC_HOME]
    readers = {
        SVC: _libsvm_model,
        NuSVC: _libsvm_model,
        LinearSVC: _linear_model,
        LogisticRegression: _linear_model,
    } | dict.fromkeys(ours, _own_model)
    kind = next((kind for kind in readers if _predicts_as(estimator, kind)), None)
    if kind is None:
        raise InputError(f"the estimator must be a {_SUPPORTED}, not {name}.{_advice(estimator)}")
    if not hasattr(estimator, "classes_"):
        raise InputError(f"this {name} is not fitted. Call its fit(x, y) first.")
    model = readers[kind](estimator)
    names = getattr(estimator, "feature_names_in_", None)
    return Converted(model, np.asarray(estimator.classes_), None if names is None else list(names))


def _predicts_as(estimator: Any, kind: type) -> bool:
    """A subclass counts only if it keeps its parent's rule."""
    return isinstance(estimator, kind) and all(
        getattr(type(estimator), method) is getattr(kind, method)
        for method in ("predict", "decision_function")
    )


def _advice(estimator: Any) -> str:
    if hasattr(estimator, "steps"):
        return (
            " Pass pipeline[-1] and pipeline[:-1].transform(x), with box=False. Distances are then "
            "in the transformed features."
        )
    return " Pass its best_estimator_." if hasattr(estimator, "best_estimator_") else ""


def _own_model(estimator: Any) -> ClosedForm:
    model = copy.copy(estimator.model_)
    model.reference = _Predict(estimator, rounding_of(getattr(model, "expansion", model)))
    return model


def _linear_model(estimator: Any) -> ClosedForm:
    weight = torch.tensor(_dense(estimator.coef_)).T
    # Without an intercept, LinearSVC holds a single 0.
    bias = torch.tensor(np.broadcast_to(estimator.intercept_, weight.shape[1:]))
    expansion = LinearExpansion(weight, bias)
    model = expansion.combination(torch.ones(1)) if len(bias) == 1 else OneVsRest(expansion)
    # A fit to float32 data may predict in float32.
    model.reference = _Predict(estimator, LinearRounding(weight, bias, weight.dtype))
    return model


def _libsvm_model(estimator: Any) -> ClosedForm:
    classes = len(estimator.classes_)
    if estimator.break_ties and estimator.decision_function_shape == "ovo":
        raise InputError("this estimator cannot predict: break_ties needs the 'ovr' decision shape")
    kernel, dual = _kernel(estimator), torch.tensor(_dense(estimator.dual_coef_))
    # Support vectors are sorted by class, and each has a coefficient against every other class.
    ends = np.cumsum([0, *estimator.n_support_])
    coefficients = dual.new_zeros(dual.shape[1], math.comb(classes, 2))
    for pair, (first, second) in enumerate(itertools.combinations(range(classes), 2)):
        for own, row in ((first, second - 1), (second, first)):
            vectors = slice(ends[own], ends[own + 1])
            coefficients[vectors, pair] = dual[row, vectors]
    centres, bias = (_dense(part) for part in (estimator.support_vectors_, estimator.intercept_))
    sums = KernelExpansion(kernel, torch.tensor(centres), coefficients, torch.tensor(bias))
    expansion: Expansion = sums
    if kernel == Linear():
        expansion = LinearExpansion(sums.centres.T @ sums.coefficients, sums.bias)
    model: ClosedForm = (
        OneVsOne(expansion, bool(estimator.break_ties))
        if classes > 2
        else expansion.combination(torch.ones(1))
    )
    model.reference = _Predict(estimator, rounding_of(sums))
    return model


def _kernel(estimator: Any) -> Kernel:
    if estimator.kernel == "linear":
        return Linear()
    if estimator.kernel not in ("rbf", "poly"):
        raise InputError(
            f"the kernel must be 'linear', 'poly' or 'rbf', not {estimator.kernel!r}. For another, "
            "subclass advsimple.kernels.Kernel and fit it with advsimple.fit_svm."
        )
    # What gamma="scale" came to is kept nowhere else.
    gamma = float(estimator._gamma)
    if not gamma > 0:
        raise InputError(f"the estimator's gamma must be positive, not {gamma}")
    if estimator.kernel == "rbf":
        return RBF(gamma**-0.5)
    return Polynomial(estimator.degree, gamma, estimator.coef0)


def _dense(values: Any) -> np.ndarray:
    return values.toarray() if hasattr(values, "toarray") else np.asarray(values)


class _Predict(Reference):
    def __init__(self, estimator: Any, rounding: Rounding | None) -> None:
        # A copy that answers with class numbers, and that a later fit leaves alone.
        self._estimator, self._rounding = copy.copy(estimator), rounding
        self._estimator.classes_ = np.arange(len(estimator.classes_))
        vars(self._estimator).pop("feature_names_in_", None)

    def predict(self, points: Tensor) -> Tensor:
        points = points if points.dtype == torch.float64 else points.float()
        return torch.as_tensor(self._estimator.predict(points.cpu().numpy()), device=points.device)

    def error(self, x: Tensor, distance: Tensor) -> Tensor:
        if self._rounding is None:
            # A user's kernel has no bound, and no certificate: only exact ties are close calls.
            return x.new_zeros(len(x), 1)
        device = self._rounding.sizes.device
        return self._rounding.score(x.to(device), distance.to(device)).to(x.device)
