"""The efficient linear classifiers of a Gaussian problem (Section 3.3 and Comment A.2.2)."""

from typing import NamedTuple

import numpy as np

from advsimple.errors import InputError
from advsimple.theory.arguments import Array, require_count, require_number
from advsimple.theory.gaussian import GaussianProblem
from advsimple.theory.sphere import minimise_on_sphere


class OptimalClassifier(NamedTuple):
    weights: Array  # of length 1
    multiplier: float  # the lambda of Equation 3.3.1


class NashEquilibrium(NamedTuple):
    weights: Array
    attacked: GaussianProblem  # the adversary's distribution, Equation 3.3.2
    error: float


def optimal_classifier(problem: GaussianProblem, eps: float) -> OptimalClassifier:
    """Find the unbiased linear classifier of least robust error (thesis Theorem 3.3.1).

    General position is not needed: where Equation 3.3.1 has no root, the multiplier is
    -1 / (the largest eigenvalue) and the weights are Equation A.2.16's.

    Args:
        problem: The two Gaussians.
        eps: The adversary's L2 radius. Zero gives the least natural error.

    Returns:
        Its `weights`, of length 1, and its `multiplier`, the lambda of Equation 3.3.1.
    """
    require_number("eps", eps, 0)
    weights, multipliers = _optimal_at(problem, np.array([eps], dtype=float))
    return OptimalClassifier(weights[0], float(multipliers[0]))


def frontier_classifiers(problem: GaussianProblem, eps: float, points: int = 200) -> Array:
    """Trace the efficient frontier of unbiased linear classifiers (thesis Section 3.3).

    Lambda falls from infinity to its robust value as the radius in Equation 3.3.1 grows from 0 to
    `eps`, so the frontier consists of the optimal classifiers for the smaller radii.

    Args:
        problem: The two Gaussians.
        eps: The adversary's L2 radius.
        points: How many classifiers, at evenly spaced radii.

    Returns:
        Weights (points, d), from the least natural to the least robust error.
    """
    require_number("eps", eps, 0)
    require_count("points", points, 2)
    return _optimal_at(problem, np.linspace(0, eps, points))[0]


def nash_equilibrium(problem: GaussianProblem, eps: float) -> NashEquilibrium:
    """Find a classifier and an attack, each the best reply to the other (thesis Corollary 3.3.3).

    Args:
        problem: The two Gaussians.
        eps: The adversary's L2 radius, below the length of the mean.

    Returns:
        The classifier's `weights`, the `attacked` distribution, and the `error` on it.
    """
    weights = optimal_classifier(problem, eps).weights
    separation = np.linalg.norm(problem.mean)
    if eps >= separation:
        raise InputError(
            f"Corollary 3.3.3 needs eps below the length of the mean, {separation:.6g}, not {eps}: "
            "from there on the adversary can make the two classes the same."
        )
    attacked = GaussianProblem(problem.mean - eps * weights, problem.cov)
    return NashEquilibrium(weights, attacked, float(problem.errors(weights, eps)[1]))


def _optimal_at(problem: GaussianProblem, radii: Array) -> tuple[Array, Array]:
    natural = problem.axes.T @ problem.mean / problem.variances
    weights = np.tile(natural / np.linalg.norm(natural), (len(radii), 1))
    multipliers = np.full(len(radii), np.inf)
    # A radius lost in the rounding of the mean changes nothing, and dividing by it could overflow.
    attacked = radii > np.finfo(float).eps ** 2 * np.linalg.norm(problem.mean)
    # (I + lambda cov) w = mean with |w| = radius, divided through by cov and by the radius.
    weights[attacked], multipliers[attacked] = minimise_on_sphere(
        1 / problem.variances, natural / radii[attacked, None]
    )
    return weights @ problem.axes.T, multipliers
