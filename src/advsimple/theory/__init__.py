"""Chapters 2 and 3 of the thesis: how natural and robust error trade off. See docs/theory.md."""

from advsimple.theory.alignment import (
    efficient_frontier,
    limit_aligned,
    limit_misaligned,
    strongly_aligned,
)
from advsimple.theory.finite import FiniteProblem, mixture
from advsimple.theory.gaussian import GaussianProblem
from advsimple.theory.optimal import (
    frontier_classifiers,
    nash_equilibrium,
    optimal_classifier,
)
from advsimple.theory.region import boundary_classifiers
from advsimple.theory.toy import toy_frontier, toy_problem, toy_region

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
