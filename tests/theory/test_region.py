import numpy as np
import pytest

from advsimple.theory import GaussianProblem, boundary_classifiers, frontier_classifiers
from advsimple.theory.gaussian import EIGENVECTORS, log_spaced_problem

EPS = 0.6


def outline(problem):
    """Return the natural errors, and the least and the greatest robust error at each."""
    low, high = (problem.errors(weights, EPS) for weights in boundary_classifiers(problem))
    assert low[:, 0] == pytest.approx(high[:, 0])
    assert np.all(np.diff(low[:, 0]) > -1e-12)
    return low[:, 0], low[:, 1], high[:, 1]


@pytest.mark.parametrize(
    ("mean", "variances"),
    [
        ([1, 0.4], [3, 0.5]),
        ([1, 1, 1], [4, 1, 0.25]),
        ([0, 1, 1], [4, 1, 0.25]),
        ([0, 1, 0], [4, 1, 0.25]),
        ([1, 0.5, 0.2], [2, 2, 2]),
    ],
)
def test_random_classifiers_stay_inside_the_outline(mean, variances):
    rng = np.random.default_rng(0)
    rotation, _ = np.linalg.qr(rng.normal(size=(len(mean), len(mean))))
    problem = GaussianProblem(rotation @ mean, rotation * variances @ rotation.T)
    naturals, low, high = outline(problem)

    natural, robust = problem.errors(rng.normal(size=(50_000, len(mean))), EPS).T

    # The outline consists of classifiers, so it cannot be too wide. The slack is for its chords.
    assert np.all(robust > np.interp(natural, naturals, low) - 1e-3)
    assert np.all(robust < np.interp(natural, naturals, high) + 1e-3)


@pytest.mark.parametrize("eigenvector", EIGENVECTORS)
def test_the_frontier_lies_on_the_lower_edge(eigenvector):
    problem = log_spaced_problem(eigenvector, scale=10, dimension=32, condition=1000, tilt=0.2)
    naturals, low, _ = outline(problem)
    natural, robust = problem.errors(frontier_classifiers(problem, EPS), EPS).T
    assert robust == pytest.approx(np.interp(natural, naturals, low), abs=1e-3)
