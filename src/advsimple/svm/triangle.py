"""One triangle of a Gram matrix, for problems in which most points are support vectors."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.kernels.base import Columns, tiles

# Rows are computed this many at a time, which is enough for a matrix product to run at its peak.
ROW_BLOCK = 512
# On a CPU, a tile this wide repays the work on its rows, and its memory is still reused.
COLUMN_BLOCK = 8192
_BAGS = 8


class Triangle:
    """Bands of rows, each from the diagonal on, for as many rows as fit in `memory`.

    The bands take half the work of whole rows. The corner that is left is computed when needed.
    """

    def __init__(
        self, values: Callable[[Columns, Columns], Tensor], count: int, memory: Tensor
    ) -> None:
        self._values, self._count, self._bands = values, count, list[tuple[slice, Tensor]]()
        for rows in tiles(0, count, ROW_BLOCK):
            height, width = rows.stop - rows.start, count - rows.start
            if height * width > len(memory):
                break
            band, memory = memory[: height * width].view(height, width), memory[height * width :]
            for columns in tiles(rows.start, count, COLUMN_BLOCK):
                band[:, columns.start - rows.start : columns.stop - rows.start] = values(
                    rows, columns
                )
            self._bands.append((rows, band))
        self.values_computed = sum(band.numel() for _, band in self._bands)

    def row_sum(self, rows: np.ndarray, weights: np.ndarray) -> Tensor:
        order, total, corner = rows.argsort(), torch.zeros(self._count, dtype=torch.float64), 0
        rows, weights = rows[order], weights[order]
        for own, band in self._bands:
            first, last = rows.searchsorted([own.start, corner := own.stop])
            if first < last:
                total[own.start :] += sum_rows(
                    band, rows[first:last] - own.start, weights[first:last]
                )
            # By symmetry, the later rows' values here are in this band's columns.
            # `gather` reads them twice as fast as `index_select` does.
            later = torch.from_numpy(rows[last:] - own.start)
            mirrored = band.gather(1, later.expand(len(band), -1))
            total[own] += mirrored @ torch.from_numpy(weights[last:]).to(band)
        for part in tiles(int(rows.searchsorted(corner)), len(rows), ROW_BLOCK):
            for columns in tiles(corner, self._count, COLUMN_BLOCK):
                block = self._values(torch.from_numpy(rows[part]), columns)
                total[columns] += sum_rows(block, np.arange(len(block)), weights[part])
        return total


def sum_rows(matrix: Tensor, rows: np.ndarray, weights: np.ndarray) -> Tensor:
    """Return weights @ matrix[rows] in float64, without copying the rows."""
    index, factors = torch.from_numpy(rows).to(matrix.device), torch.from_numpy(weights).to(matrix)
    starts = torch.arange(0, len(rows), -(-len(rows) // _BAGS), device=matrix.device)
    sums = F.embedding_bag(index, matrix, starts, mode="sum", per_sample_weights=factors)
    return sums.double().sum(0)
