"""What the SVM solver needs of a Gram matrix: small blocks, and weighted sums of rows."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.kernels.base import TILE_COLUMNS, TILE_ROWS, Basis, Columns, Kernel, tiles
from advsimple.kernels.polynomial import Linear
from advsimple.runtime.speed import byte_products, has_fast_bytes, large_empty, row_products
from advsimple.svm.byte_kernel import ByteKernel, as_bytes
from advsimple.svm.triangle import COLUMN_BLOCK, ROW_BLOCK, Triangle, sum_rows

_FEWEST_ROWS, _WHOLE_ROWS = 96, 128
# The working set's matrix gets an eighth of the memory, up to this size. Each step of SMO reads
# two of its rows, so beyond that more rounds are cheaper.
_MOST_BLOCK_BYTES = 2**28
# A triangle is worth computing if this share of it fits in memory.
_TRIANGLE_SHARE = 0.8
_CHEAP_PIXELS = 1000
# Within a band, squared distances from the median differ by at most this factor.
_BAND_FACTOR = 30
_MEDIAN_SAMPLE = 64


def _on_device(like: Tensor, *indices: np.ndarray) -> tuple[Tensor, ...]:
    """Move the indices to the device of `like` in one copy, since each copy stalls a GPU."""
    joined = torch.from_numpy(np.concatenate(indices)).to(like.device)
    return joined.split([len(index) for index in indices])


def _bytes_of(points: Tensor) -> Tensor | None:
    return as_bytes(points) if has_fast_bytes(points) else None


def median_of(points: Tensor) -> Tensor:
    return points[:: max(1, len(points) // _MEDIAN_SAMPLE)].median(0).values


def bands_of(points: Tensor) -> Tensor:
    """Number the points by their distance from the median. Typical points are in band 0."""
    median = median_of(points)
    distances = torch.cat([(x - median).norm(dim=1) for x in points.split(TILE_ROWS)])
    typical = distances.where(distances > 0, torch.nan).nanmedian()
    # Where all points are equal, this is NaN.
    bands = (distances / typical).log() * (2 / math.log(_BAND_FACTOR))
    return bands.nan_to_num(0, 0).clamp(min=0).long()


class BandedBasis(Basis):
    """Kernel values on data with far points, such as rows that hold a code for a missing value.

    A radial basis measures a pair on its own if the pair is close, compared with the basis's
    furthest point. One far point would make every pair close. So each band has its own basis.
    """

    def __init__(self, kernel: Kernel, points: Tensor, bands: Tensor) -> None:
        super().__init__(kernel, points)
        self._bands, self._places, self._bases = bands, torch.empty_like(bands), {}
        for band in bands.unique().tolist():
            members = (bands == band).nonzero()[:, 0]
            self._places[members] = torch.arange(len(members), device=points.device)
            self._bases[band] = kernel.basis(points[members])

    def values(self, x: Tensor, columns: Columns = slice(None)) -> Tensor:
        bands, places = self._bands[columns], self._places[columns]
        values = x.new_empty(len(x), len(bands))
        for band, basis in self._bases.items():
            if len(wanted := (bands == band).nonzero()[:, 0]):
                values.index_copy_(1, wanted, basis.values(x, places[wanted]))
        return values


def _kernel_values(
    kernel: Kernel, points: Tensor, pixels: Tensor | None, bands: Tensor | None
) -> Callable[[Columns, Columns], Tensor]:
    if pixels is not None:
        return ByteKernel(kernel, pixels).values
    if kernel.is_radial:
        # Distances stay the same without constant features, and round less from the mean.
        varies = (points.amin(0) < points.amax(0)).nonzero()[:, 0]
        origin = points.mean(0) if bands is None else median_of(points)
        points = points.index_select(1, varies).sub_(origin[varies])
    basis = _basis(kernel, points, bands)
    return lambda rows, columns: basis.values(points[rows], columns)


def _basis(kernel: Kernel, points: Tensor, bands: Tensor | None) -> Basis:
    return kernel.basis(points) if bands is None else BandedBasis(kernel, points, bands)


def _whole_matrix(basis: Basis) -> np.ndarray:
    points = basis.points
    matrix = np.empty((len(points), len(points)))
    for rows in tiles(0, len(points), _WHOLE_ROWS):
        matrix[rows] = basis.values(points[rows]).cpu().numpy()
    return matrix


def mean_of(points: Tensor) -> Tensor:
    return torch.stack([x.double().sum(0) for x in points.split(ROW_BLOCK)]).sum(0) / len(points)


def centred_sum(points: Tensor, mean: Tensor, index: Tensor, weights: Tensor) -> Tensor:
    """Return weights @ (points[index] - mean), in float64."""
    total = torch.zeros_like(mean)
    for part in tiles(0, len(index), ROW_BLOCK):
        total += weights[part] @ (points[index[part]] - mean)
    return total


class LinearGram:
    """The linear kernel's matrix. It is never stored, since sums of its rows factor through w.

    The coefficients sum to zero, so centring the points changes only the bias, and rounds less.
    """

    whole: np.ndarray | None = None

    def __init__(self, points: Tensor, spare_bytes: int) -> None:
        self.block_bytes = min(spare_bytes // 8, _MOST_BLOCK_BYTES)
        self._spare_bytes = spare_bytes - self.block_bytes
        self._given, self._mean, self.rows_computed = points, mean_of(points), 0.0
        self._centre(points.dtype)
        self._pixels = _bytes_of(points)
        if self._pixels is not None:
            mean = 255 * self._mean - 128
            along = torch.cat([part.double() @ mean for part in self._pixels.split(ROW_BLOCK)])
            # Each point's part of what centring takes from the bytes' products.
            self._own = along - mean @ mean / 2

    def _centre(self, dtype: torch.dtype) -> None:
        self.points = torch.empty_like(self._given, dtype=dtype)
        for rows in tiles(0, len(self.points), ROW_BLOCK):
            self.points[rows] = self._given[rows] - self._mean
        self.diagonal = self.points.norm(dim=1).square()

    def widen(self) -> None:
        """Go on in float64."""
        self._centre(torch.float64)
        self._pixels = None
        self._spare_bytes -= self._given.nbytes

    def spare_bytes(self) -> int:
        """Return the memory that the solver may borrow."""
        return self._spare_bytes

    def block(self, rows: np.ndarray, columns: np.ndarray) -> Tensor:
        """Return the matrix's entries in these rows and columns."""
        i, j = _on_device(self.points, rows, columns)
        if self._pixels is None:
            return row_products(self.points[i], self.points[j])
        products = byte_products(self._pixels[i], self._pixels[j]).double()
        return products.sub_(self._own[j]).sub_(self._own[i, None]).float().div_(255**2)

    def row_sum(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        direction = sum_rows(self.points, rows, weights).to(self.points)
        return F.linear(direction[None], self.points)[0].double().cpu().numpy()

    def exact_sums(self, rows: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        """Return `row_sum` at `rows` as the fitted model computes it: uncentred, in float64."""
        direction = centred_sum(self._given, self._mean, index, weights)
        sums = [self._given[part].double() @ direction for part in rows.split(ROW_BLOCK)]
        return torch.cat(sums) - self._mean @ direction

    def exact_cost(self, support_vectors: int) -> int:
        """Return the multiplications for each row of `exact_sums`, beyond those of a round."""
        return 0

    def expect_most_rows(self) -> None:
        """Nothing is cached, so there is nothing to prepare."""

    def compute_whole(self) -> None:
        """Keep the whole matrix, in float64 on the host, as `whole`."""
        self.whole = _whole_matrix(Linear().basis(self._given - self._mean))
        self._spare_bytes -= self.whole.nbytes


class CachedGram:
    """Kernel rows, computed in blocks on demand. The least recently used ones make way."""

    whole: np.ndarray | None = None

    def __init__(self, kernel: Kernel, points: Tensor, capacity: int) -> None:
        self._kernel, self.rows_computed = kernel, 0.0
        self._bands = bands if kernel.is_radial and (bands := bands_of(points)).any() else None
        row_bytes = points[:, 0].nbytes
        self.block_bytes = min(capacity * row_bytes // 8, _MOST_BLOCK_BYTES)
        self._start(points, capacity - self.block_bytes // row_bytes)

    def widen(self) -> None:
        """Go on in float64, in the same memory."""
        if self.points.dtype != torch.float64:
            del self._cache, self._values, self._triangle
            # The points and their centred copy take as much as d rows each.
            capacity = (self._capacity - ROW_BLOCK - 3 * self.points.shape[1]) // 2
            self._start(self.points.double(), max(capacity, _FEWEST_ROWS))

    def spare_bytes(self) -> int:
        """Return the memory that the solver may borrow. On a CPU, empty rows take none."""
        held = int((self._row_in >= 0).sum()) if self.points.is_cpu else len(self._cache)
        held += self._triangle.values_computed // len(self.points) if self._triangle else 0
        return (self._capacity + ROW_BLOCK - held) * self._cache[0].nbytes

    def _start(self, points: Tensor, capacity: int) -> None:
        self.points, self._capacity, count = points, capacity, len(points)
        self.diagonal = self._kernel.diagonal(points)
        pixels = _bytes_of(points) if self._kernel.from_bytes else None
        self._values = _kernel_values(self._kernel, points, pixels, self._bands)
        # A cheap value is quicker to compute than to fetch from a scattered place in the cache.
        self._is_cheap = pixels is not None or points.shape[1] <= _CHEAP_PIXELS
        # Rows are stored less a typical value, which makes their sums round far less.
        few = slice(None, None, max(1, count // _FEWEST_ROWS))
        self._level = float(self._values(few, few).median())
        self._width = COLUMN_BLOCK if points.is_cpu else count
        self._cache = large_empty((min(capacity, count), count), points)
        self._slot_of = np.full(count, -1)
        self._row_in = np.full(len(self._cache), -1)
        self._last_used = np.zeros(len(self._cache), dtype=np.int64)
        self._clock = 0
        self._triangle: Triangle | None = None

    def block(self, rows: np.ndarray, columns: np.ndarray) -> Tensor:
        """Return the matrix's entries in these rows and columns."""
        slots = self._slot_of[rows]
        if (slots < 0).any() or self._is_cheap:
            # Cheaper than the whole rows, some of which will turn out not to be needed.
            return self._values(*_on_device(self.points, rows, columns))
        i, j = _on_device(self.points, slots, columns)
        return self._cache[i[:, None], j].add_(self._level)

    def row_sum(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self._triangle:
            return self._triangle.row_sum(rows, weights).numpy() + self._level * weights.sum()
        total = self.points.new_zeros(len(self.points), dtype=torch.float64)
        # Cached rows go first, before the others can evict them.
        order = np.argsort(self._slot_of[rows] < 0, kind="stable")
        for part in tiles(0, len(rows), len(self._cache)):
            total += sum_rows(self._cache, self._fetch(rows[order[part]]), weights[order[part]])
        return total.cpu().numpy() + self._level * weights.sum()

    def exact_sums(self, rows: Tensor, index: Tensor, weights: Tensor) -> Tensor:
        """Return `row_sum` at `rows`, from kernel values in float64."""
        if self.whole is not None and len(index):
            terms = index.cpu().numpy(), weights.cpu().numpy()
            sums = sum_rows(torch.from_numpy(self.whole), *terms)
            return sums.to(rows.device)[rows]
        total = weights.new_zeros(len(rows))
        for columns in tiles(0, len(index), TILE_COLUMNS):
            bands = None if self._bands is None else self._bands[index[columns]]
            basis = _basis(self._kernel, self.points[index[columns]].double(), bands)
            for part in tiles(0, len(rows), ROW_BLOCK):
                total[part] += basis.values(self.points[rows[part]].double()) @ weights[columns]
        return total

    def exact_cost(self, support_vectors: int) -> int:
        """Return the multiplications for each row of `exact_sums`, with 50 for each exponential."""
        return support_vectors * (self.points.shape[1] + 50 if self.whole is None else 1)

    def compute_whole(self) -> None:
        """Keep the whole matrix, in float64 on the host, as `whole`."""
        self.whole = _whole_matrix(_basis(self._kernel, self.points.double(), self._bands))
        self.rows_computed += len(self.whole)
        self._capacity -= self.whole.nbytes // self._cache[0].nbytes

    def expect_most_rows(self) -> None:
        """Compute a `Triangle` in the cache's memory, if it fits and kernel values are costly."""
        count = len(self.points)
        fits = self._cache.numel() >= _TRIANGLE_SHARE * count**2 / 2
        if self.points.is_cpu and fits and not (self._is_cheap or self.rows_computed):
            # A reference back to `self` would keep the cache alive after the fit.
            values, level = self._values, self._level
            self._triangle = Triangle(
                lambda rows, columns: values(rows, columns).sub_(level), count, self._cache.view(-1)
            )
            self.rows_computed += self._triangle.values_computed / count

    def _fetch(self, rows: np.ndarray) -> np.ndarray:
        """Return the rows' places in the cache, after computing those that it lacks."""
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
        return self._slot_of[rows]

    def _compute(self, rows: np.ndarray, slots: np.ndarray) -> None:
        self.rows_computed += len(rows)
        chosen, places = _on_device(self.points, rows, slots)
        adjacent = slots[-1] - slots[0] == len(slots) - 1
        for columns in tiles(0, len(self.points), self._width):
            values = self._values(chosen, columns)
            if adjacent:
                torch.sub(values, self._level, out=self._cache[slots[0] : slots[-1] + 1, columns])
            else:
                self._cache[places, columns] = values.sub_(self._level)


Gram = LinearGram | CachedGram
