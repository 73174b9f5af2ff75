"""Measurements that bear on the claims of Chapters 2 and 3, which `claims.py` judges."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from advsimple.theory import brute_force
from advsimple.theory.finite import Array, efficient_frontier, mixture, toy_problem
from advsimple.theory.gaussian import (
    PRINTED_SCALES,
    GaussianProblem,
    frontier_classifiers,
    nash_equilibrium,
    printed_problem,
)

_TIE = 1e-12  # errors closer than this differ by rounding alone
_EPS = 0.5  # half the length of every mean here
_DIMENSIONS = (2, 3, 8)


class Evidence(NamedTuple):
    quantity: str
    case: str
    value: float


def theory_evidence(seed: int) -> list[Evidence]:
    sources = (_mixtures, _closed_forms, _rankings, _frontiers, _equilibria)
    generators = np.random.default_rng(seed).spawn(len(sources))
    seeded = (row for source, rng in zip(sources, generators, strict=True) for row in source(rng))
    return [*_toy(), *seeded, *_scalings()]


def _toy() -> Iterator[Evidence]:
    grid = brute_force.classifier_grid(inputs=4, steps=8)
    ignores_x1 = np.all(grid[:, :2] == grid[:, 2:], axis=(1, 2))
    for p in (0.01, 0.1, 0.25, 0.5, 0.9):
        case, problem = f"p = {p}", toy_problem(p)
        natural, robust = problem.errors(grid).T
        most_accurate = natural <= natural.min() + _TIE
        yield Evidence("toy_robust_error_of_most_accurate", case, robust[most_accurate].min())
        yield Evidence("toy_gap_without_x1", case, np.abs(robust - natural)[ignores_x1].max())
        frontier = brute_force.programmed_frontier(problem, points=7)
        yield Evidence("toy_frontier_extent", case, np.ptp(frontier, axis=0).min())
        chord = np.linspace(frontier[0], frontier[-1], len(frontier))
        yield Evidence("toy_frontier_off_chord", case, np.abs(frontier - chord).max())


def _mixtures(rng: Generator) -> Iterator[Evidence]:
    for index in range(5):
        case, problem = f"problem {index}", brute_force.random_finite_problem(rng, inputs=20)
        robust = brute_force.programmed_frontier(problem, points=12)[:, 1]
        yield Evidence("frontier_second_difference", case, np.diff(robust, 2).min())
        first, second = rng.dirichlet([0.3, 0.3], size=(2, 200, len(problem.joint)))
        weight = rng.random()
        chord = (1 - weight) * problem.errors(first) + weight * problem.errors(second)
        excess = problem.errors(mixture(first, second, weight)) - chord
        yield Evidence("mixture_excess", case, excess[:, 1].max())


def _closed_forms(rng: Generator) -> Iterator[Evidence]:
    samples = 100_000
    for dimension, bias in itertools.product(_DIMENSIONS, (0.0, 0.7)):
        problem = brute_force.random_gaussian_problem(rng, dimension)
        weights = problem.mean + rng.normal(size=dimension) / dimension
        exact = problem.errors(weights, _EPS, bias)
        seen = brute_force.sampled_errors(problem, weights, _EPS, bias, samples=samples, rng=rng)
        deviations = np.abs(seen - exact) / np.sqrt(exact * (1 - exact) / samples)
        yield Evidence("sampling_deviation", f"d = {dimension}, b = {bias}", deviations.max())


def _rankings(rng: Generator) -> Iterator[Evidence]:
    for dimension in _DIMENSIONS:
        case, general = f"d = {dimension}", brute_force.random_gaussian_problem(rng, dimension)
        isotropic = GaussianProblem(general.mean, np.eye(dimension))
        weights = rng.normal(size=(500, dimension))
        yield Evidence("discordant_general", case, _discordant(general.errors(weights, _EPS)))
        yield Evidence("discordant_isotropic", case, _discordant(isotropic.errors(weights, _EPS)))
        with_constant = np.vstack([isotropic.errors(weights, eps=2), [0.5, 0.5]])
        yield Evidence("frontier_size_with_constant", case, len(efficient_frontier(with_constant)))


def _discordant(errors: Array) -> float:
    """Return the share of pairs of classifiers that the two errors rank in opposite order."""
    change = errors[:, None] - errors
    opposite = (change[..., 0] > _TIE) & (change[..., 1] < -_TIE)
    return 2 * opposite.sum() / (len(errors) * (len(errors) - 1))


def _frontiers(rng: Generator) -> Iterator[Evidence]:
    # The larger radius exceeds the mean's length, which makes lambda negative.
    for dimension, eps in itertools.product(_DIMENSIONS, (_EPS, 3 * _EPS)):
        case = f"d = {dimension}, eps = {eps}"
        problem = brute_force.random_gaussian_problem(rng, dimension)
        frontier = problem.errors(frontier_classifiers(problem, eps, points=40), eps)
        candidates = rng.normal(size=(10_000, dimension))
        advantage = np.min(frontier[:, None] - problem.errors(candidates, eps), axis=-1)
        yield Evidence("advantage_over_frontier", case, advantage.max())
        yield Evidence("frontier_step", case, np.min(np.diff(frontier, axis=0) * [1, -1]))
        ends = _searched_ends(problem, eps, candidates)
        yield Evidence("frontier_end_mismatch", case, np.abs(ends - frontier[[0, -1]]).max())
        yield Evidence("searched_tradeoff", case, np.min((ends[1] - ends[0]) * [1, -1]))


def _searched_ends(problem: GaussianProblem, eps: float, candidates: Array) -> Array:
    """Return the errors (2, 2) of the most accurate and the most robust classifier found."""
    found = [brute_force.searched_classifier(problem, radius, candidates) for radius in (0, eps)]
    return problem.errors(found, eps)


def _equilibria(rng: Generator) -> Iterator[Evidence]:
    for eps in (0.1, 0.5, 0.9):
        case, problem = f"eps = {eps}", brute_force.random_gaussian_problem(rng, dimension=2)
        weights, attacked, _ = nash_equilibrium(problem, eps)
        shift = float(np.linalg.norm(attacked.mean - problem.mean))
        yield Evidence("equilibrium_overshoot", case, shift - eps)
        # The most error that the adversary can cause, minus the least that any classifier can have.
        gap = problem.errors(weights, eps)[1] - brute_force.integrated_bayes_error(attacked)
        yield Evidence("equilibrium_gap", case, abs(gap))


def _scalings() -> Iterator[Evidence]:
    """On Figure 3.3.1's problems, take misalignment as the distance between the frontier's ends."""
    lengths = {}
    for eigenvector, scales in PRINTED_SCALES.items():
        for scale in scales:
            problem = printed_problem(eigenvector, scale)
            accurate, robust = problem.errors(frontier_classifiers(problem, 1, points=2), eps=1)
            lengths[eigenvector, scale] = float(np.linalg.norm(accurate - robust))
        for small, large in itertools.pairwise(scales):
            growth = lengths[eigenvector, large] - lengths[eigenvector, small]
            case = f"{eigenvector} eigenvector, scale {small} to {large}"
            yield Evidence("misalignment_growth", case, growth)
    predicted_worst = lengths.pop(("maximal", min(PRINTED_SCALES["maximal"])))
    for (eigenvector, scale), length in lengths.items():
        case = f"{eigenvector} eigenvector, scale {scale}"
        yield Evidence("misalignment_lead", case, predicted_worst - length)
