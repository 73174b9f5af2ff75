"""What the SVM solver needs of a Gram matrix: small blocks, and weighted sums of rows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.kernels import Basis, Kernel, tiles

# Rows are computed this many at a time, which is enough for a matrix product to run at its peak.
ROW_BLOCK = 512
_BAGS = 8


def _allocate(shape: tuple[int, ...], like: Tensor) -> Tensor:
    if like.device.type != "cpu":
        return like.new_empty(shape)
    # numpy asks for huge pages. Faulting in small ones costs a third as much as the kernel.
    return torch.from_numpy(np.empty(shape, dtype=like.numpy().dtype))


def _sum_rows(matrix: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """Return weights @ matrix[rows] in float64, without copying the rows."""
    starts = torch.arange(0, len(rows), -(-len(rows) // _BAGS), device=rows.device)
    sums = F.embedding_bag(rows, matrix, starts, mode="sum", per_sample_weights=weights.to(matrix))
    return sums.double().sum(0)


class LinearGram:
    """The linear kernel's matrix. It is never stored, since sums of its rows factor through w."""

    def __init__(self, points: Tensor) -> None:
        self.points = points
        self.rows_computed = 0.0
        self.diagonal = points.norm(dim=1).square()

    def block(self, index: Tensor) -> Tensor:
        chosen = self.points[index]
        return chosen @ chosen.T

    def row_sum(self, index: Tensor, weights: Tensor, exact: bool = False) -> Tensor:
        if not exact:
            direction = _sum_rows(self.points, index, weights).to(self.points)
            return F.linear(direction[None], self.points)[0].double()
        direction = self.direction(index, weights)
        return torch.cat([block.double() @ direction for block in self.points.split(ROW_BLOCK)])

    def direction(self, index: Tensor, weights: Tensor) -> Tensor:
        total = weights.new_zeros(self.points.shape[1])
        for part in tiles(0, len(index), ROW_BLOCK):
            total += weights[part] @ self.points[index[part]].double()
        return total

    def expect_most_rows(self) -> None:
        """Nothing is cached, so there is nothing to prepare."""


class CachedGram:
    """Kernel rows, computed in blocks on demand. The least recently used ones make way."""

    def __init__(self, kernel: Kernel, points: Tensor, capacity: int) -> None:
        self.points, self.rows_computed = points, 0.0
        self.diagonal = kernel.diagonal(points)
        self._kernel, self._basis = kernel, Basis(kernel, points)
        count = len(points)
        self._cache = _allocate((min(capacity, count), count), points)
        self._scratch = _allocate((min(ROW_BLOCK, count), count), points)
        self._slot_of = np.full(count, -1)
        self._row_in = np.full(len(self._cache), -1)
        self._last_used = np.zeros(len(self._cache), dtype=np.int64)
        self._clock = 0

    def block(self, index: Tensor) -> Tensor:
        slots = self._slot_of[index.cpu().numpy()]
        if (slots < 0).any():
            # Cheaper than the whole rows, some of which will turn out not to be needed.
            return self._kernel(self.points[index], self.points[index])
        starts = torch.from_numpy(slots).to(index.device) * len(self.points)
        return self._cache.take(starts[:, None] + index)

    def row_sum(self, index: Tensor, weights: Tensor, exact: bool = False) -> Tensor:
        total = weights.new_zeros(len(self.points))
        rows = index.cpu().numpy()
        # Cached rows go first, before the others can evict them.
        order = np.argsort(self._slot_of[rows] < 0, kind="stable")
        for part in tiles(0, len(rows), len(self._cache)):
            slots, chosen = self._fetch(rows[order[part]]), weights[order[part]]
            if not exact:
                total += _sum_rows(self._cache, slots, chosen)
                continue
            for few in tiles(0, len(slots), 16):
                total += chosen[few] @ self._cache[slots[few]].double()
        return total

    def expect_most_rows(self) -> None:
        """If the whole matrix fits, compute half of it now and mirror that."""
        count = len(self.points)
        if len(self._cache) < count or self.rows_computed:
            return
        for rows in tiles(0, count, ROW_BLOCK):
            height, columns = rows.stop - rows.start, slice(rows.start, count)
            out = self._scratch.view(-1)[: height * (count - rows.start)].view(height, -1)
            self._cache[rows, columns] = self._basis.values(self.points[rows], columns, out)
            for tile in tiles(rows.stop, count, ROW_BLOCK):
                self._cache[tile, rows] = out[:, tile.start - rows.start : tile.stop - rows.start].T
            self.rows_computed += out.numel() / count
        self._slot_of, self._row_in = np.arange(count), np.arange(count)

    def _fetch(self, rows: np.ndarray) -> Tensor:
        self._clock += 1
        cached = self._slot_of[rows] >= 0
        self._last_used[self._slot_of[rows[cached]]] = self._clock
        missing = rows[~cached]
        if len(missing):
            slots = np.sort(np.argsort(self._last_used, kind="stable")[: len(missing)])
            evicted = self._row_in[slots]
            self._slot_of[evicted[evicted >= 0]] = -1
            self._slot_of[missing], self._row_in[slots] = slots, missing
            self._last_used[slots] = self._clock
            for part in tiles(0, len(missing), ROW_BLOCK):
                self._compute(missing[part], slots[part])
        return torch.from_numpy(self._slot_of[rows]).to(self.points.device)

    def _compute(self, rows: np.ndarray, slots: np.ndarray) -> None:
        self.rows_computed += len(rows)
        if slots[-1] - slots[0] == len(slots) - 1:
            self._basis.values(self.points[rows], out=self._cache[slots[0] : slots[-1] + 1])
        else:
            values = self._basis.values(self.points[rows], out=self._scratch[: len(rows)])
            self._cache[slots] = values


Gram = LinearGram | CachedGram
