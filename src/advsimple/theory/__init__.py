"""Chapters 2 and 3 of the thesis: how natural and robust error trade off (docs/library.md)."""

from advsimple.theory.finite import (
    FiniteProblem,
    efficient_frontier,
    limit_aligned,
    limit_misaligned,
    mixture,
    strongly_aligned,
    toy_frontier,
    toy_problem,
    toy_region,
)
from advsimple.theory.gaussian import (
    GaussianProblem,
    boundary_classifiers,
    frontier_classifiers,
    nash_equilibrium,
    optimal_classifier,
)

__all__ = [
    "FiniteProblem",
    "GaussianProblem",
    "boundary_classifiers",
    "efficient_frontier",
    "frontier_classifiers",
    "limit_aligned",
    "limit_misaligned",
    "mixture",
    "nash_equilibrium",
    "optimal_classifier",
    "strongly_aligned",
    "toy_frontier",
    "toy_problem",
    "toy_region",
]
