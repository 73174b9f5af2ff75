"""Adversarial examples that survive being saved, because their pixels are whole levels."""

import math
from dataclasses import replace

from torch import Tensor

from advsimple.attacks.ledger import Budget, Ledger
from advsimple.attacks.minimal_norm import bisection
from advsimple.attacks.search import bisect_path
from advsimple.errors import InputError
from advsimple.threat import Threat

# Rounding can undo an error, so each change is also tried this much longer.
_STRETCHES = (1, 1.01, 1.03, 1.06, 1.1, 1.2, 1.35, 1.6, 2, 3, 5)
_BISECTIONS = 10
# As shares of a level: how far from the grid a clean pixel may lie, and the noise before rounding.
_ROUNDING, _DITHER = 0.02, 0.3


class Grid(Threat):
    """The points of `threat` whose pixels are among 2^bits even levels from end to end of the box.

    `clip` rounds to those levels, and `size` counts in them, so that 8/255 holds 8 whole levels.
    """

    def __init__(self, threat: Threat, bits: int, x: Tensor) -> None:
        if threat.box is None:
            raise InputError("bits needs a box, whose ends are the lowest and the highest level")
        super().__init__(threat.norm, threat.box)
        self.top, self.low = 2**bits - 1, threat.box.bounds(x)[0]
        self.sides = threat.box.sides(x.double())
        if ((self.clip(x) - x).abs() * self.top > _ROUNDING * self.sides).any():
            raise InputError(f"bits={bits} needs examples that are {bits}-bit images. Round x.")

    def _in_levels(self, change: Tensor) -> Tensor:
        sides = self.sides.to(change)
        return (change * self.top / sides).nan_to_num(0).round() * sides / self.top

    def clip(self, x: Tensor) -> Tensor:
        return super().clip(self.low + self._in_levels(x - self.low))

    def size(self, change: Tensor) -> Tensor:
        return super().size(self._in_levels(change))

    def inside(self, x: Tensor, points: Tensor, eps: float) -> Tensor:
        """Round the `points`, after moving them as little towards `x` as the radius needs."""

        def path(share: Tensor) -> Tensor:
            return self.clip(x + self.shrink(points - x, 1 - share))

        def fits(tried: Tensor) -> Tensor:
            return self.size(tried.double() - x.double()) <= eps

        return bisect_path(path, fits, x, _BISECTIONS)


def rounding(bits: int, ledger: Ledger, budget: Budget) -> None:
    """Round the attacks' examples to the grid, and check the rounded examples again."""
    threat = Threat(ledger.threat.norm, ledger.threat.box)
    grid = Grid(threat, bits, ledger.x)
    rows = ledger.correct()
    x, distance, nearest = ledger.x[rows], ledger.distance[rows], ledger.nearest.points[rows]
    worst = grid.inside(x, ledger.worst.points[rows], ledger.eps)
    ledger.start_again(grid)
    if not len(rows):
        return
    ledger.report(rows, worst)
    # A change must move some pixel by over half a level, or rounding erases the change.
    level = grid.sides.to(x) / grid.top
    largest = ((nearest - x) / level).nan_to_num(0).abs().amax(1, True)
    change = (nearest - x) / (largest / 0.6).clamp(1e-9, 1)
    for stretch in _STRETCHES:
        ledger.offer(rows, x + stretch * change)
    bisection(ledger, replace(budget, by_name=True))

    # An error close to the edge of the ball cannot be stretched, but it can be made deeper.
    rows, current = rows[distance <= ledger.eps], nearest[distance <= ledger.eps]
    for step in range(ledger.affordable_steps(budget)):
        left = ledger.distance[rows] > ledger.eps
        if not left.any():
            return
        rows, current = rows[left], current[left]
        victim, _, x, y = ledger.problem(rows)
        # The nearest levels need not be the best, so every other step rounds at random.
        dither = step % 2 * _DITHER * ledger.noise(rows, "dither", step) * level
        rounded = grid.inside(x, current + dither, ledger.eps)
        margin, _, direction, _ = victim.descent(rounded, y, "surrogate")
        ledger.report(rows, rounded, margin)
        stride = ledger.eps / math.sqrt(step + 1) * threat.unit_step(current, direction)
        current = threat.project(x, current + stride, ledger.eps)
