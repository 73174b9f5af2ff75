"""The two-bit data of Section 2.3: X1 is the label but the adversary sets it; X2 is noisy."""

import numpy as np

from advsimple.theory.arguments import Array, require_number
from advsimple.theory.finite import FiniteProblem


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
    m = _best_robust_error(p)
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
    m = _best_robust_error(p)
    return toy_region(p)[:2] if m > 0 else np.zeros((1, 2))


def _best_robust_error(p: float) -> float:
    require_number("p", p, 0, 1)
    return min(p, 1 - p)
