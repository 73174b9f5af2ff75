"""Affine maps, with bounds on the rounding of the code that computes them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from advsimple.models.base import with_pullback
from advsimple.models.rounding import gamma
from advsimple.scikit.calls import dense

# A dense array, or a sparse one of scipy's.
Matrix = Any


def relative_error(roundings: Any, dtype: Any) -> Any:
    """Bound the relative error of so many roundings: the estimator's in `dtype`, plus our own."""
    return np.expm1((roundings + 32) * float(np.finfo(dtype).eps) / 2) + gamma(roundings)


@dataclass(frozen=True)
class Affine:
    """x @ matrix + offset, which the estimator computes to within |x| @ slack + slack_offset."""

    matrix: Matrix
    offset: np.ndarray
    slack: Matrix
    slack_offset: np.ndarray

    @classmethod
    def of(cls, matrix: Matrix, offset: Any = 0.0, dtype: Any = np.float64) -> "Affine":
        """Return the map, with the rounding of one matrix product and one addition in `dtype`."""
        matrix = sparse.csr_array(matrix) if sparse.issparse(matrix) else np.asarray(matrix)
        matrix = matrix.astype(np.float64)
        offset = np.broadcast_to(offset, matrix.shape[1:]).astype(np.float64)
        if not np.isfinite(matrix.sum() + offset.sum()):
            raise ArithmeticError("its weights are not finite")
        terms = (matrix != 0).sum(0)
        rate, underflow = relative_error(terms, dtype), terms * float(np.finfo(dtype).tiny)
        slack = abs(matrix) @ sparse.diags_array(rate)
        return cls(matrix, offset, slack, rate * abs(offset) + underflow)

    @classmethod
    def identity(cls, size: int) -> "Affine":
        same, zeros = sparse.eye_array(size, format="csr"), np.zeros(size)
        return cls(same, zeros, 0 * same, zeros)

    @classmethod
    def side_by_side(cls, maps: list["Affine"]) -> "Affine":
        """Return the map whose outputs are those of all `maps`."""

        def joined(parts: tuple[Matrix, ...]) -> Matrix:
            is_sparse = all(map(sparse.issparse, parts))
            return sparse.hstack(parts, "csr") if is_sparse else np.hstack([*map(dense, parts)])

        fields = ((m.matrix, m.offset, m.slack, m.slack_offset) for m in maps)
        return cls(*map(joined, zip(*fields, strict=True)))

    def then(self, later: "Affine") -> "Affine":
        """Return this map followed by `later`, which passes on this map's rounding errors."""
        passed_on = abs(later.matrix) + later.slack
        return Affine(
            self.matrix @ later.matrix,
            self.offset @ later.matrix + later.offset,
            self.slack @ passed_on + abs(self.matrix) @ later.slack,
            self.slack_offset @ passed_on + abs(self.offset) @ later.slack + later.slack_offset,
        )

    def select(self, outputs: np.ndarray) -> "Affine":
        parts = self.matrix, self.offset, self.slack, self.slack_offset
        return Affine(*(part[..., outputs] for part in parts))

    def negated(self) -> "Affine":
        return replace(self, matrix=-self.matrix, offset=-self.offset)

    def errors(self, x: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """Bound each output's error, (N, m), at all points within an L2 `distance` of `x`."""
        return abs(x) @ self.slack + distance[:, None] * self._slack_lengths + self.slack_offset

    def error(self, x: Tensor, distance: Tensor) -> Tensor:
        """Bound the L2 norm, (N,), of `errors` plus the rounding of our own float64 product."""
        rows, reach = x.double().numpy(force=True), distance.numpy(force=True)
        errors = self.errors(rows, reach) + self._in_float64.errors(rows, reach)
        return torch.from_numpy(np.linalg.norm(errors, axis=1) + 1e-150).to(x.device)

    def __call__(self, x: Tensor) -> Tensor:
        values = torch.from_numpy(x.numpy(force=True) @ self.matrix + self.offset)
        return with_pullback(x, values.to(x).contiguous(), self.pull)

    def pull(self, gradients: Tensor) -> Tensor:
        """Turn gradients (..., m) at the outputs into gradients (..., d) at the inputs."""
        rows = gradients.reshape(-1, gradients.shape[-1]).numpy(force=True) @ self.matrix.T
        return torch.from_numpy(rows).to(gradients).contiguous().view(*gradients.shape[:-1], -1)

    @cached_property
    def norm(self) -> float:
        """Bound the factor by which the map stretches L2 distances."""
        if sparse.issparse(self.matrix):
            # Schur's bound, which is exact for scaling and selecting.
            sizes = abs(self.matrix)
            norm = np.sqrt((sizes @ sizes.sum(0)).max())
        else:
            norm = np.linalg.norm(self.matrix, 2)
        return float(norm * (1 + gamma(self.matrix.size)))

    @cached_property
    def _slack_lengths(self) -> np.ndarray:
        return np.sqrt((self.slack**2).sum(0)) + 1e-150

    @cached_property
    def _in_float64(self) -> "Affine":
        return Affine.of(self.matrix, self.offset)
