"""Our solver as a scikit-learn estimator."""

import math
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, from_numpy

from advsimple.arguments import as_points, require_positive
from advsimple.errors import InputError
from advsimple.kernels.base import Kernel
from advsimple.kernels.polynomial import Linear, Polynomial
from advsimple.kernels.radial import RBF
from advsimple.svm.fit import MAX_ROUNDS, MEMORY_GB, TOLERANCE, fit_svms

# Integers become float64 and keep their values, as everywhere in scikit-learn.
_ACCEPTED = {"accept_sparse": "csr", "dtype": [np.float64, np.float32]}


class KernelSVC(ClassifierMixin, BaseEstimator):
    """A support vector classifier with the parameters of scikit-learn's `SVC`.

    It solves the problem of `fit_svm` (thesis section 4.2). With more than two classes, each is
    trained against the rest.

    Args:
        C: The weight of the hinge loss.
        kernel: "linear", "poly", "rbf" or a `Kernel`.
        degree: That of "poly".
        gamma: For "poly" and "rbf": a positive number, "scale" or "auto".
        coef0: The offset of "poly".
        tol: The largest violation of optimality to accept.
        max_rounds: The most working sets to optimise.
        memory_gb: The limit on the data and the cache of kernel rows.
        device: Where to fit: "auto", "cpu" or "cuda".

    Attributes:
        model_: The fitted torch model, whose scores follow the order of `classes_`.
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Kernel = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = TOLERANCE,
        max_rounds: int = MAX_ROUNDS,
        memory_gb: float = MEMORY_GB,
        device: str = "auto",
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.max_rounds = max_rounds
        self.memory_gb = memory_gb
        self.device = device

    def fit(self, X: Any, y: Any) -> Self:
        require_positive(tol=self.tol, memory_gb=self.memory_gb)
        X, y = validate_data(self, X, y, **_ACCEPTED)
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        points = as_points(X, self.memory_gb)
        (self.model_,) = fit_svms(
            points,
            from_numpy(labels),
            self._kernel_for(points),
            [self.C],
            tolerance=self.tol,
            max_rounds=self.max_rounds,
            memory_gb=self.memory_gb,
            device=self.device,
        )
        self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return scores (N, K) or, for two classes, (N,) that are positive for `classes_[1]`."""
        check_is_fitted(self, "model_")
        points = as_points(validate_data(self, X, reset=False, **_ACCEPTED), self.memory_gb)
        return self.model_(points.to(next(self.model_.buffers()).device).double()).cpu().numpy()

    def predict(self, X: Any) -> np.ndarray:
        scores = self.decision_function(X)
        return self.classes_[scores.argmax(1) if scores.ndim == 2 else (scores > 0).astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _kernel_for(self, points: Tensor) -> Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if self.kernel == "linear":
            return Linear()
        if self.kernel == "poly":
            return Polynomial(self.degree, self._gamma_for(points), self.coef0)
        if self.kernel == "rbf":
            return RBF(self._gamma_for(points) ** -0.5)
        raise InputError(
            "kernel must be 'linear', 'poly', 'rbf' or one from advsimple.kernels, like "
            f"Laplace(7.0), not {self.kernel!r}"
        )

    def _gamma_for(self, points: Tensor) -> float:
        if self.gamma == "auto":
            return 1 / points.shape[1]
        if self.gamma == "scale":
            variance = float(points.var(correction=0))
            return 1 / (points.shape[1] * variance) if variance else 1.0
        if not (isinstance(self.gamma, Real) and 0 < float(self.gamma) < math.inf):
            raise InputError(f"gamma must be 'scale', 'auto' or positive, not {self.gamma!r}")
        return float(self.gamma)
