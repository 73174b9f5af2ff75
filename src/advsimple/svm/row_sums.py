"""Weighted sums of a matrix's rows, and the tiles in which kernel rows are computed."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

# Rows are computed this many at a time, which is enough for a matrix product to run at its peak.
ROW_BLOCK = 512
# On a CPU, a tile this wide repays the work on its rows, and its memory is still reused.
COLUMN_BLOCK = 8192
_BAGS = 8


def sum_rows(matrix: Tensor, rows: np.ndarray, weights: np.ndarray) -> Tensor:
    """Return weights @ matrix[rows] in float64, without copying the rows."""
    index, factors = torch.from_numpy(rows).to(matrix.device), torch.from_numpy(weights).to(matrix)
    starts = torch.arange(0, len(rows), -(-len(rows) // _BAGS), device=matrix.device)
    sums = F.embedding_bag(index, matrix, starts, mode="sum", per_sample_weights=factors)
    return sums.double().sum(0)
