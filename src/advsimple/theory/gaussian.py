"""Chapter 3: linear classifiers on two Gaussians under L2 attack, and the optimal classifiers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import null_space
from scipy.special import log_ndtr, ndtri

from advsimple.errors import InputError, require_count, require_number
from advsimple.theory.finite import Array, finite_array

EIGENVECTORS = ("maximal", "middle", "minimal")
# The largest eigenvalues in each panel of Figure 3.3.1.
PRINTED_SCALES = {
    "maximal": (1, 10, 100, 1000),
    "middle": (1, 10, 100, 1000),
    "minimal": (10, 50, 100, 1000),
}
_ROUNDING = 1e-10  # relative differences below this count as zero
_TINY = 1e-100
_BISECTIONS = 64  # enough to narrow a ratio of 1 / _TINY down to rounding


class GaussianProblem:
    """Two Gaussian classes: Y is -1 or +1, and X is N(Y `mean`, `cov`) (thesis Section 3.1).

    Args:
        mean: (d,), not zero, with d at least 2.
        cov: (d, d), symmetric and positive definite.
    """

    def __init__(self, mean: ArrayLike, cov: ArrayLike) -> None:
        self.mean = finite_array("mean", mean)
        self.cov = finite_array("cov", cov)
        if self.mean.ndim != 1 or len(self.mean) < 2:
            raise InputError(f"mean must have shape (d,) with d >= 2, not {self.mean.shape}.")
        if not self.mean.any():
            raise InputError("mean must not be zero: the two classes would be the same.")
        square = (len(self.mean), len(self.mean))
        if self.cov.shape != square:
            raise InputError(f"cov must have shape {square} to match mean, not {self.cov.shape}.")
        if np.abs(self.cov - self.cov.T).max() > _ROUNDING * np.abs(self.cov).max():
            raise InputError("cov must be symmetric.")
        # Rising eigenvalues, and the eigenvectors as columns.
        self.variances, self.axes = np.linalg.eigh(self.cov)
        if self.variances[0] <= np.finfo(float).eps * self.variances[-1]:
            raise InputError(
                "cov must be positive definite, but its eigenvalues run from "
                f"{self.variances[0]:.3g} to {self.variances[-1]:.3g}."
            )

    @property
    def in_general_position(self) -> bool:
        """Whether the mean is no eigenvector, and is not orthogonal to the top eigenspace."""
        direction = self.axes.T @ self.mean / np.linalg.norm(self.mean)
        spectrum = self.variances / self.variances[-1]
        off_eigenvector = np.linalg.norm((spectrum - spectrum @ direction**2) * direction)
        in_top_eigenspace = np.linalg.norm(direction[spectrum > 1 - _ROUNDING])
        return bool(off_eigenvector > _ROUNDING and in_top_eigenspace > _ROUNDING)

    def errors(self, weights: ArrayLike, eps: float, bias: ArrayLike = 0.0) -> Array:
        """Compute the errors of sign(w.x + b) (thesis Equations A.1.2 and A.1.3).

        Args:
            weights: (..., d), not zero.
            eps: The adversary's L2 radius.
            bias: A number, or one for each classifier. Zero gives Equations 3.1.2 and 3.1.3.

        Returns:
            Natural and robust error, (..., 2).
        """
        return np.exp(self.log_errors(weights, eps, bias))

    def log_errors(self, weights: ArrayLike, eps: float, bias: ArrayLike = 0.0) -> Array:
        """Return the natural logarithm of `errors`, accurate where they would underflow."""
        require_number("eps", eps, 0)
        w, b = finite_array("weights", weights), finite_array("bias", bias)
        if w.shape[-1:] != self.mean.shape:
            raise InputError(f"weights must have shape (..., {len(self.mean)}), not {w.shape}.")
        if b.shape not in ((), w.shape[:-1]):
            raise InputError(f"bias must be a number or have shape {w.shape[:-1]}, not {b.shape}.")
        size = np.abs(w).max(axis=-1, keepdims=True)
        if not size.all():
            raise InputError("weights must not be zero.")
        # The errors ignore the scale of (w, b), but its square could overflow.
        w, b = w / size, b[..., None] / size
        spread = np.sqrt((w @ self.axes) ** 2 @ self.variances)[..., None]
        margins = (w @ self.mean)[..., None] - np.linalg.norm(w, axis=-1, keepdims=True) * [0, eps]
        per_class = log_ndtr(-(margins + b) / spread), log_ndtr(-(margins - b) / spread)
        return np.logaddexp(*per_class) - np.log(2)


def printed_problem(
    eigenvector: str, scale: float, dimension: int = 32, condition: float = 1000
) -> GaussianProblem:
    """Return a problem of Figure 3.3.1, whose largest eigenvalue is `scale`.

    The mean grows with the covariance, so that the least natural error is Q(4) at every scale.
    """
    variances = np.geomspace(scale / condition, scale, dimension)
    # The thesis's own draw, which only the legacy generator repeats.
    mean = np.random.RandomState(20).normal(size=dimension)
    mean[_axis(eigenvector, dimension)] = 100
    return GaussianProblem(4 * mean / np.sqrt(mean**2 @ (1 / variances)), np.diag(variances))


def log_spaced_problem(
    eigenvector: str, *, scale: float, dimension: int, condition: float, tilt: float
) -> GaussianProblem:
    """Return a problem with a fixed mean, whose eigenvalues have the geometric mean `scale`.

    The mean has length 1. It is one of `EIGENVECTORS`, plus `tilt` times a unit vector spread
    evenly over all the others, which puts it in general position.
    """
    mean = np.full(dimension, tilt / np.sqrt(dimension - 1))
    mean[_axis(eigenvector, dimension)] = 1
    variances = scale * condition ** np.linspace(-0.5, 0.5, dimension)
    return GaussianProblem(mean / np.linalg.norm(mean), np.diag(variances))


def _axis(eigenvector: str, dimension: int) -> int:
    return (dimension - 1, dimension // 2, 0)[EIGENVECTORS.index(eigenvector)]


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
        The `weights`, of length 1, and the `multiplier`, which is the lambda of Equation 3.3.1.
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
            "at such a radius, the adversary can make the two classes the same."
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


def boundary_classifiers(problem: GaussianProblem, points: int = 400) -> tuple[Array, Array]:
    """Trace the edges of the achievable region, at every radius at once (thesis Section 3.3).

    After whitening, a classifier is a unit vector, and its angle to the mean fixes its natural
    error. At that angle robust error grows with |w|^2, a quadratic on a sphere (Equation A.2.14).
    Theorem 3.3.1's family of classifiers traces only a part of this outline.

    Args:
        problem: The two Gaussians.
        points: Each edge gets n classifiers, with n between `points` and twice `points`.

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


def minimise_on_sphere(curvatures: Array, pulls: Array) -> tuple[Array, Array]:
    """Minimise sum(curvatures x^2 - 2 pull x) over unit vectors x, for each row of `pulls`.

    Shapes: curvatures (d,), pulls (n, d). Returns the minimisers (n, d) and the multipliers (n,)
    with (curvatures + multiplier) x = pull and multiplier >= -min(curvatures).
    """
    flattest = np.argmin(curvatures)
    gaps = curvatures - curvatures[flattest]
    # The root can lie very near the pole at -min(curvatures), so bisect the logarithm of its
    # distance from there.
    high = np.maximum(np.linalg.norm(pulls, axis=1), _TINY)
    low = floor = high * _TINY
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low) * np.sqrt(high)
        too_long = np.linalg.norm(pulls / (gaps + middle[:, None]), axis=1) > 1
        low, high = np.where(too_long, middle, low), np.where(too_long, high, middle)
    x = pulls / (gaps + high[:, None])
    # With no pull along the flattest axis there may be no root. That axis then makes up the length.
    rootless = low == floor
    x[rootless, flattest] += np.sqrt(np.maximum(1 - np.sum(x[rootless] ** 2, axis=1), 0))
    return x, high - curvatures[flattest]
