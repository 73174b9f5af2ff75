import numpy as np
import pytest
from matplotlib.path import Path
from scipy.spatial import KDTree

from advsimple.errors import InputError
from advsimple.theory import toy_frontier, toy_problem, toy_region
from advsimple.theory.brute_force import classifier_grid, programmed_frontier

STEPS = 16
GRID = classifier_grid(inputs=4, steps=STEPS)
NOISES = [0, 0.1, 0.25, 0.5, 0.8, 1]


def in_polygon(corners, points):
    """The outline counts as inside, which matters where the region has no area."""
    inside = Path(corners).contains_points(points)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        edge = end - start
        along = ((points - start) @ edge / max(edge @ edge, 1e-30)).clip(0, 1)
        inside |= np.linalg.norm(start + along[:, None] * edge - points, axis=1) < 1e-9
    return inside


@pytest.mark.parametrize("p", NOISES)
def test_region_is_what_a_grid_of_classifiers_fills(p):
    corners, achieved = toy_region(p), toy_problem(p).errors(GRID)
    probes = np.random.default_rng(0).random((2000, 2))
    claimed = np.vstack([corners, probes[in_polygon(corners, probes)]])

    assert in_polygon(corners, achieved).all()
    # Rounding a classifier to the grid moves each error by at most half a step.
    assert KDTree(achieved).query(claimed, p=np.inf)[0].max() <= 0.5 / STEPS


def test_region_is_not_convex():
    deterministic = toy_problem(0.25).errors(classifier_grid(inputs=4, steps=1))
    assert {(0, 1), (1, 1)} <= set(map(tuple, deterministic))
    assert not in_polygon(toy_region(0.25), np.array([[0.25, 1.0]])).any()


@pytest.mark.parametrize("p", NOISES)
def test_frontier_matches_linear_programming(p):
    ends = toy_frontier(p)
    programmed = programmed_frontier(toy_problem(p), points=3)
    assert programmed == pytest.approx(np.linspace(ends[0], ends[-1], 3), abs=1e-7)


@pytest.mark.parametrize("function", [toy_problem, toy_region, toy_frontier])
@pytest.mark.parametrize("p", [-0.1, 1.1, np.nan, "0.1"])
def test_p_must_be_a_probability(function, p):
    with pytest.raises(InputError, match="p must be a finite number from 0 to 1"):
        function(p)
