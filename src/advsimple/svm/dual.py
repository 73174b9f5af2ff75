"""The soft-margin dual, solved by working sets.

In terms of beta = y alpha: maximise y.beta - beta.K.beta / 2, with sum(beta) = 0 and
0 <= y_i beta_i <= C w_i, for weights w. Each round optimises the free coefficients and some of
those at their bounds, then updates all scores with one weighted sum of kernel rows. Where rounds
make slow progress, Newton steps come between them.
"""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch

from advsimple.errors import InputError
from advsimple.runtime.progress import Progress
from advsimple.svm.gram import Gram
from advsimple.svm.steps import NewtonSchedule, improve_block, newton_step
from advsimple.svm.working_set import Outputs, WorkingSet

_STEPS_PER_COEFFICIENT, _FEWEST_STEPS = 4, 2048
_BLOCK_TOLERANCE = 0.2
# Above this share of support vectors in a random block, most kernel rows will be needed.
_DENSE_SHARE = 0.8
# A hard margin below this fraction of the largest |phi(x)| counts as none.
_SMALLEST_MARGIN = 1e-4
# The rounds aim at this share of the tolerance. The rest is left for rounding errors.
AIM = 0.8
# An audit rechecks convergence in float64. The solver gives up float32 after this many failed
# audits, or once a score's rounding error is this large.
_AUDITS, _MOST_ROUNDING = 5, 0.1


@dataclass(frozen=True)
class Solution:
    C: float
    beta: np.ndarray
    bias: float
    # The scores of all points, the held-out ones included, and their `Outputs.drift`.
    scores: np.ndarray
    drift: np.ndarray
    weight_norm: float
    duality_gap: float
    violation: float
    converged: bool
    rounds: int

    def summary(self) -> dict[str, float]:
        names = ("C", "weight_norm", "duality_gap", "violation", "converged", "rounds")
        counted = {"support_vectors": int(np.count_nonzero(self.beta))}
        return {name: getattr(self, name) for name in names} | counted


def duality_gap(
    C: float, beta: np.ndarray, squared_norm: float, margins: np.ndarray, weights: np.ndarray
) -> float:
    """Return (primal - dual) / primal, at the multiple of the model with the least primal loss.

    Every multiple predicts alike. At a large C, the model's own loss would be mostly that of
    margins which fall short of 1 by less than the tolerance.
    """
    right = margins > 1e-12
    order = np.argsort(margins[right])[::-1]
    positive, shares = margins[right][order], weights[right][order]
    if math.isinf(C):
        if len(positive) < len(margins):
            return 1.0
        primal = squared_norm / 2 / positive[-1] ** 2
    else:
        # Divided by the k-th largest margin, the model has a hinge loss only on smaller ones.
        smaller = _sums_after(shares) + weights[~right].sum()
        their_sum = _sums_after(shares * positive) + (weights * margins)[~right].sum()
        hinges = smaller - their_sum / positive
        with np.errstate(over="ignore"):
            losses = squared_norm / 2 / positive**2 + C * hinges.clip(min=0)
        own_hinge = float((weights * (1 - margins).clip(min=0)).sum())
        primal = losses.min(initial=squared_norm / 2 + C * own_hinge)
    return float(1 - (np.abs(beta).sum() - squared_norm / 2) / max(primal, 1e-300))


def _sums_after(values: np.ndarray) -> np.ndarray:
    return np.append(np.cumsum(values[:0:-1])[::-1], 0)[: len(values)]


class ConvergenceWarning(UserWarning):
    """The solver stopped before it met its tolerance."""


