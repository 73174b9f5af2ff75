"""PGD on gradients estimated from scores alone, as in ZOO (Chen et al., 2017)."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.attacks.gradients import MOST_QUERIES, secant_slopes
from advsimple.attacks.ledger import Budget, Ledger
from advsimple.attacks.threat import unit_scale
from advsimple.attacks.victim import Victim

_STEPS_PER_ESTIMATE, _FEWEST_ESTIMATES = 8, 3
# Pixels move by these shares of their range in turn, wide enough to step over rounding.
_WIDTHS = (0.1, 0.3, 0.05)


def finite_differences(ledger: Ledger, budget: Budget) -> None:
    """Attack the images whose gradients are in doubt."""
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
        margin = victim.margins(current, y)
        ledger.keep_worst(rows, current, margin)
        ledger.offer(rows[margin <= 0], current[margin <= 0])
        left = ledger.distance(rows) > ledger.eps
        rows, current, descent = rows[left], current[left], descent[left]


def _margins(victim: Victim, y: Tensor, points: Tensor, rows: Tensor) -> Tensor:
    return victim.margins(points, y[rows])
