"""Calling a fitted estimator as its user does, for its classes or, as a black box, its scores."""

import copy
from contextlib import suppress
from inspect import getattr_static
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.errors import InputError

# The methods that give scores. Probabilities come last, since they are flat near 0 and 1.
_SCORES = ("decision_function", "predict_joint_log_proba", "predict_proba")
_TINY = np.finfo(np.float64).tiny
# The packages whose code we have read.
_LIBRARIES = ("sklearn", "sklearnex", "imblearn", "advsimple")
# Wrappers that hand every call on to the estimator in this attribute.
_DELEGATES = {
    "FrozenEstimator": "estimator",
    "SelfTrainingClassifier": "estimator_",
    **dict.fromkeys(("GridSearchCV", "HalvingGridSearchCV"), "best_estimator_"),
    **dict.fromkeys(("RandomizedSearchCV", "HalvingRandomSearchCV"), "best_estimator_"),
}


class NoFormula(Exception):
    """An estimator has no formula that we can read. The message names the step in the way."""


def dense(values: Any) -> np.ndarray:
    return values.toarray() if hasattr(values, "toarray") else np.asarray(values)


def precision_of(x: Any) -> Any:
    """Return the least precise dtype in which a step may compute on an array or data frame."""
    dtypes = x.dtypes if hasattr(x, "dtypes") else x.dtype
    return np.float32 if np.any(dtypes == np.float32) else np.float64


def call(step: Any, method: str, x: Any) -> Any:
    found = getattr(step, method)(as_given(step, x))
    return found if hasattr(found, "iloc") else dense(found)


def as_given(step: Any, x: Any, columns: Any = None) -> Any:
    """Return a copy of `x`, which is a data frame if the columns have names."""
    if hasattr(x, "iloc") or (columns := getattr(step, "feature_names_in_", columns)) is None:
        return x.copy()
    import pandas as pd

    return pd.DataFrame(x.copy(), columns=columns)


def kind_of(step: Any) -> str:
    """Name the library class whose code `step` runs, such as "SVC" or "sklearnex.SVC".

    A subclass counts as its parent if it only fits differently. If any other method was overridden
    or patched, the returned name says so, and therefore matches no known class.
    """
    own = type(step)
    stock = next((parent for parent in own.__mro__ if _package(parent) in _LIBRARIES), None)
    if stock is None or stock.__module__ == "sklearn.base":
        return f"{own.__name__} of {own.__module__}"
    # Intel's classes also hold code from its two lower layers.
    homes = {*map(_package, stock.__mro__), "onedal", "daal4py"}
    for name in sorted({*dir(own), *_SCORES} - {"__init__", "fit", "__dict__", "__weakref__"}):
        found, original = getattr_static(step, name, None), getattr_static(stock, name, None)
        is_code = name in _SCORES or hasattr(original, "__get__") or isinstance(found, property)
        method = None if name.startswith("__") else getattr(stock, name, None)
        is_patched = callable(method) and _package(method) not in homes
        # scikit-learn writes new methods like `set_fit_request` for every subclass.
        if (is_patched or (is_code and found is not original)) and not name.endswith("_request"):
            return f"{own.__name__} with its own {name}"
    return f"{_package(stock)}.{stock.__name__}".removeprefix("sklearn.")


def _package(code: Any) -> str:
    # A function's globals tell where it was written, even if it was made to look like another.
    module = getattr(code, "__globals__", {}).get("__name__") or getattr(code, "__module__", "")
    return str(module).partition(".")[0]


def steps_of(estimator: Any) -> list[Any]:
    """Return what an input passes through, with searches and pipelines opened."""
    if estimator is None or estimator == "passthrough":
        return []
    if hasattr(estimator, inner := _DELEGATES.get(kind := kind_of(estimator), "")):
        return steps_of(getattr(estimator, inner))
    if kind not in ("Pipeline", "imblearn.Pipeline"):
        return [estimator]
    # imbalanced-learn's samplers act only while fitting.
    parts = (p for _, p in estimator.steps if kind == "Pipeline" or not hasattr(p, "fit_resample"))
    return [step for part in parts for step in steps_of(part)]


def steps_beside_others(estimator: Any) -> list[Any]:
    """Return `steps_of` an estimator whose input is read by other estimators too."""
    for step in (steps := steps_of(estimator)):
        if not getattr(step, "copy", True):
            raise NoFormula(f"its step {kind_of(step)} has copy=False, and shares its input")
    return steps


