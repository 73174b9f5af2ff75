"""The ledger, which checks and keeps what the attacks find on one block of images."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from advsimple.attacks.evaluation import Evaluation
from advsimple.attacks.search import Best
from advsimple.attacks.victim import Victim, leads_of
from advsimple.runtime.block_sizes import sizes_for
from advsimple.threat import Threat

# SplitMix64 (Steele, Lea and Flood, 2014), whose constants wrap around in int64.
_STRIDE = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = (30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64), (31, 1)
_BITS = 23
_QUERIES_PER_STEP, _FEWEST_STEPS = 32, 12


@dataclass(frozen=True)
class Budget:
    """How much work an attack may do."""

    steps: int
    restarts: int
    # Whether to go on to each image's nearest error, once it is broken.
    distances: bool
    # Plain PGD's step, if not its default.
    step_size: float | None = None
    # Whether the user named the attack. It then also runs where the suite would skip it.
    by_name: bool = False


Attack = Callable[["Ledger", Budget], None]


@dataclass
class Pool:
    """Examples to start attacks from. Each is an error for any label but its predicted class."""

    victim: Victim
    points: Tensor

    @cached_property
    def predicted(self) -> Tensor:
        scores = self.victim.scores(self.points)
        return scores.sign() if scores.ndim == 1 else scores.argmax(1)


class Ledger:
    """Each image's nearest verified error, and its lowest-margin point, so far.

    Only `offer` can mark an image as broken, and it checks the example. `rows` index `x`.
    """

    def __init__(
        self,
        victim: Victim,
        threat: Threat,
        x: Tensor,
        y: Tensor,
        eps: float,
        seed: int = 0,
        pool: Pool | None = None,
    ) -> None:
        self.victim, self.threat, self.x, self.y, self.eps = victim, threat, x, y, eps
        self.seed, self.scores, self._slack = seed, victim.scores(x), threat.slack(x)
        self.margin = victim.clean_margins(x, y, self.scores)
        victim.check_precision(x, y, self.margin)
        # The costs are the distance to the nearest error, and the lowest margin within the ball.
        self.nearest, self.worst = Best(x, torch.float64), Best(x, torch.float64)
        self.distance, self.lowest = self.nearest.cost, self.worst.cost
        self.distance.masked_fill_(~(self.margin > 0), 0)
        # A settled image needs no more search. `Evaluation` defines stalled and unfinished.
        self.settled = self.margin <= 0
        self.stalled, self.unfinished = torch.zeros(2, len(x), dtype=torch.bool, device=x.device)
        # Whether a closed form has given every answer.
        self.is_solved, self._pool = False, pool or Pool(victim, x)
        self._broken_by: list[str | None] = [None] * len(x)
        self._passes: dict[str, int] = {}
        self._warnings: list[str] = []
        # Attacks aim just inside the ball, so that rounding cannot carry a point outside.
        # Rounding at most doubles a change, so half the radius is always safe.
        rounding = torch.finfo(x.dtype).eps * max(1.0, float(x.abs().max()))
        self.inner_eps = max(eps / 2, eps * (1 - 1e-5) - rounding)

    def run(self, name: str, attack: Attack, budget: Budget) -> None:
        """Let `attack` work, and note what it broke and what it cost."""
        standing, before = self.distance > self.eps, self.victim.passes
        lowest = self.lowest.clone()
        attack(self, budget)
        if self.victim.missed_fault():
            attack(self, budget)
        if self.victim.random:
            # A search stops only well past the boundary, so its best point may be wrong already.
            rows = (self.lowest < lowest).nonzero()[:, 0]
            self.offer(rows, self.worst.points[rows])
        self._passes[name] = self._passes.get(name, 0) + self.victim.passes - before
        for row in (standing & (self.distance <= self.eps)).nonzero()[:, 0].tolist():
            self._broken_by[row] = name

    def start_again(self, threat: Threat) -> None:
        """Forget all points found so far, and go on under a narrower `threat`."""
        self.threat, self.settled = threat, self.margin <= 0
        for best in (self.nearest, self.worst):
            best.points.copy_(self.x)
            best.cost.masked_fill_(self.margin > 0, torch.inf)

    def suspect(self, evidence: str) -> None:
        """Put every image's gradients in doubt, and tell the user why."""
        self._warnings.append(evidence)

    def correct(self) -> Tensor:
        return (self.margin > 0).nonzero()[:, 0]

    def unsettled(self) -> Tensor:
        return (~self.settled).nonzero()[:, 0]

    def unbroken(self) -> Tensor:
        return (~self.settled & (self.distance > self.eps)).nonzero()[:, 0]

    def doubtful(self) -> Tensor:
        """Return the unbroken images on which the gradient attacks cannot be trusted."""
        rows = self.unbroken()
        return rows if self._warnings else rows[self.stalled[rows]]

    def to_shorten(self, budget: Budget) -> Tensor:
        """Return the images for which a nearer error would change the result."""
        return self.correct() if budget.distances and not self.is_solved else self.unbroken()

    def affordable_steps(self, budget: Budget) -> int:
        """Return the steps for a search, which are fewer if each gradient costs many queries."""
        scaled = max(_FEWEST_STEPS, budget.steps * _QUERIES_PER_STEP // self.victim.queries)
        return budget.steps if budget.by_name else min(budget.steps, scaled)

    def nearest_others(self, rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Return the distances to the nearest examples that are errors for `rows`, and the points.

        The shapes are (N, count) and (N, count, d). Where there are too few, a distance is inf.
        """
        pool, power, found = self._pool, 2 if self.threat.norm == "l2" else torch.inf, []
        # L2 distances come from a matrix product, whose terms cancel far from the origin.
        centre = pool.points[0].double() if power == 2 else pool.points[0]
        centred = pool.points - centre
        for some in rows.split(max(1, sizes_for(self.x).elements // len(pool.points))):
            apart = torch.cdist(self.x[some] - centre, centred, power)
            apart = apart.where(pool.predicted != self.y[some, None], torch.inf)
            found.append(apart.topk(min(count, len(pool.points)), largest=False))
        apart, places = map(torch.cat, zip(*found, strict=True))
        return apart, pool.points[places]

    def problem(self, rows: Tensor) -> tuple[Victim, Threat, Tensor, Tensor]:
        return self.victim, self.threat, self.x[rows], self.y[rows]

    def noise(self, rows: Tensor, *stream: object, count: int | None = None) -> Tensor:
        """Return a normal number for each pixel. The image, seed and `stream` determine them."""
        prints = self._fingerprints[rows]
        return normal(prints, count or self.x.shape[1], self.seed, *stream).to(self.x)

    @cached_property
    def _fingerprints(self) -> Tensor:
        return fingerprints(self.x)

    def offer(self, rows: Tensor, points: Tensor) -> None:
        """Keep those `points` that are closer than the best so far and really are errors."""
        # A point that fails may lie within rounding of the boundary, so it is tried further out.
        for share, length in ((0.0, 0.0), (2e-3, 0.0), (2e-3, self._slack)):
            x = self.x[rows]
            change = points - x
            extra = share + (length / self.threat.size(change)).nan_to_num(0, 0)
            tried = self.threat.clip(torch.addcmul(points, change, extra[:, None]))
            size = self.threat.size(tried.double() - x.double())
            useful = ((size < self.distance[rows]) & (size > 0)).nonzero()[:, 0]
            if not len(useful):
                return
            rows, points, tried, size = rows[useful], points[useful], tried[useful], size[useful]
            wrong = self.victim.fooled(tried, self.y[rows])
            self.nearest.update(rows, tried, size.where(wrong, torch.inf))
            failed = (~wrong).nonzero()[:, 0]
            rows, points = rows[failed], points[failed]

    def report(self, rows: Tensor, points: Tensor, margin: Tensor | None = None) -> Tensor:
        """Offer `points` within the ball. Return a mask of the points with a new lowest margin.

        If `margin` is given, only the points whose margin is not positive are checked as errors.
        """
        if margin is None:
            self.offer(rows, points)
            margin = self.victim.margins(points, self.y[rows])
        else:
            self.offer(rows[margin <= 0], points[margin <= 0])
        return self.worst.update(rows, points, margin)

    def result(self) -> Evaluation:
        robust, correct = self.distance > self.eps, self.margin > 0
        label, broken = self.y.clamp(min=0), correct & ~robust
        prediction = label.where(correct, _rival(self.scores, self.y))
        adversarial_label = prediction.where(~broken, 1 - label)
        if self.scores.ndim == 2 and broken.any():
            scores = self.victim.scores(self.nearest.points[broken])
            adversarial_label[broken] = _rival(scores, self.y[broken])
        first_attacks = zip(self._broken_by, robust.tolist(), strict=True)
        return Evaluation(
            correct=correct,
            margin=self.margin,
            robust=robust,
            adversarial=torch.where(robust[:, None], self.worst.points, self.nearest.points),
            found_distance=self.distance,
            label_index=label,
            prediction_index=prediction,
            adversarial_index=adversarial_label,
            stalled=self.stalled & robust,
            unfinished=self.unfinished & robust,
            broken_by=[None if holds else name for name, holds in first_attacks],
            passes=self._passes,
            warnings=self._warnings,
            norm=self.threat.norm,
            eps=self.eps,
        )


def _rival(scores: Tensor, y: Tensor) -> Tensor:
    """Return the leading wrong class, from 0 to K - 1."""
    return (y < 0).long() if scores.ndim == 1 else leads_of(scores, y).argmin(1)


def fingerprints(x: Tensor) -> Tensor:
    """Return a hash (N,) of each row of `x`."""
    return _mixed(x.float().contiguous().view(torch.int32) + _counters(x.shape[1], x)).sum(1)


def normal(prints: Tensor, count: int, *stream: object) -> Tensor:
    """Return `count` standard normal numbers for each fingerprint, on its device.

    An image's random numbers therefore do not depend on its batch. Each `stream`, such as a seed,
    a purpose and a step, gives different numbers.
    """
    keys = _mixed(prints ^ random.Random(repr(stream)).getrandbits(63))
    bits = _mixed(keys[:, None] + _counters(count, prints)) & (2**_BITS - 1)
    return torch.special.ndtri((bits.float() + 0.5) / 2**_BITS)


def _counters(count: int, like: Tensor) -> Tensor:
    return torch.arange(1, count + 1, device=like.device) * _STRIDE


def _mixed(state: Tensor) -> Tensor:
    for shift, factor in _ROUNDS:
        # The mask clears the sign bits that a signed shift brings in.
        state = (
            (state >> shift).bitwise_and_(2 ** (64 - shift) - 1).bitwise_xor_(state).mul_(factor)
        )
    return state
