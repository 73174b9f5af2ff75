"""A solution of the SVM dual, and how good it is."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Solution:
    C: float
    beta: np.ndarray
    bias: float
    # The scores of all points, the held-out ones included, and their `Outputs.drift`.
    scores: np.ndarray
    drift: np.ndarray
    weight_norm: float
    duality_gap: float
    violation: float
    converged: bool
    rounds: int

    def summary(self) -> dict[str, float]:
        names = ("C", "weight_norm", "duality_gap", "violation", "converged", "rounds")
        counted = {"support_vectors": int(np.count_nonzero(self.beta))}
        return {name: getattr(self, name) for name in names} | counted


def duality_gap(
    C: float, beta: np.ndarray, squared_norm: float, margins: np.ndarray, weights: np.ndarray
) -> float:
    """Return (primal - dual) / primal, at the multiple of the model with the least primal loss.

    Every multiple predicts alike. At a large C, the model's own loss would be mostly that of
    margins which fall short of 1 by less than the tolerance.
    """
    right = margins > 1e-12
    order = np.argsort(margins[right])[::-1]
    positive, shares = margins[right][order], weights[right][order]
    if math.isinf(C):
        if len(positive) < len(margins):
            return 1.0
        primal = squared_norm / 2 / positive[-1] ** 2
    else:
        # Divided by the k-th largest margin, the model has a hinge loss only on smaller ones.
        smaller = _sums_after(shares) + weights[~right].sum()
        their_sum = _sums_after(shares * positive) + (weights * margins)[~right].sum()
        hinges = smaller - their_sum / positive
        with np.errstate(over="ignore"):
            losses = squared_norm / 2 / positive**2 + C * hinges.clip(min=0)
        own_hinge = float((weights * (1 - margins).clip(min=0)).sum())
        primal = losses.min(initial=squared_norm / 2 + C * own_hinge)
    return float(1 - (np.abs(beta).sum() - squared_norm / 2) / max(primal, 1e-300))


def _sums_after(values: np.ndarray) -> np.ndarray:
    return np.append(np.cumsum(values[:0:-1])[::-1], 0)[: len(values)]
