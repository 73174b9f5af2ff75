"""The search for a tangent plane that bounds a score closely over the ball and the box.

A point is a change from the centre of a bound, times `Perturbations.scales`.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from advsimple.certificates.base import Query, SupportFunction, first_failure, parabola_zero

# How many centres are tried, and how many tangent planes each gets.
_FIXED, _RECENTRED = (1, 4), (3, 2)
_CELLS = 48
# A slope (N, d), a function `rest` of lengths (N, k), and a step size (N, 1). The prediction stands
# at z if slope . z + rest(l) > 0 for some l >= |z|, and `rest` never rises. A step of the given
# size against the slope lowers the bound.
Tangent = tuple[Tensor, Callable[[Tensor], Tensor], Tensor]
# A lower bound on the margin around some centres. From a point (N, d) and a length (N, 1), it gives
# the tangent that is tight at that point, and best for points of that length.
LowerBound = Callable[[Tensor, Tensor], Tangent]
# Builds a bound from centres (N, d), signs, the predictor's errors, and a curvature (N,) that
# is small enough to need no tighter bound.
Expand = Callable[[Tensor, Tensor, Tensor, Tensor], LowerBound]


def tangent_radii(
    query: Query, rows: Tensor, hope: Tensor, expand: Expand, mass: Tensor | float = 1.0
) -> Tensor:
    """Return proven radii for `rows` of the query, and 0 for the other rows.

    `hope` estimates the radii. The bounds from `expand` are on the margin divided by `mass`.
    """
    radius, search = torch.zeros_like(hope), _Search(query, rows, hope)
    centres, planes = _RECENTRED if search.recentres else _FIXED
    for _ in range(centres):
        search.place_centre(expand)
        for number in range(1, planes + 1):
            rows = search.rows
            radius[rows] = radius[rows].fmax(search.step(number == planes, mass))
            open_ = radius[rows] * (1 - query.boundary.slack) < query.enough[rows]
            if not open_.any():
                return radius
        search.keep(open_)
    return radius


class _Search:
    """For some `rows` of a query: a guess at each radius, and at the worst point within it.

    Every guess gives a valid bound. Better guesses only make it tighter.
    """

    def __init__(self, query: Query, rows: Tensor, hope: Tensor) -> None:
        self.query, self.changes, self.threat = query, query.boundary.changes, query.boundary.threat
        self.scales = self.changes.scales.to(query.x)
        self.recentres = self.threat.norm == "linf" and self.threat.box is not None
        self.rows, self.x, self.limit = rows, query.x[rows], query.limit.minimum(2 * hope)[rows]
        self.guess = self._capped(hope[rows, None])
        descent = self.changes.pull(-query.sign[rows, None] * query.gradient[rows])
        self.worst = self.threat.furthest(self.x, descent, self.guess)

    def keep(self, kept: Tensor) -> None:
        parts = (self.rows, self.x, self.guess, self.limit, self.worst)
        self.rows, self.x, self.guess, self.limit, self.worst = (part[kept] for part in parts)

    def place_centre(self, expand: Expand) -> None:
        """Expand the score around the centre of the smallest ball that holds all changes."""
        query, self.centre = self.query, self.x
        # Changes up to the size `covered` give points no longer than `length`.
        self.covered = self.length = torch.zeros_like(self.guess)
        if self.recentres:
            down, up = (room.minimum(self.guess) for room in self.changes.room(self.x))
            self.centre, self.covered = self.x + (up - down) / 2, self.guess
            moved = self.centre - self.x
            self.length = (self.scales * (up - moved).maximum(down + moved)).norm(dim=1)[:, None]
        # A smaller lambda leaves the worst point on the ball's surface, and so costs nothing.
        share = 1 / 3 if self.threat.norm == "l2" else 1 / 30
        harmless = share * query.margin[self.rows] / self._length(self.guess)[:, 0].square()
        error = query.boundary.error(self.x, self.limit)
        self.bound = expand(self.centre, query.sign[self.rows], error, harmless)

    def step(self, last: bool, mass: Tensor | float) -> Tensor:
        """Return the radii that the tangent plane at the worst points proves, and improve both."""
        point = self.scales * (self.worst - self.centre)
        slope, rest, stride = self.bound(point, self._length(self.guess))
        plane = self.scales * slope
        support = SupportFunction(self.changes, self.x, -plane)
        at_x = torch.linalg.vecdot(plane, self.x - self.centre)[:, None]

        def lowest(radii: Tensor) -> Tensor:
            return at_x - support(radii) * (1 + self.changes.slack) + rest(self._length(radii))

        proven = first_failure(lambda _, outer: lowest(outer), self.limit, _CELLS)
        if last or not self.recentres:
            # Fit the bound by a parabola that starts as the score does, and take its zero.
            margin, fall = self.query.margin[self.rows, None], self._fall()
            share = parabola_zero(margin, fall, margin - fall - mass * lowest(self.guess))
            guess = self.guess * share.nan_to_num(0.1).clamp(min=0.01)
            self.guess = self._capped(guess.fmax(proven[:, None]))
        target = self.worst - stride * slope / self.scales
        moved = self.threat.project(self.x, target, self.guess)  # type: ignore[arg-type]
        self.worst = moved.where(moved.isfinite().all(1, keepdim=True), self.x)
        return proven

    def _capped(self, guess: Tensor) -> Tensor:
        return guess.minimum(self.limit.minimum(1.001 * self.query.enough[self.rows])[:, None])

    def _length(self, radii: Tensor) -> Tensor:
        beyond = self.changes.span * (radii - self.covered).clamp(min=0)
        return (self.length + beyond) * (1 + self.changes.slack)

    def _fall(self) -> Tensor:
        guesses = self.guess.new_zeros(len(self.query.x), 1).index_copy(0, self.rows, self.guess)
        return self.query.support(guesses)[self.rows]