class Predictor:
    """Calls an estimator's `predict` on flattened examples, and returns indices into `classes`.

    Kernel ridge regression has no classes. Fitted to two values, it predicts the nearer value.
    Fitted to one-hot rows, it predicts the column with the largest output.
    """

    def __init__(self, estimator: Any, x: Any) -> None:
        # Predicting may change an estimator, so we work on a copy, if one can be made.
        with suppress(TypeError, RuntimeError):
            estimator = copy.deepcopy(estimator)
        self.estimator, self.name = estimator, type(estimator).__name__
        shape, self._columns = tuple(np.shape(x)[1:]), getattr(x, "columns", None)
        steps = steps_of(estimator)
        if "precomputed" in (getattr(steps[0], key, None) for key in ("kernel", "metric")):
            raise InputError(
                f"this {self.name} takes 'precomputed' values, so it has no examples to perturb. "
                "Fit it to the examples themselves."
            )
        is_flat = getattr(estimator, "n_features_in_", None) == np.prod(shape)
        self.shape = (int(np.prod(shape)),) if is_flat else shape
        self.is_regressor = not hasattr(estimator, "classes_")
        classes = _ridge_classes(steps[-1]) if self.is_regressor else estimator.classes_
        if len(classes) < 2 or np.ndim(classes[0]):
            raise InputError(f"this {self.name} must predict one of two or more classes")
        self.classes = np.asarray(classes)

    def as_given(self, rows: np.ndarray) -> Any:
        return as_given(self.estimator, rows.reshape(-1, *self.shape), self._columns)

    def call(self, method: str, rows: np.ndarray) -> np.ndarray:
        return dense(getattr(self.estimator, method)(self.as_given(rows)))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        try:
            found = self.call("predict", rows).reshape(len(rows), -1)
        except ValueError as error:
            raise InputError(f"this {self.name} cannot predict on x or near it: {error}") from error
        if self.is_regressor:
            return (
                found.argmax(1) if found.shape[1] > 1 else (found[:, 0] > self.classes.mean()) * 1
            )
        if found.shape[1] > 1:
            raise InputError(f"this {self.name} must predict one label for each example")
        matches = found == self.classes
        if not matches.any(1).all():
            stray = found[~matches.any(1)][0, 0]
            raise InputError(f"this {self.name} predicts {stray}, which is not among its classes_")
        return matches.argmax(1)


def _ridge_classes(step: Any) -> np.ndarray:
    name = type(step).__name__
    if not any(key.endswith("_") for key in vars(step)):
        raise InputError(f"this {name} is not fitted. Call its fit(x, y) first.")
    if not all(hasattr(step, key) for key in ("X_fit_", "dual_coef_", "alpha")):
        raise InputError(f"this {name} is no classifier, since it lacks `classes_`")
    # The fit solved (K + alpha I) dual_coef = y, which gives us the targets y back.
    targets = call(step, "predict", dense(step.X_fit_)) + step.alpha * step.dual_coef_
    whole = np.rint(targets).reshape(len(targets), -1)
    values = np.unique(whole)
    if len(values) == 2 and np.allclose(targets, np.rint(targets), rtol=0, atol=0.05):
        if whole.shape[1] == 1:
            return values.astype(int)
        if ((whole == values[1]).sum(1) == 1).all():
            return np.arange(whole.shape[1])
    raise InputError(
        f"this {name} is no classifier. Fit it to two whole numbers or to one-hot rows, without "
        "sample weights."
    )


class BlackBox(nn.Module):
    """Scores whose winner is always `predict`'s: (N,) for two classes, and otherwise (N, K).

    The estimator's own scores are used if they agree with its `predictions` on `rows`. Otherwise
    the predicted class scores 1, and the others 0.
    """

    def __init__(self, predictor: Predictor, rows: np.ndarray, predictions: np.ndarray) -> None:
        super().__init__()
        self.predictor = predictor
        self.method = next((m for m in _SCORES if self._gives(m, rows, predictions)), None)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(1).numpy(force=True)
        wins = self.predictor(rows)[:, None] == np.arange(len(self.predictor.classes))
        scores = self._scores(self.method, rows) if self.method else wins * 1.0
        best_loser = np.where(wins, -np.inf, scores).max(1, keepdims=True)
        scores = np.where(
            wins, scores.clip(min=best_loser + 1e-15 * abs(best_loser) + 1e-30), scores
        )
        result = scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
        return torch.from_numpy(result).to(x.device)

    def _scores(self, method: str, rows: np.ndarray) -> np.ndarray:
        scores = self.predictor.call(method, rows).astype(np.float64).reshape(len(rows), -1)
        if method == "predict_proba":
            return np.log(scores.clip(min=_TINY))
        scores = scores.clip(-1e300, 1e300)
        return np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores

    def _gives(self, method: str, rows: np.ndarray, predictions: np.ndarray) -> bool:
        try:
            scores = self._scores(method, rows)
        except (AttributeError, IndexError, NotImplementedError, ValueError):
            return False
        is_complete = scores.shape[1] == len(self.predictor.classes)
        return is_complete and bool((scores[range(len(rows)), predictions] == scores.max(1)).all())
