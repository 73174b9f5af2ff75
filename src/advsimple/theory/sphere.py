"""The global minimum of a quadratic on the unit sphere, found by bisection (Corollary 3.3.4)."""

import numpy as np

from advsimple.theory.arguments import Array

_TINY = 1e-100
_BISECTIONS = 64  # enough to narrow a ratio of 1 / _TINY down to rounding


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
