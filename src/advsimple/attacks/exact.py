"""A linear model's nearest error and worst input, in closed form."""

import torch
from torch import Tensor

from advsimple.attacks.ledger import Budget, Ledger
from advsimple.models.expansions import LinearExpansion
from advsimple.models.multiclass import OneVsRest
from advsimple.models.protocols import HasLinearForm


def exact(ledger: Ledger, budget: Budget) -> None:
    rows, model = ledger.unsettled(), ledger.victim.model
    if not len(rows):
        return
    if isinstance(model, HasLinearForm):
        (weight, bias), x, y = model.linear_form(), ledger.x[rows].double(), ledger.y[rows]
        _cross(ledger, rows, -y[:, None] * weight.double(), y * (x @ weight.double() + bias))
    elif isinstance(model, OneVsRest) and isinstance(model.expansion, LinearExpansion):
        _cross_nearest(ledger, rows, model.expansion.coefficients.double().T, model.expansion.bias)
    else:
        return
    ledger.settled[rows] = True


def _cross(ledger: Ledger, rows: Tensor, descent: Tensor, lead: Tensor) -> None:
    """Offer the nearest point past a hyperplane, and the furthest within the radius."""
    x = ledger.x[rows].double()
    # A tie that the model gets right still takes a step, of a few units in the last place.
    least = (
        4 * torch.finfo(ledger.x.dtype).eps * descent.abs().sum(1) * x.abs().amax(1).clamp(min=1)
    )
    nearest, _ = ledger.threat.nearest_gain(x, descent, (lead * (1 + 1e-5)).maximum(least))
    ledger.offer(rows, nearest.to(ledger.x))
    worst = ledger.threat.furthest(x, descent, ledger.inner_eps).to(ledger.x)
    ledger.keep_worst(rows, worst)
    ledger.offer(rows, worst)


def _cross_nearest(ledger: Ledger, rows: Tensor, weights: Tensor, bias: Tensor) -> None:
    """Try the rivals from the nearest on, and skip those that could not win even without a box."""
    x, y = ledger.x[rows].double(), ledger.y[rows]
    scores = x @ weights.T + bias
    leads = scores.gather(1, y[:, None]) - scores
    dual = 2 if ledger.threat.norm == "l2" else 1
    slopes = torch.cdist(weights[y], weights, dual, compute_mode="donot_use_mm_for_euclid_dist")
    distances, lowest = (leads / slopes).nan_to_num(0), leads - ledger.inner_eps * slopes
    untried = torch.ones_like(leads, dtype=torch.bool).scatter_(1, y[:, None], False)
    while True:
        known = ledger.distance(rows)[:, None]
        lower = (known > ledger.eps) & (lowest < ledger.lowest(rows)[:, None])
        untried &= (distances < known) | lower
        left = untried.any(1).nonzero()[:, 0]
        if not len(left):
            return
        rival = distances[left].where(untried[left], torch.inf).argmin(1)
        untried[left, rival] = False
        descent = weights[rival] - weights[y[left]]
        lead = bias[y[left]] - bias[rival] - (descent * x[left]).sum(1)
        _cross(ledger, rows[left], descent, lead)
