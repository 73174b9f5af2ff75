"""A random model, attacked by expectation over transformation (Athalye et al., 2018)."""

import math

import torch
from torch import Tensor

from advsimple.attacks.victim import Slope, Victim, margin_of
from advsimple.threat import unit_scale

# A search averages `DRAWS` draws. A vote doubles its draws until it is clear, up to `MOST_DRAWS`.
DRAWS, MOST_DRAWS = 16, 1024
# In standard deviations: how clear a vote must be, and how far past the boundary a search goes.
_CONFIDENCE, _OVERSHOOT = 3.0, 2.0


class RandomVictim(Victim):
    """A point counts as misclassified if most draws misclassify it.

    Each draw is a call of its own, since some models draw once for a whole batch.
    """

    random, draws = True, DRAWS
    # Finite differences must rise above the noise.
    _STEP = 0.1

    def scores(self, points: Tensor) -> Tensor:
        return torch.stack([self._batched(self.model, points) for _ in range(DRAWS)]).mean(0)

    def clean_margins(self, points: Tensor, y: Tensor, scores: Tensor) -> Tensor:
        return self._vote(points, y)[0].to(scores)

    def margins(self, points: Tensor, y: Tensor) -> Tensor:
        return _cautious(self._draws(points, y, DRAWS))

    def fooled(self, points: Tensor, y: Tensor) -> Tensor:
        median, clear = self._vote(points, y)
        return clear & (median <= 0)

    def descent(self, points: Tensor, y: Tensor, goal: str, rival: Tensor | None = None) -> Slope:
        margins, values, total = [], [], torch.zeros_like(points, dtype=torch.float64)
        for _ in range(DRAWS):
            margin, value, direction, scale = super().descent(points, y, goal, rival)
            margins.append(margin)
            values.append(value)
            total += direction * scale[:, None] / DRAWS
        direction, scale = unit_scale(total, points.dtype)
        margin, value = (_cautious(torch.stack(draws, 1)) for draws in (margins, values))
        return margin, value, direction, scale[:, 0]

    def _draws(self, points: Tensor, y: Tensor, count: int) -> Tensor:
        draws = [margin_of(self._batched(self.model, points), y) for _ in range(count)]
        return torch.stack(draws, 1).double()

    def _vote(self, points: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Return each point's median margin, and whether a sign test is sure of its sign."""
        rows = torch.arange(len(points), device=points.device)
        median, clear = points.new_zeros(len(points), dtype=torch.float64), rows < 0
        margins = median.new_zeros(len(points), 0)
        while len(rows) and margins.shape[1] < MOST_DRAWS:
            more = self._draws(points[rows], y[rows], max(DRAWS, margins.shape[1]))
            margins = torch.cat([margins, more], 1)
            majority = (2 * (margins > 0).sum(1) - margins.shape[1]).abs()
            sure = majority > _CONFIDENCE * math.sqrt(margins.shape[1])
            median[rows], clear[rows] = margins.median(1).values, sure
            rows, margins = rows[~sure], margins[~sure]
        return median, clear


def _cautious(draws: Tensor) -> Tensor:
    """Return a value above most `draws`, so that a search never stops on a lucky one."""
    return draws.mean(1) + _OVERSHOOT * draws.std(1)
