"""Newton's step on the free coefficients of the SVM dual.

At a large C or on unscaled data, the objective is nearly flat in many directions, along which SMO
crawls. This step does not mind them.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.linalg import solve_triangular

_MOST_BOUNDS, _COLUMNS = 1024, 96
# For each member of the working set, a step of SMO takes as long as this many of a
# factorisation's operations.
_SMO_COST = 50
_BYTES_PER_VALUE = 24


class NewtonSchedule:
    """A step is due once the rounds since the last, and those still to come, each cost as much."""

    def __init__(self) -> None:
        self._spent, self._worst = 0, 0.0

    def is_due(self, updates: int, free: int, excess: float, spare_bytes: int) -> bool:
        """Count a round that updated so many residuals, at `excess` times the violation allowed."""
        distance = math.log(excess)
        self._worst = max(self._worst, distance) if self._spent else distance
        self._spent += _SMO_COST * updates
        to_come = self._spent * distance / max(self._worst - distance, 1e-9)
        fits = free > 1 and _BYTES_PER_VALUE * free**2 <= spare_bytes
        due = fits and free**3 < min(self._spent, to_come)
        self._spent = 0 if due else self._spent
        return due


def newton_step(
    gram: Tensor, beta: np.ndarray, residual: np.ndarray, bounds: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """Return coefficients with the same sum that are no worse; `residual` is y - K beta.

    The step heads for the optimum without bounds. A coefficient that meets its bound on the way
    stays there, and the step turns towards the optimum of the others.
    """
    inverse = _Inverse(gram)
    if not inverse.exists:
        return beta
    residual = residual - residual.mean()
    # Under the constraints so far, the inverse is `inverse - held.T @ held`. The first is the sum.
    held = np.empty((min(len(beta), _MOST_BOUNDS), len(beta)))
    sums, step = inverse.times(np.stack([np.ones_like(residual), residual]))
    held[0] = sums / math.sqrt(sums.sum())
    step = step - held[0] * (held[0] @ residual)
    found, free = beta.copy(), np.ones(len(beta), dtype=bool)
    for count in range(1, len(held)):
        ends = np.where(step > 0, bounds[1], bounds[0])
        reach = np.divide(ends - found, step, out=np.full(len(beta), np.inf), where=step != 0)
        first = reach.argmin()
        share = min(max(reach[first], 0.0), 1.0)
        found += share * step
        if share == 1:
            break
        column = inverse.column(int(first), reach) - held[:count, first] @ held[:count]
        if not column[first] > 0:
            break
        found[first], free[first] = ends[first], False
        held[count] = column / math.sqrt(column[first])
        step = (1 - share) * (step - column * (step[first] / column[first])) * free

    # The inverse is ill-conditioned, so trust neither the sum nor the gain.
    found[free] -= (found - beta).sum() / free.sum()
    change = found - beta
    curvature = change @ (gram @ torch.from_numpy(change).to(gram)).cpu().numpy()
    inside = np.all((bounds[0] <= found) & (found <= bounds[1]))
    return found if inside and residual @ change > curvature / 2 else beta


class _Inverse:
    """The inverse of a Gram matrix, with a ridge as large as its rounding.

    Only the columns of coefficients that meet a bound are needed, and all would triple the cost.
    """

    def __init__(self, gram: Tensor) -> None:
        matrix, precision = (
            gram.to(torch.float64, copy=True),
            max(torch.finfo(gram.dtype).eps, 1e-13),
        )
        matrix.diagonal().add_(precision * math.sqrt(len(gram)) * gram.diagonal().max())
        # The transpose is laid out as LAPACK wants it.
        self._factor, failed = torch.linalg.cholesky_ex(matrix.T)
        self.exists = not failed
        self._columns: dict[int, np.ndarray] = {}

    def times(self, vectors: np.ndarray) -> np.ndarray:
        """Multiply each row of `vectors`."""
        half = solve_triangular(
            self._factor, torch.from_numpy(vectors).to(self._factor).T, upper=False
        )
        return solve_triangular(self._factor.T, half, upper=True).T.contiguous().cpu().numpy()

    def column(self, index: int, remoteness: np.ndarray) -> np.ndarray:
        """Return a column. If it is new, the least remote of the others are solved for with it."""
        if index not in self._columns:
            remoteness[list(self._columns)], remoteness[index] = np.inf, -np.inf
            wanted = remoteness.argsort(kind="stable")[:_COLUMNS]
            units = (wanted[:, None] == np.arange(len(remoteness))).astype(float)
            self._columns |= zip(wanted.tolist(), self.times(units), strict=True)
        return self._columns[index]
