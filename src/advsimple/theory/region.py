"""The joint achievable region of unbiased linear classifiers on a Gaussian problem."""

import numpy as np
from scipy.linalg import null_space
from scipy.special import ndtri

from advsimple.theory.arguments import Array, require_count
from advsimple.theory.gaussian import GaussianProblem
from advsimple.theory.sphere import minimise_on_sphere


def boundary_classifiers(problem: GaussianProblem, points: int = 400) -> tuple[Array, Array]:
    """Trace the edges of the achievable region, at every radius at once (thesis Section 3.3).

    After whitening, a classifier is a unit vector, and its angle to the mean fixes its natural
    error. At that angle robust error grows with |w|^2, a quadratic on a sphere (Equation A.2.14).
    Theorem 3.3.1's family of classifiers traces only a part of this outline.

    Args:
        problem: The two Gaussians.
        points: The number n of classifiers on each edge is from this to twice this.

    Returns:
        The most and the least robust weights, each (n, d), by rising natural error. In three or
        more dimensions their errors enclose the region; in two, the region is that outline alone.
    """
    require_count("points", points, 2)
    precisions = 1 / problem.variances
    signal = problem.axes.T @ problem.mean * np.sqrt(precisions)
    snr = float(np.linalg.norm(signal))
    along = signal / snr
    across = null_space(along[None])
    curvatures, rotation = np.linalg.eigh(across.T * precisions @ across)
    across = across @ rotation

    angles = _angles(snr, points)[:, None]
    cos, sin = np.cos(angles), np.sin(angles)
    # At the two poles the sideways part has no length, so any finite pull will do.
    pulls = -cos / np.maximum(sin, np.finfo(float).eps) * (along * precisions @ across)

    def extreme(sign: int) -> Array:
        sideways, _ = minimise_on_sphere(sign * curvatures, sign * pulls)
        whitened = cos * along + sin * sideways @ across.T
        return whitened * np.sqrt(precisions) @ problem.axes.T

    return extreme(1), extreme(-1)


def _angles(snr: float, points: int) -> Array:
    """Mix even steps in angle, which resolve the tails, with even steps in natural error."""
    cosines = ndtri(np.linspace(0, 1, points)) / snr
    return np.union1d(np.linspace(0, np.pi, points), np.arccos(cosines[np.abs(cosines) < 1]))
