"""The perceptron and logistic regression, by scikit-learn."""

from collections.abc import Sequence

import torch
from sklearn.linear_model import LogisticRegression, Perceptron
from torch import Tensor

from advsimple.models.linear import LinearClassifier

_MOST_ITERATIONS = 2000


def fit_perceptron(x: Tensor, y: Tensor, epochs: int, seed: int) -> LinearClassifier:
    """Run Rosenblatt's rule for `epochs` shuffled passes, and return its last iterate."""
    return _fit(Perceptron(max_iter=epochs, tol=None, random_state=seed), x, y)


def fit_logistic(x: Tensor, y: Tensor, C: float) -> LinearClassifier:
    """Minimise |w|^2 / 2 + C times the summed negative log-likelihood."""
    return _fit(LogisticRegression(C=C, max_iter=_MOST_ITERATIONS), x, y)


def select_logistic(x: Tensor, y: Tensor, grid: Sequence[float], held_out: int) -> LinearClassifier:
    """Choose C, in units of 1 / mean |x|^2, on the first `held_out` points; then refit on all."""
    unit = 1 / float(x.flatten(1).norm(dim=1).square().mean())
    sweep = []
    for value in sorted(grid):
        model = fit_logistic(x[held_out:], y[held_out:], value * unit)
        accuracy = float((model(x[:held_out]) * y[:held_out] > 0).double().mean())
        sweep.append({"C": value * unit, "validation": accuracy})
    best = max(sweep, key=lambda tried: tried["validation"])["C"]
    model = fit_logistic(x, y, best)
    model.report = {"C": best, "sweep": sweep}
    return model


def _fit(estimator: Perceptron | LogisticRegression, x: Tensor, y: Tensor) -> LinearClassifier:
    points = x.flatten(1).cpu()
    # Centring leaves the model family as it is, and conditions the problem far better.
    mean = points.mean(0)
    estimator.fit((points - mean).numpy(), y.cpu().numpy())
    weight = torch.from_numpy(estimator.coef_[0]).double()
    bias = float(estimator.intercept_[0]) - float(weight @ mean.double())
    return LinearClassifier(weight.to(x.device), bias).eval()
