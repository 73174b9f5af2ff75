import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from advsimple.errors import InputError
from advsimple.theory import (
    GaussianProblem,
    frontier_classifiers,
    nash_equilibrium,
    optimal_classifier,
)
from advsimple.theory.brute_force import (
    integrated_bayes_error,
    random_gaussian_problem,
    searched_classifier,
)

COV = np.diag([4, 1, 0.25])
PROBLEM = GaussianProblem([1, 1, 1], COV)
DIRECTIONS = np.random.default_rng(0).normal(size=(5000, 3))


@pytest.mark.parametrize(
    ("eps", "multiplier", "robust_error"),
    [(0.5, 4.61402, 0.076199), (1, 0.88567, 0.238853), (2, -0.06485, 0.575828)],
)
def test_optimum_solves_equation_3_3_1(eps, multiplier, robust_error):
    found = optimal_classifier(PROBLEM, eps)
    assert found.multiplier == pytest.approx(multiplier, abs=1e-5)
    assert (np.eye(3) + found.multiplier * COV) @ found.weights * eps == pytest.approx([1, 1, 1])
    assert PROBLEM.errors(found.weights, eps)[1] == pytest.approx(robust_error, abs=1e-6)


@pytest.mark.parametrize("eps", [0, 1e-300, 1e-20])
def test_without_an_adversary_the_optimum_is_fishers(eps):
    fisher = np.linalg.solve(COV, PROBLEM.mean)
    assert optimal_classifier(PROBLEM, eps).weights == pytest.approx(
        fisher / np.hypot.reduce(fisher)
    )


# Zeros in the mean and ties in the spectrum reach every case outside general position.
@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    mean=st.tuples(*[st.sampled_from([0, 1e-9, -0.5, 1])] * 3).filter(any),
    variances=st.tuples(*[st.sampled_from([0.1, 1, 4])] * 3),
    eps=st.floats(0, 4),
)
def test_no_search_beats_the_optimum(mean, variances, eps):
    problem = GaussianProblem(mean, np.diag(variances))
    weights = optimal_classifier(problem, eps).weights
    rival = searched_classifier(problem, eps, DIRECTIONS)
    assert np.linalg.norm(weights) == pytest.approx(1)
    assert problem.errors(weights, eps)[1] <= problem.errors(rival, eps)[1] + 1e-12


def test_an_eigenvector_is_optimal_only_until_noise_is_the_better_bet():
    problem = GaussianProblem([0, 1, 0], COV)
    # Equation 3.3.1 has a root while eps < 1 / (1 - 1/4).
    assert optimal_classifier(problem, 1.3).weights == pytest.approx([0, 1, 0])
    weights, multiplier = optimal_classifier(problem, 2)
    assert multiplier == pytest.approx(-1 / 4)
    assert np.abs(weights) == pytest.approx([np.sqrt(5) / 3, 2 / 3, 0])
    assert problem.errors(weights, 2)[1] < problem.errors(problem.mean, 2)[1]


@pytest.mark.parametrize("mean", [[1, 1, 1], [0, 1, 1], [0, 1, 0]])
@pytest.mark.parametrize("eps", [0.5, 3])
def test_frontier_is_efficient_and_complete(mean, eps):
    problem = GaussianProblem(mean, COV)
    frontier = problem.errors(frontier_classifiers(problem, eps), eps)
    advantage = frontier[:, None] - problem.errors(DIRECTIONS, eps)
    step = np.abs(np.diff(frontier, axis=0)).max()

    assert advantage.min(axis=-1).max() < 1e-12
    # Each rival is matched in both errors by some point, up to the spacing of the points.
    assert advantage.max(axis=-1).min(axis=0).max() <= step + 1e-12


@pytest.mark.parametrize("eps", [0, 0.3, 0.95])
def test_neither_player_can_improve_on_the_equilibrium(eps):
    problem = random_gaussian_problem(np.random.default_rng(1), dimension=2)
    weights, attacked, error = nash_equilibrium(problem, eps)
    assert np.linalg.norm(attacked.mean - problem.mean) == pytest.approx(eps)
    assert attacked.errors(weights, 0)[0] == pytest.approx(problem.errors(weights, eps)[1])
    # The quadrature's cells are about 0.01 wide, and its error is of second order.
    assert integrated_bayes_error(attacked) == pytest.approx(error, abs=1e-4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: optimal_classifier(PROBLEM, np.inf), "eps"),
        (lambda: frontier_classifiers(PROBLEM, 1, points=1), "points"),
        (lambda: nash_equilibrium(PROBLEM, 2), "below the length of the mean"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
