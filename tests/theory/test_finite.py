import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from advsimple.errors import InputError
from advsimple.theory import FiniteProblem, mixture
from advsimple.theory.brute_force import random_finite_problem


def test_robust_error_is_that_of_the_worst_attacked_distribution():
    rng = np.random.default_rng(0)
    joint = rng.dirichlet(np.ones(9)).reshape(3, 3)
    reachable = np.array([[1, 1, 0], [0, 1, 0], [1, 1, 1]])
    classifier = rng.dirichlet(np.ones(3), size=3)
    cells = list(np.ndindex(3, 3))

    def error(moves):
        return sum(
            joint[x, y] * (1 - classifier[moved, y])
            for (x, y), moved in zip(cells, moves, strict=True)
        )

    attacks = itertools.product(*(np.flatnonzero(reachable[x]) for x, _ in cells))
    expected = error([x for x, _ in cells]), max(map(error, attacks))
    assert FiniteProblem(joint, reachable).errors(classifier) == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=40)
@given(seed=st.integers(0, 1000), weight=st.floats(0, 1))
def test_mixing_averages_natural_error_and_at_most_averages_robust_error(seed, weight):
    rng = np.random.default_rng(seed)
    problem = random_finite_problem(rng, inputs=6)
    first, second = rng.dirichlet([0.5, 0.5], size=(2, 6))
    mean = (1 - weight) * problem.errors(first) + weight * problem.errors(second)

    natural, robust = problem.errors(mixture(first, second, weight))

    assert natural == pytest.approx(mean[0])
    assert natural <= robust <= mean[1] + 1e-12


UNIFORM = np.full((2, 2), 0.25)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: FiniteProblem([0.5, 0.5], np.eye(2)), "joint must have shape"),
        (lambda: FiniteProblem(np.eye(2), np.eye(2)), "sum to 1"),
        (lambda: FiniteProblem(UNIFORM, np.eye(3)), "reachable must have shape"),
        (lambda: FiniteProblem(UNIFORM, 1 - np.eye(2)), "stay where it is"),
        (lambda: FiniteProblem(UNIFORM, np.eye(2)).errors(np.eye(3)), "must end in the shape"),
        (lambda: FiniteProblem(UNIFORM, np.eye(2)).errors(UNIFORM), "label probabilities"),
        (lambda: mixture(np.eye(2), np.eye(3), 0.5), "Cannot mix"),
        (lambda: mixture(np.eye(2), np.eye(2), 1.5), "weight"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
