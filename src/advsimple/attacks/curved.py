"""The attack on centres behind the pixel curve, whose gradient is zero at black and at white."""

import torch
from torch import Tensor

from advsimple.attacks.ledger import Budget, Ledger
from advsimple.attacks.search import bisect_path
from advsimple.kernels.curve import cached_rows
from advsimple.models.curved import CurvedClassifier
from advsimple.models.duels import ABSENT, Duels, largest_change

# Many of the nearest rival centres get a short duel, and the most dangerous get a long duel.
_SHORT_DUEL, _SEARCHED_RIVALS, _FEWEST_STEPS = 4, 4, 24
_HALVINGS, _BISECTIONS = 8, 11
# The nearest error is sought up to this many times the radius at which the duels are lost.
_REACH = 1.5
_STILL = 1e-5


def curve_duels(ledger: Ledger, budget: Budget) -> None:
    """Try the points that are worst for a curved model's certificate."""
    model, steps = ledger.victim.model, max(budget.steps, _FEWEST_STEPS)
    if isinstance(model, CurvedClassifier) and len(rows := ledger.to_shorten(budget)):
        for part in rows.split(cached_rows(ledger.x, steps // 8)):
            _attack(ledger, model, part, steps // 2, steps // 3)
        # This attack needs no gradient, so it does not matter that one vanished.
        ledger.stalled[rows] &= ledger.distance[rows].isinf()


def _attack(ledger: Ledger, model: CurvedClassifier, rows: Tensor, ranked: int, plays: int) -> None:
    victim, threat, x, y = ledger.problem(rows)
    inside, norm = x.double().clamp(0, 1), threat.norm
    logits, limit = model.logits(inside), largest_change(norm, model.pixels)
    nearest = logits.masked_fill(model.labels == y[:, None], ABSENT).argsort(1, descending=True)
    duels = Duels(model, norm, inside, y, logits, nearest[:, :ranked])
    radius, excess = duels.settle(_SHORT_DUEL, limit)
    rivals = nearest.gather(1, excess.argsort(1, descending=True)[:, :_SEARCHED_RIVALS])
    duels = Duels(model, norm, inside, y, logits, rivals)
    radius, _ = duels.settle(plays, limit, radius)
    moves, count = duels.moves(), rivals.shape[1]

    def points(radii: Tensor) -> Tensor:
        steps, _ = moves.furthest(norm, radii.view(-1, count, 1).float(), _HALVINGS)
        # A pixel outside [0, 1] crosses the flat part of the curve only if it gains by that.
        moved = (inside[:, None] + moves.sign * steps).to(x).where(steps > _STILL, x[:, None])
        return threat.clip(moved).flatten(0, 1)

    def is_wrong(tried: Tensor) -> Tensor:
        return victim.margins(tried, y.repeat_interleave(count)) <= 0

    reach = _REACH * radius.repeat_interleave(count)[:, None]
    found = bisect_path(lambda share: points(share * reach), is_wrong, points(reach), _BISECTIONS)
    worst = points(torch.full_like(reach, ledger.inner_eps).clamp(min=_STILL))
    for rival in range(count):
        ledger.offer(rows, found[rival::count])
        ledger.report(rows, threat.project(x, worst[rival::count], ledger.inner_eps))
