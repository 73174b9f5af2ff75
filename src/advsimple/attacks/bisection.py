"""The boundary between an image and a point with another label, found without gradients."""

import torch
from torch import Tensor

from advsimple.attacks.ledger import Budget, Ledger
from advsimple.attacks.victim import Victim


def bisection(ledger: Ledger, budget: Budget) -> None:
    """Where gradients found no error, head for the nearest image that is labelled otherwise."""
    rows, x, scores = ledger.unbroken(), ledger.x, ledger.scores
    if not budget.by_name:
        rows = rows[ledger.distance(rows).isinf() & ledger.stalled[rows]]
    predicted = scores.sign() if scores.ndim == 1 else scores.argmax(1)
    usable = predicted[None] != ledger.y[rows, None]
    rows, usable = rows[usable.any(1)], usable[usable.any(1)]
    if len(rows):
        other = torch.cdist(x[rows], x).where(usable, torch.inf).argmin(1)
        found = bisect(ledger.victim, x[rows], ledger.y[rows], x[other], rounds=16)
        ledger.offer(rows, ledger.threat.clip(found))


def bisect(
    victim: Victim, x: Tensor, y: Tensor, wrong: Tensor, rounds: int, verified: bool = False
) -> Tensor:
    """Return a misclassified point next to the boundary, between each image and `wrong`."""
    low, high = x.new_zeros(len(x), 1), x.new_ones(len(x), 1)
    for _ in range(rounds):
        middle = (low + high) / 2
        points = x.lerp(wrong, middle)
        fooled = (victim.fooled(points, y) if verified else victim.margins(points, y) <= 0)[:, None]
        low, high = torch.where(fooled, low, middle), torch.where(fooled, middle, high)
    return x.lerp(wrong, high)
