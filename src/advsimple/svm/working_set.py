"""The dual solver's state: the coefficients that a round optimises, and every point's output."""

import math

import numpy as np
import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels.base import tiles
from advsimple.svm.gram import Gram

# A round takes the free coefficients, and a twentieth of all coefficients, within these limits.
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 512, 1024
_BAND = 64
_SAMPLE, _LARGEST_POINTS = 112, 16
# An output is trusted up to this multiple of the largest error in the sample.
_SAFETY = 2
# Up to this many multiplications, the sample is every point.
_CHEAP = 1e9


class WorkingSet:
    """The `members` that a round optimises, and their kernel `matrix`, which has spare rows.

    The matrix is on the host. A member keeps its row, so a round computes only newcomers' values.
    """

    def __init__(self, gram: Gram, count: int) -> None:
        self._gram, self._random = gram, np.random.default_rng(0)
        self.candidates = min(max(count // 20, _FEWEST_CANDIDATES), _MOST_CANDIDATES, count)
        affordable = math.isqrt(gram.block_bytes // gram.points.element_size())
        side = min(max(affordable, 2 * self.candidates), count)
        self.matrix = np.empty((side, side), f"f{gram.points.element_size()}")
        self.members = np.empty(0, dtype=np.int64)
        self._joined, self._round = np.zeros(count, dtype=np.int64), 0

    def draw(self, y: np.ndarray, held_out: int) -> None:
        """Start from random points, half of each class."""
        order = self._random.permutation(np.arange(held_out, len(y)))
        halves = [order[y[order] == sign][: max(1, self.candidates // 2)] for sign in (1, -1)]
        self._become(np.concatenate(halves))

    def choose(self, rising: np.ndarray, falling: np.ndarray, bias: float) -> None:
        """Take the free coefficients, and on each side some of the others that violate optimality.

        `rising` and `falling` are the residuals of the coefficients that can rise, and fall.
        """
        kept = np.flatnonzero(np.isfinite(rising) & np.isfinite(falling))
        if len(kept) > len(self.matrix) - self.candidates and len(self.matrix) < len(rising):
            # The newest half stays, which stops the rounds from zigzagging.
            newest = np.argsort(-self._joined[self.members], kind="stable")
            kept, room = self.members[newest[: len(self.matrix) // 2]], len(self.matrix) // 2
        else:
            room = max(self.candidates, len(self.members) - len(kept))
        chosen, violations = [kept], np.stack([rising - bias, bias - falling])
        violations[:, kept] = -np.inf
        for side in violations:
            chosen.append(_largest(side, max(1, room // 8)))
            # Moving a few of the worst violators satisfies the other worst, which are much alike.
            # So most are drawn at random, and then come those that are nearest to violating.
            side[chosen[-1]] = -np.inf
            side[side > 0] = self._random.random(np.count_nonzero(side > 0))
            chosen.append(_largest(side, room // 2 - len(chosen[-1])))
        self._become(np.concatenate(chosen))

    def among(self, places: np.ndarray) -> Tensor:
        """Return the Gram matrix of the members at these places, on the data's device."""
        return torch.from_numpy(self.matrix[np.ix_(places, places)]).to(self._gram.points.device)

    def _become(self, wanted: np.ndarray) -> None:
        newcomers = np.setdiff1d(wanted, self.members)
        vacant = np.flatnonzero(~np.isin(self.members, wanted))[: len(newcomers)]
        size = len(self.members) + len(newcomers) - len(vacant)
        places = np.concatenate([vacant, np.arange(len(self.members), size)])
        self.members = np.resize(self.members, size)
        self._round += 1
        self.members[places], self._joined[newcomers] = newcomers, self._round
        if len(newcomers):
            values = self._gram.block(newcomers, self.members).cpu().numpy()
            self.matrix[places, :size] = values
            # A band at a time, which stays in the processor's cache.
            for band in tiles(0, size, _BAND):
                self.matrix[band, places] = values[:, band].T


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    found = np.argpartition(-values, max(count - 1, 0))[:count]
    return found[np.isfinite(values[found])]


class Outputs:
    """Each point's output K beta, updated from kernel rows in the Gram matrix's precision.

    Recomputing all outputs in float64 would cost more than the fit. So a sample shows how large
    the errors are, and only the outputs whose errors could matter are recomputed.
    """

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
        """Estimate the error that is left even after recomputing in float64."""
        return self.rounding(beta) * 2.0**-52 / torch.finfo(self._gram.points.dtype).eps

    def _on_device(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._gram.points.device)
