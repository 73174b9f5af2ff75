"""Efficient frontiers and alignment over a finite family of classifiers (Section 2.2).

Losses are compared exactly, so round them first where ties matter.
"""

import numpy as np
from numpy.typing import ArrayLike

from advsimple.errors import InputError
from advsimple.theory.arguments import Array, finite_array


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
