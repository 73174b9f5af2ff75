"""Projected gradient descent (PGD): plain, adaptive, and on estimated gradients."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.attacks.gradients import MOST_QUERIES, secant_slopes
from advsimple.attacks.ledger import Budget, Ledger
from advsimple.attacks.search import Best, Search
from advsimple.attacks.victim import Victim
from advsimple.models.protocols import HasLinearForm
from advsimple.threat import Threat, unit_scale

THESIS_STEPS = 20
# As in AutoAttack, only the leading wrong classes are aimed at.
_MOST_RIVALS = 9
_FEWEST_TRIAL_STEPS = 5
_MOMENTUM = 0.25
_PATIENCE = 3
# If a gradient costs more queries than this, the suite skips `apgd` for `finite_differences`.
_MOST_QUERIES = 128
# As fractions of the radius: a step this small, or a move this short, ends the search.
_SMALLEST_STEP, _SHORTEST_MOVE = 1 / 50, 1e-3
_STEPS_PER_ESTIMATE, _FEWEST_ESTIMATES = 8, 3
# Estimates move pixels by these shares of their range in turn, which steps over any rounding.
_WIDTHS = (0.1, 0.3, 0.05)


def pgd(ledger: Ledger, budget: Budget) -> None:
    """Run the textbook attack (Madry et al., 2018)."""
    rows = ledger.unbroken()
    if len(rows):
        effort = ledger.inner_eps, budget.steps, budget.step_size
        found = plain_pgd(*ledger.problem(rows), *effort, early_stop=True)
        ledger.report(rows, found)
        # A linear model's gradient vanishes only if the model is constant.
        still = rows[(found == ledger.x[rows]).all(1)]
        if len(still) and not isinstance(ledger.victim.model, HasLinearForm):
            *_, scale = ledger.victim.descent(ledger.x[still], ledger.y[still], "cross_entropy")
            ledger.stalled[still] |= scale == 0


def thesis_examples(victim: Victim, threat: Threat, x: Tensor, y: Tensor, eps: float) -> Tensor:
    """Attack as in Table 4.2. Only the last iterate counts, even if an earlier one was an error."""
    return plain_pgd(victim, threat, x, y, eps, THESIS_STEPS, eps / 10)


def plain_pgd(
    victim: Victim,
    threat: Threat,
    x: Tensor,
    y: Tensor,
    eps: float,
    steps: int,
    step_size: float | None = None,
    early_stop: bool = False,
) -> Tensor:
    """Return the last iterate: step along the normalised gradient, project on the ball, clip.

    The default step is 2.5 eps / steps. With `early_stop`, an image stays at its first error.
    """
    step_size = 2.5 * eps / steps if step_size is None else step_size
    current, search, ball = x, Search(x), Threat(threat.norm, box=False)
    for _ in range(steps):
        margin, _, direction, _ = victim.descent(current, y[search.rows], "cross_entropy")
        current, direction = search.keep((margin > 0) | (not early_stop), current, direction)
        if not search:
            break
        origin = x[search.rows]
        change = current - origin + step_size * ball.unit_step(origin, direction)
        excess = (eps / ball.size(change)[:, None]).nan_to_num(1.0).clamp(max=1)
        current = threat.clip(origin + ball.shrink(change, excess))
        search.record(search.points, current)
    return search.points


def apgd(ledger: Ledger, budget: Budget) -> None:
    """Descend with a step that adapts to each image, after APGD (Croce and Hein, 2020).

    The first run starts at the image. Later runs start at random, and aim at the easiest classes.
    """
    if ledger.victim.queries > _MOST_QUERIES and not budget.by_name:
        return
    steps, rivals = budget.steps, None
    logits = ledger.scores.ndim == 2 and not ledger.victim.analytic
    goal = "cross_entropy" if logits else "surrogate"
    for attempt in range(budget.restarts):
        rows = ledger.unbroken()
        if not len(rows):
            return
        start = ledger.x[rows]
        if attempt:
            start = ledger.threat.furthest(
                start, ledger.noise(rows, "start", attempt), ledger.inner_eps
            )
        rival = None if rivals is None else rivals[rows, (attempt - 1) % rivals.shape[1]]
        found, stalled, unfinished = descend(ledger, rows, steps, start, goal, rival)
        lower = ledger.report(rows, found.points, found.cost)
        ledger.unfinished[rows] = unfinished.where(lower, ledger.unfinished[rows])
        ledger.stalled[rows] |= stalled
        if not attempt:
            rivals = _rank_rivals(ledger, max(steps // 10, min(steps, _FEWEST_TRIAL_STEPS)))


def _rank_rivals(ledger: Ledger, steps: int) -> Tensor | None:
    """Aim briefly at each wrong class, and return the classes by how close each came.

    The runner-up on the clean image is often not the class that is easiest to reach.
    """
    if not len(ledger.unbroken()):
        return None
    leads, rivals = ledger.victim.leads(ledger.x, ledger.y, ledger.scores).sort(dim=1)
    count = min(int(leads.isfinite().sum(1).max()), _MOST_RIVALS)
    if count < 2:
        return None
    # An image with fewer rivals than the others tries its first again.
    rivals = rivals.where(leads.isfinite(), rivals[:, :1])[:, :count]
    reached = torch.full_like(rivals, torch.inf, dtype=torch.float64)
    for rank in range(count):
        rows = ledger.unbroken()
        if not len(rows):
            break
        found, _, _ = descend(ledger, rows, steps, ledger.x[rows], "surrogate", rivals[rows, rank])
        reached[rows, rank] = found.cost
        ledger.offer(rows[found.cost <= 0], found.points[found.cost <= 0])
    return rivals.gather(1, reached.argsort(dim=1, stable=True))


def descend(
    ledger: Ledger, rows: Tensor, steps: int, start: Tensor, goal: str, rival: Tensor | None = None
) -> tuple[Best, Tensor, Tensor]:
    """Descend with momentum, halving an image's step whenever it stops improving.

    Unlike APGD, this projects exactly onto ball and box, and drops an image once it is broken or
    has converged. Return the points of lowest margin, and two masks. The first marks images whose
    gradient vanished at the start. The second marks images that twice the steps might have broken.
    """
    (victim, threat, x, y), eps = ledger.problem(rows), ledger.inner_eps
    search, unfinished = Search(start, torch.float64), torch.zeros_like(y, dtype=torch.bool)
    current, previous, best, best_direction = start, start, start, torch.zeros_like(x)
    best_value, failures = search.cost.clone(), torch.zeros_like(y)
    stride = x.new_full((len(x), 1), 2 * eps)

    for step in range(steps + 1):
        rivals = None if rival is None else rival[search.rows]
        margin, value, direction, scale = victim.descent(current, y[search.rows], goal, rivals)
        search.consider(current, margin)
        if step == 0:
            stalled = (scale == 0) & (margin > 0)
        if step == steps * 3 // 4:
            earlier_margin = search.cost.clone()
        if step == steps:
            lowest = search.cost[search.rows]
            fall = earlier_margin[search.rows] - lowest
            search.record(unfinished, (lowest > 0) & (4 * fall > margin.abs()))
            break

        better = (value < best_value)[:, None]
        # A gain that could not close the margin in a thousand steps is no progress.
        failures = torch.where(value < best_value - 1e-3 * value.abs(), 0, failures + 1)
        best, best_direction = current.where(better, best), direction.where(better, best_direction)
        best_value = torch.minimum(best_value, value)
        back = (failures >= _PATIENCE)[:, None]
        stride, failures = torch.where(back, stride / 2, stride), failures * ~back[:, 0]
        current, previous = torch.where(back, best, current), torch.where(back, best, previous)
        direction = torch.where(back, best_direction, direction)

        origin = x[search.rows]
        moved = current + stride * threat.unit_step(current, direction)
        moved = threat.project(origin, moved, eps)
        converged = threat.size(moved - current) < _SHORTEST_MOVE * eps
        if step:
            moved = threat.project(origin, moved.lerp(2 * current - previous, _MOMENTUM), eps)
        keep = (margin > 0) & ~converged & (stride[:, 0] > _SMALLEST_STEP * eps)
        current, previous, best, best_direction, best_value, stride, failures = search.keep(
            keep, moved, current, best, best_direction, best_value, stride, failures
        )
        if not search:
            break
    return search, stalled, unfinished


def finite_differences(ledger: Ledger, budget: Budget) -> None:
    """Descend along estimated gradients, on the images whose own gradients are in doubt."""
    rows, threat = ledger.unbroken() if budget.by_name else ledger.doubtful(), ledger.threat
    current, descent = ledger.x[rows], torch.zeros_like(ledger.x[rows])
    for step in range(max(budget.steps // _STEPS_PER_ESTIMATE, _FEWEST_ESTIMATES)):
        if not len(rows):
            return
        victim, _, x, y = ledger.problem(rows)
        width = threat.span(ledger.x) * _WIDTHS[step % len(_WIDTHS)]
        count = min(x.shape[1], MOST_QUERIES)
        # Pixels that share a query move the same way.
        groups = torch.arange(x.shape[1], device=x.device) * count // x.shape[1]
        signs = ledger.noise(rows, "secants", step, count=count).sign()[:, groups]
        moves = threat.clip(current + threat.inward(current, width * signs)) - current
        slopes = secant_slopes(partial(_margins, victim, y), current, moves, victim.batch)
        descent = descent / 2 - F.normalize(unit_scale(slopes, x.dtype)[0], eps=1e-30)
        stride = 2 * ledger.inner_eps / math.sqrt(step + 1)
        moved = current + stride * threat.unit_step(current, descent)
        current = threat.project(x, moved, ledger.inner_eps)
        ledger.report(rows, current, victim.margins(current, y))
        left = ledger.distance[rows] > ledger.eps
        rows, current, descent = rows[left], current[left], descent[left]


def _margins(victim: Victim, y: Tensor, points: Tensor, rows: Tensor) -> Tensor:
    return victim.margins(points, y[rows])