class DualSolver:
    """Each `solve` starts from the last one's solution, and shares its kernel rows."""

    def __init__(
        self,
        gram: Gram,
        y: np.ndarray,
        tolerance: float,
        max_rounds: int,
        weights: np.ndarray | None = None,
    ) -> None:
        self.gram, self._tolerance, self._max_rounds = gram, tolerance, max_rounds
        self._y = y.astype(np.float64)
        self._weights = np.ones(len(y)) if weights is None else weights
        self._beta, self._outputs = np.zeros(len(y)), Outputs(gram)

    def solve(self, C: float, held_out: int = 0, start: Solution | None = None) -> Solution:
        """Fit all points but the first `held_out`, which are only scored."""
        if start is not None:
            self._beta = start.beta.copy()
            self._outputs.reset(start.scores - start.bias, start.drift)
        self._set_bounds(C, held_out)
        self._rescale(C)
        if self.gram.whole is not None:
            self._improve_all(self.gram.whole)
        progress, rounds, audits, stuck = Progress(f"SVM with C = {C:g}"), 0, 0, False
        block, aim = WorkingSet(self.gram, len(self._y)), AIM * self._tolerance
        schedule = NewtonSchedule()
        while rounds < self._max_rounds:
            residual, rising, falling = self._residuals()
            violation = float(rising.max() - falling.min())
            if violation < aim or stuck:
                self._outputs.sample(self._beta)
                # A few more rounds cost less than recomputing every output near the margin.
                errors = self._outputs.error_bounds()
                room = self._tolerance - 2 * errors.max() - self._final_rounding()
                if not stuck and self._tolerance / 8 < room <= violation:
                    aim = AIM * room
                    continue
                audits += 1
                if self._audit() < self._tolerance or audits == 2 * _AUDITS:
                    break
                if stuck or audits == _AUDITS:
                    self._widen()
                stuck = False
                continue
            if block.matrix.itemsize != self.gram.points.element_size():
                block = WorkingSet(self.gram, len(self._y))
            if self._beta.any():
                block.choose(rising, falling, self._bias())
            else:
                block.draw(self._y, held_out)
            goal = max(0.6 * aim, _BLOCK_TOLERANCE * violation)
            stuck, steps = self._improve(block, residual, goal)
            free, size = np.flatnonzero(self._free()[block.members]), len(block.members)
            cost = steps * size, len(free), violation / aim, self.gram.spare_bytes()
            # If SMO has met its goal, it needs no help.
            if steps == _most_steps(block) and schedule.is_due(*cost):
                self._newton(block, free)
            if self._outputs.rounding(self._beta) > _MOST_ROUNDING:
                self._widen()
            if math.isinf(C) and violation > 1:
                self._require_margin()
                self._rescale(C)
            if self._outputs.float64_rounding(self._beta) > _MOST_ROUNDING:
                break
            rounds += 1
            progress.report(f"round {rounds}, violation {violation:.2g}")
        if rounds >= self._max_rounds:
            return self._solution(C, held_out, rounds, "Lower C, or raise max_rounds.")
        advice = "Rounding in float64 is the limit: centre and scale x, lower C or raise tolerance."
        return self._solution(C, held_out, rounds, advice)

    def assess(self, beta: np.ndarray, C: float) -> Solution:
        """Judge another solver's coefficients, which may be in float32, as we judge our own."""
        self._set_bounds(C, 0)
        self._beta = np.where(np.abs(beta) > C * (1 - 1e-6), self._y * C, beta)
        self._outputs.recompute(self._beta, np.arange(len(beta)))
        return self._solution(C, 0, 0, "Use the solver 'torch', which can go on in float64.")

    def _set_bounds(self, C: float, held_out: int) -> None:
        limit = float(C) * self._weights
        limit[:held_out] = 0
        self._lower, self._upper = np.where(self._y < 0, -limit, 0), np.where(self._y > 0, limit, 0)

    def _free(self) -> np.ndarray:
        return (self._beta > self._lower) & (self._beta < self._upper)

    def _residuals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return y - K beta: whole, masked to where beta can rise, and to where it can fall."""
        residual = self._y - self._outputs.values
        rising = np.where(self._beta < self._upper, residual, -np.inf)
        return residual, rising, np.where(self._beta > self._lower, residual, np.inf)

    def _bias(self) -> float:
        (residual, rising, falling), free = self._residuals(), self._free()
        return float(residual[free].mean() if free.any() else (rising.max() + falling.min()) / 2)

    def _audit(self) -> float:
        """Return the violation, after recomputing each output whose error could hide one."""
        self._outputs.sample(self._beta)
        while True:
            (_, rising, falling), errors = self._residuals(), self._outputs.error_bounds()
            highest, lowest = rising + errors, falling - errors
            reach = np.maximum(highest - lowest.min(), highest.max() - lowest)
            suspects = ((reach >= self._tolerance) & (errors > 0)).nonzero()[0]
            if not len(suspects):
                return max(float(rising.max() - falling.min()), 0.0) + self._final_rounding()
            self._outputs.recompute(self._beta, suspects)

    def _final_rounding(self) -> float:
        """Return how much the violation may grow when the fitted model adds in another order."""
        return 4 * self._outputs.float64_rounding(self._beta)

    def _widen(self) -> None:
        if self.gram.points.dtype != torch.float64:
            self.gram.widen()
            if not self._final_rounding() < self._tolerance / 100:
                # Rounding has sent the coefficients far astray.
                self._beta[:] = 0
            self._outputs.recompute(self._beta, np.arange(len(self._y)))

    def _improve(self, block: WorkingSet, residual: np.ndarray, goal: float) -> tuple[bool, int]:
        """Optimise the coefficients in `block`. Return whether none moved, and SMO's steps."""
        rows = block.members
        state = self._beta[rows], residual[rows], (self._lower[rows], self._upper[rows])
        found, steps = improve_block(block.matrix, *state, goal, _most_steps(block))
        if not self._beta.any() and np.count_nonzero(found) > _DENSE_SHARE * len(rows):
            self.gram.expect_most_rows()
        return not self._move(rows, found), steps

    def _improve_all(self, matrix: np.ndarray) -> None:
        """Run SMO on all coefficients at once, which usually leaves the rounds nothing to do."""
        state = self._beta, self._residuals()[0], (self._lower, self._upper)
        steps = max(len(matrix), _FEWEST_STEPS)
        found, _ = improve_block(matrix, *state, AIM * self._tolerance, steps)
        if np.isfinite(found).all() and self._outputs.rounding(found) < _MOST_ROUNDING:
            self._beta = found
            self._outputs.recompute(found, np.arange(len(found)))

    def _newton(self, block: WorkingSet, places: np.ndarray) -> None:
        rows = block.members[places]
        residual, bounds = self._residuals()[0][rows], (self._lower[rows], self._upper[rows])
        self._move(rows, newton_step(block.among(places), self._beta[rows], residual, bounds))

    def _move(self, block: np.ndarray, improved: np.ndarray) -> bool:
        change = improved - self._beta[block]
        moved = change.nonzero()[0]
        if not len(moved) or not np.isfinite(change).all():
            return False
        self._beta[block] = improved
        self._outputs.add(block[moved], change[moved])
        if not np.isfinite(self._outputs.values).all():
            self._widen()
            self._outputs.recompute(self._beta, np.arange(len(self._y)))
        return True

    def _squared_norm(self) -> float:
        return max(float((self._beta * self._outputs.values).sum()), 0.0)

    def _rescale(self, C: float) -> None:
        """Scale the coefficients by the best factor that keeps them within their bounds."""
        if not self._beta.any():
            return
        size, limit = np.abs(self._beta), C * self._weights
        factor = min(
            size.sum() / max(self._squared_norm(), 1e-100), C / (size / self._weights).max()
        )
        self._beta = np.clip(self._beta * factor, self._lower, self._upper)
        at_bound = np.abs(self._beta) > limit * (1 - 1e-12)
        self._beta[at_bound] = (self._y * limit)[at_bound]
        self._outputs.scale(factor)

    def _require_margin(self) -> None:
        # Any feasible coefficients give two points, one in each class's convex hull.
        widest = math.sqrt(self._squared_norm()) / max(np.abs(self._beta).sum(), 1e-300)
        if widest <= _SMALLEST_MARGIN * math.sqrt(self.gram.diagonal.abs().max()):
            raise InputError(
                f"the classes are not separable with this kernel (no margin exceeds {widest:.1g}),"
                " so there is no hard-margin SVM. Use a finite C or another kernel."
            )

    def _solution(self, C: float, held_out: int, rounds: int, advice: str) -> Solution:
        _, rising, falling = self._residuals()
        violation = float(rising.max() - falling.min())
        if violation < self._tolerance:
            violation = self._audit()
        bias = self._bias()
        scores, squared_norm = self._outputs.values + bias, self._squared_norm()
        margins, weights = (self._y * scores)[held_out:], self._weights[held_out:]
        gap = duality_gap(C, self._beta, squared_norm, margins, weights)
        if not violation < self._tolerance:
            warnings.warn(
                f"The SVM with C = {C:g} did not converge: its violation is {violation:.2g} and "
                f"its duality gap {gap:.2g}. {advice}",
                ConvergenceWarning,
                stacklevel=6,
            )
        return Solution(
            C=C,
            beta=self._beta.copy(),
            bias=bias,
            scores=scores,
            drift=self._outputs.drift.copy(),
            weight_norm=math.sqrt(squared_norm),
            duality_gap=gap,
            violation=violation,
            converged=violation < self._tolerance,
            rounds=rounds,
        )


def _most_steps(block: WorkingSet) -> int:
    return max(_STEPS_PER_COEFFICIENT * len(block.members), _FEWEST_STEPS)
