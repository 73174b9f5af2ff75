"""An attack that needs only decisions, after HopSkipJump (Chen, Jordan and Wainwright, 2020).

It walks along the boundary towards the image, from several starting points. Between its steps
comes a random search that restores some pixels, which suits the axis-parallel regions of trees.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.attacks.ledger import Budget, Ledger, normal
from advsimple.attacks.search import bisect_path, ranks_within
from advsimple.runtime.block_sizes import sizes_for
from advsimple.threat import unit_scale

# Starting points are sought among this many of the other images, and at this many random points.
_NEIGHBOURS, _RANDOM_POINTS = 24, 24
# For each round: how many of an image's walks go on, and for what share of `steps`.
_ROUNDS = ((16, 0.03), (5, 0.05), (2, 0.08), (1, 0.2))
# A step's queries: for the boundary's normal, for the random search, and along a line.
_PROBES, _FEWEST_PROBES, _MUTATIONS, _BISECTIONS, _HALVINGS = 320, 32, 32, 10, 6
_MOMENTUM = 0.6
# Probes lie this far from a point, as a share of its distance from the image.
_WIDTH = 0.03


def hop_skip_jump(ledger: Ledger, budget: Budget) -> None:
    """Attack all images if the model has no gradients, or else those whose gradient vanishes."""
    victim = ledger.victim
    rows = ledger.correct() if budget.distances and not budget.by_name else ledger.unbroken()
    if not (budget.by_name or victim.black_box):
        rows = rows[ledger.stalled[rows] & (not victim.analytic)]
    starts = _NEIGHBOURS + _RANDOM_POINTS
    at_once = max(1, 4 * sizes_for(ledger.x).elements // (starts * ledger.x.shape[1]))
    for some in rows.split(at_once) if len(rows) else ():
        walks, step = _Walks(ledger, some), 0
        for kept, share in _ROUNDS:
            walks.keep(walks.ranks() < kept)
            for _ in range(math.ceil(share * budget.steps)):
                if not budget.distances:
                    walks.keep(ledger.distance[walks.rows] > ledger.eps)
                if len(walks.rows):
                    step += 1
                    walks.step(step)
                    walks.offer()


class _Walks:
    """Misclassified points next to the boundary. Each belongs to one of the ledger's `rows`."""

    def __init__(self, ledger: Ledger, rows: Tensor) -> None:
        self.ledger, self.threat = ledger, ledger.threat
        starts = self._starts(rows)
        self.rows, self.points = rows.repeat_interleave(starts.shape[1]), starts.flatten(0, 1)
        self.normals = torch.zeros_like(self.points)
        self.strides = self.points.new_ones(len(self.points), 1)
        self.keep(self._wrong(self.points))
        if len(self.rows):
            self.points = self._to_boundary(self.points)
            self.offer()

    def _starts(self, rows: Tensor) -> Tensor:
        """Return (N, starts, d): the best error so far, images predicted otherwise, and noise."""
        ledger, x = self.ledger, self.ledger.x[rows]
        others = ledger.nearest_others(rows, _NEIGHBOURS)[1]
        sizes = torch.logspace(-1, 1.5, _RANDOM_POINTS, device=x.device).to(x)[:, None]
        noise = self._noise(_RANDOM_POINTS, "starts")
        # A model that averages pixels would not notice noise, so two starts are white and black.
        noise[-2], noise[-1] = 1, -1
        random = self.threat.clip(x[:, None] + noise * sizes * ledger.victim.scales)
        return torch.cat([ledger.nearest.points[rows, None], others, random], 1)

    def _noise(self, count: int, *stream: object) -> Tensor:
        """Return (count, d) normal numbers. All images share them, which makes them cheap."""
        x = self.ledger.x
        prints = torch.arange(count, device=x.device)
        return normal(prints, x.shape[1], self.ledger.seed, *stream).to(x)

    @property
    def x(self) -> Tensor:
        return self.ledger.x[self.rows]

    def keep(self, chosen: Tensor) -> None:
        self.rows, self.points = self.rows[chosen], self.points[chosen]
        self.normals, self.strides = self.normals[chosen], self.strides[chosen]

    def offer(self) -> None:
        best = self.ranks() == 0
        self.ledger.offer(self.rows[best], self.points[best])

    def ranks(self) -> Tensor:
        """Return each walk's place among those of its image, from the nearest."""
        return ranks_within(self.rows, self.threat.size(self.points - self.x))

    def _wrong(self, points: Tensor, walks: Tensor | slice = slice(None)) -> Tensor:
        """Say which points, (walks, ..., d), are misclassified."""
        flat, y = points.flatten(0, -2), self.ledger.y[self.rows[walks]]
        margins = self.ledger.victim.margins(flat, y.repeat_interleave(len(flat) // len(y)))
        return (margins <= 0).view(points.shape[:-1])

    def _to_boundary(self, points: Tensor) -> Tensor:
        """Shrink each change by bisection, for as long as it stays misclassified."""
        x, threat, change = self.x, self.threat, points - self.x

        def shrunk(share: Tensor) -> Tensor:
            return threat.clip(x + threat.shrink(change, share))

        return bisect_path(shrunk, self._wrong, points, _BISECTIONS)

    def _groups(self, queries: int) -> tuple[Tensor, ...]:
        """Split the walks so that this many points for each fit in memory."""
        walks = torch.arange(len(self.rows), device=self.rows.device)
        fitting = sizes_for(self.points).elements // (queries * self.points.shape[1])
        return walks.split(max(1, fitting))

    def step(self, number: int) -> None:
        x, threat = self.x, self.threat
        size = threat.size(self.points - x)[:, None]
        self.normals = _MOMENTUM * self.normals + self._estimate_normals(number)
        direction = threat.unit_step(self.points, self.normals)
        # Jump into the other class as far as it reaches, then return to the boundary.
        jumped, pending = self.points.clone(), torch.arange(len(x), device=x.device)
        for _ in range(_HALVINGS):
            tried = threat.clip(self.points + self.strides * size * direction)[pending]
            wrong = self._wrong(tried, pending)
            jumped[pending[wrong]], pending = tried[wrong], pending[~wrong]
            self.strides[pending] /= 2
            if not len(pending):
                break
        landed = self._to_boundary(jumped)
        closer = threat.size(landed - x)[:, None] < size
        self.points = landed.where(closer, self.points)
        self.strides = (self.strides * torch.where(closer, 1.3, 0.5)).clamp(0.02, 1)
        self._mutate(number)

    def _estimate_normals(self, number: int) -> Tensor:
        """Average random directions around each point, signed by whether they are misclassified."""
        pixels = self.points.shape[1]
        count = min(_PROBES, max(_FEWEST_PROBES, pixels))
        noise = self._noise(count, "probes", number)
        widths = _WIDTH * (self.points - self.x).norm(dim=1) / math.sqrt(pixels)
        sums = []
        for walks in self._groups(count):
            centre = self.points[walks, None]
            probes = self.threat.clip(centre + widths[walks, None, None] * noise)
            votes = self._wrong(probes, walks).to(noise)
            # The mean vote is a baseline. If all probes agree, they tell nothing.
            sums.append(((votes - votes.mean(1, keepdim=True))[:, None] @ (probes - centre))[:, 0])
        return F.normalize(unit_scale(torch.cat(sums), noise.dtype)[0])

    def _mutate(self, number: int) -> None:
        """Try shorter changes, which restore some pixels and may move one other instead."""
        pixels, threat = self.points.shape[1], self.threat
        draws = torch.special.ndtr(self._noise(3 * _MUTATIONS, "mutations", number))
        restored, shrunk, kicked = draws.view(3, _MUTATIONS, pixels)
        # The first try restores about one pixel, and the last all of them.
        shares = torch.logspace(-math.log10(pixels), 0, _MUTATIONS, device=draws.device)[:, None]
        factors = torch.where(restored < shares, (3 * shrunk - 2).clamp(min=0), 1)
        kicks = F.one_hot(kicked.argmax(1), pixels) * (2 * shrunk - 1).sign() * (shares > 0.2)
        for walks in self._groups(_MUTATIONS):
            x = self.ledger.x[self.rows[walks]][:, None]
            change = self.points[walks, None] - x
            kept, size = change * factors, threat.size(change)
            freed = (size**2 - threat.size(kept) ** 2).clamp(min=0).sqrt()
            spare = size if threat.norm == "linf" else freed
            tried = threat.clip(x + kept + 0.9 * spare[..., None] * kicks)
            usable = self._wrong(tried, walks) & (threat.size(tried - x) <= size)
            # Under L-infinity too, a change of fewer pixels leaves more room to shrink.
            costs = threat.size(tried - x) + (tried - x).norm(dim=2) / math.sqrt(pixels)
            cost, best = costs.where(usable, torch.inf).min(1)
            chosen = tried[torch.arange(len(walks), device=x.device), best]
            self.points[walks] = chosen.where(cost.isfinite()[:, None], self.points[walks])
