"""The kernels of Table 4.1, and the base class of a user's own. See docs/svm.md."""

from advsimple.kernels.base import Kernel
from advsimple.kernels.polynomial import Linear, Polynomial
from advsimple.kernels.radial import RBF, Laplace

__all__ = ["RBF", "Kernel", "Laplace", "Linear", "Polynomial"]
