"""The images that a search is still working on."""

import torch
from torch import Tensor

from advsimple.runtime.block_sizes import sizes_for


class Active:
    """The rows of a batch that are still searched.

    Dropping rows stalls a GPU, so it happens only every `check_interval` steps. Until then a
    finished row is still computed, but `record` ignores it.
    """

    def __init__(self, x: Tensor) -> None:
        self.rows = torch.arange(len(x), device=x.device)
        self._open = torch.ones_like(self.rows, dtype=torch.bool)
        self._check_interval, self._steps = sizes_for(x).check_interval, 0

    def __len__(self) -> int:
        return len(self.rows)

    def record(self, whole: Tensor, part: Tensor, where: Tensor | bool = True) -> None:
        """Write `part`, with a row for each of `rows`, into `whole`, with one for each image."""
        chosen = (self._open & where).view(-1, *[1] * (whole.ndim - 1))
        merged = torch.where(chosen, part, whole.index_select(0, self.rows))
        whole.index_copy_(0, self.rows, merged)

    def keep(self, wanted: Tensor, points: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        """End a step, finish the rows not `wanted`, and return the remaining rows' state."""
        self._open, self._steps = self._open & wanted, self._steps + 1
        if self._steps % self._check_interval:
            # A finished row's next point need not be a number.
            return points.where(self._open[:, None], points.nan_to_num(0)), *state
        left = self._open.nonzero()[:, 0]
        if len(left) == len(self):
            return points, *state
        self.rows, self._open = self.rows[left], self._open[left]
        return tuple(tensor.index_select(0, left) for tensor in (points, *state))
