import mpmath
import numpy as np
import pytest

from advsimple.errors import InputError
from advsimple.theory import GaussianProblem
from advsimple.theory.brute_force import sampled_errors
from advsimple.theory.gaussian import log_spaced_problem

PROBLEM = GaussianProblem([0.8, -0.5], [[2.0, 0.7], [0.7, 0.6]])


@pytest.mark.parametrize(("eps", "bias"), [(0, 0), (0.4, 0), (0.4, -1.3), (2, 0.6)])
def test_errors_match_attacked_samples(eps, bias):
    weights, samples = np.array([1.0, -3.0]), 200_000
    rng = np.random.default_rng(0)
    seen = sampled_errors(PROBLEM, weights, eps, bias, samples=samples, rng=rng)
    standard_errors = np.sqrt(seen * (1 - seen) / samples)
    assert np.all(np.abs(PROBLEM.errors(weights, eps, bias) - seen) < 4 * standard_errors)


@pytest.mark.parametrize("snr", [9, 30, 1000])
@pytest.mark.parametrize("bias", [0, 3])
def test_errors_keep_their_digits_far_into_the_tail(snr, bias):
    problem = GaussianProblem([snr, 0], np.eye(2))
    exact = [(mpmath.ncdf(e - snr - bias) + mpmath.ncdf(e - snr + bias)) / 2 for e in (0, 2)]

    logs = [float(mpmath.log(error)) for error in exact]
    assert problem.log_errors([1, 0], 2, bias) == pytest.approx(logs, rel=1e-13)
    assert problem.errors([1, 0], 2, bias) == pytest.approx(np.float64(exact), rel=1e-11, abs=0)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_errors_ignore_the_scale_of_the_classifier(scale):
    weights, bias = np.array([[1.0, -3.0], [0.2, 0.1]]), np.array([0.5, -1.0])
    one_by_one = np.array([PROBLEM.errors(w, 0.3, b) for w, b in zip(weights, bias, strict=True)])
    assert PROBLEM.errors(scale * weights, 0.3, scale * bias) == pytest.approx(one_by_one)


def test_a_large_bias_gives_a_constant_classifier():
    assert PROBLEM.errors([1, 1], 0.5, bias=1e3) == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("mean", "variances", "expected"),
    [
        ([1, 1, 0], [4, 2, 1], True),
        ([1, 0, 0], [4, 2, 1], False),
        ([0, 1, 1], [4, 2, 1], False),
        ([0, 1, 1], [4, 4, 1], True),
        ([1, 1, 0], [4, 4, 1], False),
    ],
)
def test_general_position_survives_a_rotation(mean, variances, expected):
    rotation, _ = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))
    problem = GaussianProblem(rotation @ mean, rotation * variances @ rotation.T)
    assert problem.in_general_position is expected


@pytest.mark.parametrize(("name", "variance"), [("minimal", 0.3), ("middle", 3), ("maximal", 30)])
def test_log_spaced_problem_tilts_the_named_eigenvector(name, variance):
    problem = log_spaced_problem(name, scale=3, dimension=5, condition=100, tilt=0.75)
    assert problem.mean.max() == pytest.approx(np.cos(np.arctan(0.75)))
    assert problem.cov.diagonal()[problem.mean.argmax()] == pytest.approx(variance)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: GaussianProblem([1], [[1]]), "d >= 2"),
        (lambda: GaussianProblem([0, 0], np.eye(2)), "mean must not be zero"),
        (lambda: GaussianProblem([1, np.inf], np.eye(2)), "mean must be finite"),
        (lambda: GaussianProblem([1, 0], np.eye(3)), "cov must have shape"),
        (lambda: GaussianProblem([1, 0], [[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: GaussianProblem([1, 0], np.ones((2, 2))), "positive definite"),
        (lambda: PROBLEM.errors([1, 0], -1), "eps"),
        (lambda: PROBLEM.errors([1, 0, 0], 1), "weights must have shape"),
        (lambda: PROBLEM.errors([[1, 0], [0, 0]], 1), "weights must not be zero"),
        (lambda: PROBLEM.errors([1, 0], 1, [0, 1]), "bias"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
