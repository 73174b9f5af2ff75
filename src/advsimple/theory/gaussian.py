"""Linear classifiers on two symmetric Gaussians, under L2 attack (Sections 3.1 and A.1)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr

from advsimple.errors import InputError
from advsimple.theory.arguments import Array, finite_array, require_number

EIGENVECTORS = ("maximal", "middle", "minimal")
# The largest eigenvalues in each panel of Figure 3.3.1.
PRINTED_SCALES = {
    "maximal": (1, 10, 100, 1000),
    "middle": (1, 10, 100, 1000),
    "minimal": (10, 50, 100, 1000),
}
_ROUNDING = 1e-10  # relative differences below this count as zero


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
