"""What the searches share: the best point so far, dropping finished images, and bisection."""

from collections.abc import Callable

import torch
from torch import Tensor

from advsimple.runtime.block_sizes import sizes_for


class Best:
    """Each image's point of the lowest cost so far. The cost is a distance or a margin."""

    def __init__(self, x: Tensor, dtype: torch.dtype | None = None) -> None:
        self.points, self.cost = x.clone(), x.new_full((len(x),), torch.inf, dtype=dtype)

    def update(self, rows: Tensor, points: Tensor, cost: Tensor) -> Tensor:
        """Keep each new point that costs less than its row's best. Return a mask of those kept."""
        lower = cost < self.cost[rows]
        _write(self.points, rows, points, lower)
        _write(self.cost, rows, cost.to(self.cost), lower)
        return lower


class Search(Best):
    """A search from the images `x`. `rows` are the images that it is still working on.

    Dropping rows stalls a GPU, so it happens only every `check_interval` steps. Until then a
    finished row is still computed, but nothing is recorded for it.
    """

    def __init__(self, x: Tensor, dtype: torch.dtype | None = None) -> None:
        super().__init__(x, dtype)
        self.rows = torch.arange(len(x), device=x.device)
        self._open = torch.ones_like(self.rows, dtype=torch.bool)
        self._check_interval, self._steps = sizes_for(x).check_interval, 0

    def __len__(self) -> int:
        return len(self.rows)

    def consider(self, points: Tensor, cost: Tensor, where: Tensor | bool = True) -> None:
        """Update the best points from `points`, one for each of `rows`, if `where` is true."""
        self.update(self.rows, points, cost.where(self._open & where, torch.inf))

    def record(self, whole: Tensor, part: Tensor, where: Tensor | bool = True) -> None:
        """Copy `part`, which has an entry for each of `rows`, into `whole` at those rows."""
        _write(whole, self.rows, part, self._open & where)

    def keep(self, wanted: Tensor, points: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """End a step, finish the rows not `wanted`, and return the remaining rows' state."""
        self._open, self._steps = self._open & wanted, self._steps + 1
        if self._steps % self._check_interval:
            # A finished row's next point may be NaN, which the model must not get.
            return points.where(self._open[:, None], points.nan_to_num(0)), *state
        left = self._open.nonzero()[:, 0]
        if len(left) == len(self):
            return points, *state
        self.rows, self._open = self.rows[left], self._open[left]
        return tuple(tensor.index_select(0, left) for tensor in (points, *state))


def _write(whole: Tensor, rows: Tensor, part: Tensor, chosen: Tensor) -> None:
    chosen = chosen.view(-1, *[1] * (whole.ndim - 1))
    whole.index_copy_(0, rows, torch.where(chosen, part, whole.index_select(0, rows)))


def ranks_within(groups: Tensor, costs: Tensor) -> Tensor:
    """Rank each cost among the costs of its group, with 0 for the lowest. `groups` is sorted."""
    order = costs.argsort(stable=True)
    order = order[groups[order].argsort(stable=True)]
    return order.argsort() - torch.searchsorted(groups.contiguous(), groups.contiguous())


def bisect_path(
    path: Callable[[Tensor], Tensor], is_wrong: Callable[[Tensor], Tensor], end: Tensor, rounds: int
) -> Tensor:
    """Return a misclassified point next to the boundary, on each image's way to the error `end`.

    `path` maps shares of the way, (N, 1), to points.
    """
    low, high = end.new_zeros(len(end), 1), end.new_ones(len(end), 1)
    for _ in range(rounds):
        middle = (low + high) / 2
        wrong = is_wrong(tried := path(middle))[:, None]
        low, high = low.where(wrong, middle), middle.where(wrong, high)
        end = tried.where(wrong, end)
    return end
