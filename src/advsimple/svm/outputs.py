"""The outputs K beta of all points, and how far rounding may have moved them.

They are updated from kernel rows in the Gram matrix's precision. Recomputing all of them in float64
would cost more than the fit, so a sample shows how large the errors are, and only the outputs
whose errors could matter are recomputed.
"""

import numpy as np
import torch

from advsimple.errors import InputError
from advsimple.svm.gram import Gram

_SAMPLE, _LARGEST_POINTS = 112, 16
# An output is trusted up to this multiple of the largest error in the sample.
_SAFETY = 2
# Up to this many multiplications, the sample is every point.
_CHEAP = 1e9


class Outputs:
    def __init__(self, gram: Gram) -> None:
        self._gram, count = gram, len(gram.points)
        self.values, self._random = np.zeros(count), np.random.default_rng(0)
        self._norms = gram.diagonal.double().abs().sqrt().cpu().numpy()
        # Each output's squared error, up to a factor that the samples measure.
        self.drift, self._factor = np.zeros(count), 0.0
        self._exact, self._sampled = np.ones(count, dtype=bool), True

    def rounding(self, weights: np.ndarray, rows: np.ndarray | slice = slice(None)) -> float:
        """Estimate the error of one weighted sum of kernel rows."""
        # numpy's own norm wakes its BLAS threads, which then spin on the cores that torch needs.
        size = np.sqrt(np.square(weights * self._norms[rows]).sum()) * self._norms.max()
        return float(torch.finfo(self._gram.points.dtype).eps * size)

    def add(self, rows: np.ndarray, change: np.ndarray) -> None:
        total = self._gram.row_sum(rows, change)
        self.reset(self.values + total, self.drift + self.rounding(change, rows) ** 2)

    def scale(self, factor: float) -> None:
        self.reset(self.values * factor, self.drift * factor * factor)

    def reset(self, values: np.ndarray, drift: np.ndarray) -> None:
        self.values, self.drift = values, drift.copy()
        self._exact[:], self._sampled = False, False

    def error_bounds(self) -> np.ndarray:
        """Return how far off each output may be, as of the last `sample`."""
        return np.where(self._exact, 0, _SAFETY * self._factor * np.sqrt(self.drift))

    def sample(self, beta: np.ndarray) -> None:
        """Measure the errors, at random points and at the largest, which round worst."""
        if self._sampled:
            return
        rows = np.arange(len(beta))
        if len(rows) * self._gram.exact_cost(int(np.count_nonzero(beta))) > _CHEAP:
            drawn = self._random.permutation(rows)[:_SAMPLE]
            largest = self._gram.points.norm(dim=1).argsort()[-_LARGEST_POINTS:]
            rows = np.union1d(drawn, largest.cpu().numpy())
        self.recompute(beta, rows)
        self._sampled = True

    def recompute(self, beta: np.ndarray, rows: np.ndarray) -> None:
        """Make the outputs in `rows` those of float64 on the data as given."""
        support = beta.nonzero()[0]
        sums = self._gram.exact_sums(*map(self._on_device, (rows, support, beta[support])))
        exact = sums.cpu().numpy()
        if not np.isfinite(exact).all():
            raise InputError("the SVM's scores overflow or are undefined. Scale x, or lower C.")
        ratios = np.abs(exact - self.values[rows]) / np.sqrt(self.drift[rows]).clip(min=1e-150)
        # With every output exact, earlier errors say nothing about later ones.
        self._factor = max(self._factor, ratios.max()) if len(rows) < len(beta) else 0.0
        self.values[rows], self._exact[rows] = exact, True
        self.drift[rows] = self.float64_rounding(beta) ** 2

    def float64_rounding(self, beta: np.ndarray) -> float:
        """Estimate the error that even recomputing leaves."""
        return self.rounding(beta) * 2.0**-52 / torch.finfo(self._gram.points.dtype).eps

    def _on_device(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._gram.points.device)
