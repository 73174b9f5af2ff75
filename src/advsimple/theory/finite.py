"""Chapter 2: randomized classifiers on finitely many inputs, efficient frontiers and alignment.

A classifier is a table (inputs, labels): the probability that it gives each label to each input.
Losses are compared exactly, so round them first where ties matter.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from advsimple.errors import InputError, require_number

Array = NDArray[np.float64]


def finite_array(name: str, value: ArrayLike) -> Array:
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers ({error}).") from error
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, but holds NaN or infinity.")
    return array


class FiniteProblem:
    """Data on finitely many inputs, with an adversary that swaps inputs (thesis Section 2.1).

    Args:
        joint: (inputs, labels). Entry [i, k] is P(X = i, Y = k).
        reachable: (inputs, inputs). Entry [i, j] says whether input i can be moved to j.
    """

    def __init__(self, joint: ArrayLike, reachable: ArrayLike) -> None:
        self.joint = finite_array("joint", joint)
        self.reachable = finite_array("reachable", reachable) != 0
        if self.joint.ndim != 2:
            raise InputError(f"joint must have shape (inputs, labels), not {self.joint.shape}.")
        if np.any(self.joint < 0) or not np.isclose(self.joint.sum(), 1):
            raise InputError("joint must hold non-negative probabilities that sum to 1.")
        square = (len(self.joint), len(self.joint))
        if self.reachable.shape != square:
            raise InputError(f"reachable must have shape {square}, not {self.reachable.shape}.")
        if not self.reachable.diagonal().all():
            raise InputError("reachable must let every input stay where it is: set its diagonal.")

    def errors(self, classifiers: ArrayLike) -> Array:
        """Compute the errors of randomized classifiers (thesis Equations 2.1.1 and 2.1.4).

        Args:
            classifiers: (..., inputs, labels), the probability of giving each label to each input.
                The adversary knows these, but not the coin flips.

        Returns:
            Natural and robust error, (..., 2).
        """
        tables = _tables("classifiers", classifiers)
        if tables.shape[-2:] != self.joint.shape:
            raise InputError(
                f"classifiers must end in the shape (inputs, labels) = {self.joint.shape}, "
                f"but have shape {tables.shape}."
            )
        wrong = 1 - tables
        worst = np.where(self.reachable[:, :, None], wrong[..., None, :, :], 0).max(axis=-2)
        return np.sum(np.stack([wrong, worst], axis=-3) * self.joint, axis=(-2, -1))


def mixture(first: ArrayLike, second: ArrayLike, weight: float) -> Array:
    """Choose at random between two classifiers (thesis Section 2.4).

    Args:
        first: (..., inputs, labels), the probability of giving each label to each input.
        second: Another classifier, of the same shape.
        weight: The probability of asking `second`.

    Returns:
        The mixed classifier, of the same shape.
    """
    require_number("weight", weight, 0, 1)
    start, end = _tables("first", first), _tables("second", second)
    if start.shape != end.shape:
        raise InputError(f"Cannot mix classifiers of shapes {start.shape} and {end.shape}.")
    return (1 - weight) * start + weight * end


def binary_classifiers(chance_of_true: Array) -> Array:
    """Return the tables (..., inputs, 2) that answer label 1 with these probabilities."""
    return np.stack([1 - chance_of_true, chance_of_true], axis=-1)


def _tables(name: str, classifiers: ArrayLike) -> Array:
    tables = finite_array(name, classifiers)
    if tables.ndim < 2 or np.any(tables < 0) or not np.allclose(tables.sum(axis=-1), 1):
        raise InputError(f"{name} must give each input label probabilities that sum to 1.")
    return tables


def toy_problem(p: float) -> FiniteProblem:
    """Build the two-bit data of thesis Section 2.3.

    Args:
        p: The probability that X2 differs from the label.

    Returns:
        The problem, in which input (x1, x2) is row 2 x1 + x2.
    """
    require_number("p", p, 0, 1)
    joint = np.array([[1 - p, 0], [p, 0], [0, p], [0, 1 - p]]) / 2
    x2 = np.arange(4) % 2
    return FiniteProblem(joint, reachable=x2[:, None] == x2)


def toy_region(p: float) -> Array:
    """Outline the errors that randomized classifiers achieve (thesis Figure 2.3.1).

    Errors are the mean over the two values of X2. For one value, a classifier that leans with X1
    fills the triangle T = (0, 1), (m, m), (1 - m, 1 - m), where m = min(p, 1 - p). One that leans
    against X1 is already as wrong as the adversary can make it, and fills the diagonal D from
    (m, m) to (1, 1). The region is the union of T, D and (T + D) / 2, which is not convex. Its
    outline runs out to (1, 1) and back, along the part of D that has no area beside it.

    Args:
        p: The probability that X2 differs from the label.

    Returns:
        The corners (6, 2), as natural and robust error.
    """
    require_number("p", p, 0, 1)
    m = min(p, 1 - p)
    return np.array(
        [[0, 1], [m, m], [1, 1], [1 - m / 2, 1 - m / 2], [1 / 2, 1], [(1 - m) / 2, 1 - m / 2]]
    )


def toy_frontier(p: float) -> Array:
    """Find the efficient frontier of the two-bit data, a straight line (thesis Section 2.3).

    Args:
        p: The probability that X2 differs from the label.

    Returns:
        Natural and robust error at its ends (2, 2), or its one point if X2 gives the label away.
    """
    return efficient_frontier(toy_region(p)[:2])


def efficient_frontier(losses: ArrayLike) -> Array:
    """Find the points that no other dominates (thesis Definition 2.2.3).

    Args:
        losses: (n, 2), the two losses of each of n classifiers.

    Returns:
        The distinct undominated rows (m, 2), by rising first loss.
    """
    points = _distinct_points(losses)
    best_before = np.minimum.accumulate(np.r_[np.inf, points[:-1, 1]])
    return points[points[:, 1] < best_before]


def strongly_aligned(losses: ArrayLike) -> bool:
    """Return whether both losses rank classifiers alike, ties included (thesis Definition 2.2.4).

    Args:
        losses: (n, 2), the two losses of each of n classifiers.
    """
    return bool(np.all(np.diff(_distinct_points(losses), axis=0) > 0))


def limit_aligned(losses: ArrayLike) -> bool:
    """Return whether the same classifiers minimise both losses (thesis Definition 2.2.5).

    Args:
        losses: (n, 2), the two losses of each of n classifiers.
    """
    points = _distinct_points(losses)
    is_best = points == points.min(axis=0)
    return np.array_equal(is_best[:, 0], is_best[:, 1])


def limit_misaligned(losses: ArrayLike) -> bool:
    """Return whether the frontier has more than one point (thesis Definition 2.2.6).

    This is not the negation of `limit_aligned`: both are false for [[0, 0], [0, 1]].

    Args:
        losses: (n, 2), the two losses of each of n classifiers.
    """
    return len(efficient_frontier(losses)) > 1


def _distinct_points(losses: ArrayLike) -> Array:
    """Return the achievable region, sorted by the first loss and then by the second."""
    points = finite_array("losses", losses)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) == 0:
        raise InputError(f"losses must have shape (n, 2) with n >= 1, not {points.shape}.")
    return np.unique(points, axis=0)
