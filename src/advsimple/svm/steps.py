"""The two steps that improve the SVM dual: sequential minimal optimisation, and Newton's.

At a large C or on unscaled data, the objective is nearly flat in many directions, along which the
first kind of step (SMO) crawls. A Newton step crosses them at once.
"""

import math
from collections.abc import Callable
from functools import cache

import numba
import numpy as np
import torch
from torch import Tensor
from torch.linalg import solve_triangular

# A search keeps only the largest value of each stretch this long, which vector instructions can do.
_STRETCH = 256
_MOST_BOUNDS, _COLUMNS = 1024, 96
# The time of one SMO step for each member of the working set, in operations of a factorisation.
_SMO_COST = 50
_BYTES_PER_VALUE = 24


# Rounding can make a block unbounded. The solver then refuses the result, which is not finite.
@np.errstate(over="ignore", invalid="ignore")
def improve_block(
    gram: np.ndarray,
    beta: np.ndarray,
    residual: np.ndarray,
    bounds: tuple[np.ndarray, np.ndarray],
    tolerance: float,
    most_steps: int,
) -> tuple[np.ndarray, int]:
    """Return better coefficients with the same sum, and the steps taken.

    `beta` is y alpha, and `residual` is y - K beta. The block is optimal when no coefficient
    that can rise has a larger residual than one that can fall. Pairs are chosen as in libsvm
    (Fan, Chen and Lin, 2005). `gram` may have spare rows and columns at its end.
    """
    # The block works in the kernel's precision. Its caller keeps the residuals in float64.
    diagonal, limits = gram.diagonal()[: len(beta)].copy(), np.finfo(gram.dtype)
    floor = gram.dtype.type(max(limits.eps * diagonal.max(), limits.tiny * 100))
    cannot_rise = np.where(beta < bounds[1], 0.0, -np.inf).astype(gram.dtype)
    cannot_fall = np.where(beta > bounds[0], 0.0, np.inf).astype(gram.dtype)
    # Only differences matter, and those near the bias matter most.
    bias = (np.max(residual + cannot_rise) + np.min(residual + cannot_fall)) / 2
    centred = (residual - (bias if np.isfinite(bias) else 0)).astype(gram.dtype)
    found, work = beta.copy(), centred + cannot_rise
    state = centred, cannot_rise, cannot_fall, work, work.view(f"i{work.itemsize}")
    descend = _compiled_descend(gram.itemsize)
    return found, descend(gram, diagonal, floor, found, *state, *bounds, tolerance, most_steps)


@cache
def _compiled_descend(size: int) -> Callable[..., int]:
    """Compile `_descend` for a matrix whose floats have this many bytes."""
    row, exact = f"f{size}[::1], ", "f8[::1], "
    types = f"i8(f{size}[:, ::1], {row}f{size}, {exact}{4 * row}i{size}[::1], {2 * exact}f8, i8)"
    try:
        return numba.njit(types, cache=True, error_model="numpy")(_descend)
    except (RuntimeError, OSError):
        # There is nowhere to keep the compiled code, or the disk is full.
        return numba.njit(types, error_model="numpy")(_descend)


def _descend(
    gram: np.ndarray,
    diagonal: np.ndarray,
    floor: float,
    beta: np.ndarray,
    residual: np.ndarray,
    cannot_rise: np.ndarray,
    cannot_fall: np.ndarray,
    work: np.ndarray,
    bits: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    tolerance: float,
    most_steps: int,
) -> int:
    size, real = len(beta), gram.dtype.type
    for step in range(most_steps):
        i = _argmax(bits)
        top, first, own = work[i], gram[i], diagonal[i]
        violators, least = np.int32(0), real(tolerance)
        for k in range(size):
            gap = max(top - residual[k] - cannot_fall[k], real(0))
            violators = np.int32(violators + (gap >= least))
            work[k] = gap * gap / max(own + diagonal[k] - real(2) * first[k], floor)
        j = _argmax(bits)
        if not (violators and work[j] > 0):
            return step
        second, room_i, room_j = gram[j], upper[i] - beta[i], beta[j] - lower[j]
        curvature = max(own + diagonal[j] - real(2) * first[j], floor)
        move = min((top - residual[j]) / curvature, room_i, room_j)
        cannot_fall[i] = cannot_rise[j] = 0
        beta[i] += move
        beta[j] -= move
        if move == room_i:
            beta[i], cannot_rise[i] = upper[i], -np.inf
        if move == room_j:
            beta[j], cannot_fall[j] = lower[j], np.inf
        rounded = real(move)
        for k in range(size):
            residual[k] -= rounded * (first[k] - second[k])
            work[k] = residual[k] + cannot_rise[k]
    return most_steps


@numba.njit(error_model="numpy")
def _argmax(bits: np.ndarray) -> int:
    """Return the place of the largest float. Comparing their bits as integers is vectorised."""
    best, start = bits[0], 0
    for first in range(0, len(bits), _STRETCH):
        stretch, largest = bits[first : first + _STRETCH], best
        for k in range(len(stretch)):
            largest = max(largest, stretch[k])
        if largest > best:
            best, start = largest, first
    if best < 0:
        # Negative floats are in the reverse order of their bits.
        best, start = bits.min(), 0
    while bits[start] != best:
        start += 1
    return start


class NewtonSchedule:
    """A Newton step is due once it costs less than both the past and the remaining SMO rounds."""

    def __init__(self) -> None:
        self._spent, self._worst = 0, 0.0

    def is_due(self, updates: int, free: int, excess: float, spare_bytes: int) -> bool:
        """Count a round of `updates` residuals, whose violation is `excess` times the goal."""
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

    Only coefficients that meet a bound need their columns. All columns would triple the cost.
    """

    def __init__(self, gram: Tensor) -> None:
        matrix = gram.to(torch.float64, copy=True)
        precision = max(torch.finfo(gram.dtype).eps, 1e-13)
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
        """Return a column. A new one is computed together with those of least `remoteness`."""
        if index not in self._columns:
            remoteness[list(self._columns)], remoteness[index] = np.inf, -np.inf
            wanted = remoteness.argsort(kind="stable")[:_COLUMNS]
            units = (wanted[:, None] == np.arange(len(remoteness))).astype(float)
            self._columns |= zip(wanted.tolist(), self.times(units), strict=True)
        return self._columns[index]
