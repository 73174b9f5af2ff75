"""Sequential minimal optimisation on one block of the SVM dual, compiled by numba."""

import numba
import numpy as np

# A search keeps only the largest value of each stretch this long, which vector instructions can do.
_STRETCH = 256
_compiled = numba.njit(cache=True, error_model="numpy")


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
    return found, _descend(gram, diagonal, floor, found, *state, *bounds, tolerance, most_steps)


@_compiled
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


@_compiled
def _argmax(bits: np.ndarray) -> int:
    """Return the place of the largest float, given as integers, which alone are vectorised."""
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
