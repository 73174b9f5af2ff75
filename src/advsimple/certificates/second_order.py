"""The second-order certificate, for kernels that have a Taylor series.

docs/certificates.md proves it, and defines H, N, nu and lambda.
"""

import math
from functools import cached_property, partial

import torch
from torch import Tensor

from advsimple.certificates.base import Boundary, Certificate, Query
from advsimple.certificates.tangents import Tangent, tangent_radii
from advsimple.kernels.base import TILE_ROWS, tiles
from advsimple.kernels.bounds import batch_product, gamma, lengths, weighted_sum
from advsimple.runtime.block_sizes import sizes_for

# An image is skipped if a cheaper radius is within this share of the tangent plane's distance.
# It is also skipped if that radius is this many times the first-order one, as for narrow kernels.
_LEAST_GAIN, _MOST_GAIN = 0.002, {"l2": 2, "linf": 4}
# A model is skipped if its tables take over this many products, and the first-order certificate
# loses under this share of the margin.
_LARGE, _LEAST_LOSS = 10**9, 0.02
_PROBES = 32
# The Hessian is computed on a subspace of at most this many dimensions.
_RANK = 96
# nu is chosen as if z.N.z had at least this share of its largest value, which limits lambda.
_LEAST_SPREAD = 0.1
# Each computed quantity is wrong by less than this many times one sum's relative error.
_OWN_ERRORS = 8
# Added to each size, it covers underflow, even in the size's square.
_TINY = 1e-130


class Tables:
    """What the expansions of one model share. Its coefficients are divided by `mass`."""

    def __init__(self, boundary: Boundary) -> None:
        model, changes = boundary.model, boundary.changes
        self.boundary, self.series = boundary, model.kernel.series(model.basis(torch.float64))
        self.mass = model.coefficients.double().abs().sum()
        self.alpha = alpha = model.coefficients.double() / self.mass
        self.vectors = vectors = self.to_inputs(self.series.vectors)
        self.longest = lengths(self.series.vectors).max()
        count, pixels = vectors.shape
        basis, self.pair_size, pair_error = self.series.pairs(boundary.rounding)
        mapped = 1 if changes.affine is None else math.sqrt(pixels)
        self.error = pair_error + mapped * gamma(4 * (count + pixels + model.pixels))

        # With no shift, N = vectors^T mixed.
        self.mixed, self.totals = torch.empty_like(vectors), torch.empty_like(alpha)
        for rows in tiles(0, count, TILE_ROWS):
            weights = basis.values(basis.points[rows]).mul_(alpha).mul_(alpha[rows, None])
            self.mixed[rows], self.totals[rows] = weights @ vectors, weights.sum(1)
        small = vectors.T @ self.mixed if pixels <= count else self.mixed @ vectors.T
        self.squared_frobenius = (small * small.T).sum()

        # Any subspace is valid. The leading one of N holds most of every Hessian.
        rank = min(pixels, _RANK, max(count // 4, 16))
        start = torch.randn(pixels, rank, generator=torch.Generator().manual_seed(0))
        self.subspace = start.to(vectors)
        for _ in range(2):
            product = vectors.T @ (self.mixed @ self.subspace)
            self.subspace = torch.linalg.qr(product.nan_to_num(0, 0, 0)).Q
        self.projected = vectors @ self.subspace
        skew = (self.subspace.T @ self.subspace - torch.eye(rank).to(vectors)).norm()
        self.subspace_error = 3 * skew + gamma(rank * (16 * rank + pixels))

    def to_inputs(self, vectors: Tensor) -> Tensor:
        """Turn vectors that multiply delta into vectors that multiply a point."""
        changes = self.boundary.changes
        return changes.pull(vectors) * (self.series.unit / changes.scales.to(vectors))

    def squared_hessians(self, weights: Tensor, shift: Tensor) -> Tensor:
        """Return the squared Frobenius norm of sum_i weights_i v_i v_i^T for each row."""
        vectors, total = self.vectors, weights.new_zeros(len(weights))
        for rows in tiles(0, len(vectors), TILE_ROWS):
            squares = (vectors[rows] @ vectors[rows.start :].T).square_()
            squares[:, rows.stop - rows.start :] *= 2
            total += torch.linalg.vecdot(weights[:, rows] @ squares, weights[:, rows.start :])
        # The shift s subtracts p s^T + s p^T from the matrix without it.
        p = weighted_sum(weights, vectors, shift / 2)
        cross = (weights * (p @ vectors.T) * (shift @ vectors.T)).sum(1)
        own = p.square().sum(1) * shift.square().sum(1) + torch.linalg.vecdot(p, shift).square()
        return total - 4 * cross + 2 * own

    def ritz_values(self, weights: Tensor, shift: Tensor) -> Tensor:
        """Return the eigenvalues of sum_i weights_i v_i v_i^T on the subspace, in rising order."""
        projected, shift, blocks = self.projected, shift @ self.subspace, []
        size = max(1, sizes_for(weights).elements // (8 * projected.numel()))
        for rows in tiles(0, len(weights), size):
            moved = projected - shift[rows, None]
            blocks.append(batch_product(moved.mT, weights[rows, :, None] * moved))
        matrices = torch.cat(blocks)
        finite = matrices.isfinite().flatten(1).all(1, keepdim=True)
        return torch.linalg.eigvalsh(matrices.nan_to_num_(0, 0, 0)).where(finite, torch.nan)


class Quadratic:
    """A `LowerBound` from the series of `sign` times the score, less `error`, around `centre`.

    A bound on the Hessian that is below `harmless` (N,) is not worth improving.
    """

    def __init__(
        self, tables: Tables, centre: Tensor, sign: Tensor, error: Tensor, harmless: Tensor
    ) -> None:
        boundary, series = tables.boundary, tables.series
        u = boundary.changes.features(centre)
        self._tables, self._centre, self._u = tables, centre, u
        # No point of length 1 has a longer delta.
        self._unit = series.unit * boundary.changes.gain
        shift = series.shift(u)
        arm = self._unit * (tables.longest + lengths(shift))[:, None]
        self._shift = shift = tables.to_inputs(shift)
        signed = sign[:, None] * tables.alpha
        values, slopes, self._bends = (signed * factor for factor in series.factors(u))
        self._value = values.sum(1, keepdim=True)
        self._gradient = weighted_sum(slopes, tables.vectors, shift)
        bias = sign * boundary.model.bias
        self._bias = (bias - boundary.slack * (bias.abs() + error) - error)[:, None] / tables.mass

        # The sums of the sizes of the terms of the value, the gradient, H and N.
        factors, relative = series.sizes(u, boundary.rounding)
        sizes = (factors + _TINY) * arm ** torch.arange(3, device=u.device) + _TINY
        self._sizes = [*sizes.split(1, 1), (tables.pair_size + _TINY) * arm.square() + _TINY]
        self._relative = _OWN_ERRORS * (relative[:, None] + tables.error)
        self._least, self._most = self._hessian_range(harmless / tables.mass)
        self._largest_n = self._largest_eigenvalue()

    def _hessian_range(self, harmless: Tensor) -> tuple[Tensor, Tensor]:
        """Bound minus the least eigenvalue of H, and estimate its largest."""
        tables, bends, shift = self._tables, self._bends, self._shift
        pixels, rank = tables.subspace.shape
        ritz = bends.new_zeros(len(bends), rank)
        if rank == pixels:
            ritz, others = tables.ritz_values(bends, shift), torch.zeros_like(harmless[:, None])
        else:
            whole = tables.squared_hessians(bends, shift)
            # Zeros leave the Frobenius norm as the bound.
            if len(rows := (whole > harmless.square()).nonzero()[:, 0]):
                ritz[rows] = tables.ritz_values(bends[rows], shift[rows])
            others = (whole - ritz.square().sum(1))[:, None]
        relative = self._relative * math.sqrt(rank) + _OWN_ERRORS * tables.subspace_error
        squared = ritz[:, :1].clamp(max=0).square() + others + relative * self._sizes[2].square()
        return squared.sqrt(), ritz[:, -1:].clamp(min=0)

    def _largest_eigenvalue(self) -> Tensor:
        """Bound the largest eigenvalue of N, to which the shift s adds a s^T + s a^T."""
        tables, shift, size = self._tables, self._shift, self._sizes[3]
        a = tables.totals.sum() / 2 * shift - tables.totals @ tables.vectors
        added = (torch.linalg.vecdot(a, shift) + lengths(a) * lengths(shift))[:, None]
        unshifted = (tables.squared_frobenius + self._relative * size.square()).sqrt()
        return unshifted + added + self._relative * size

    def __call__(self, point: Tensor, length: Tensor) -> Tangent:
        tables, shift, series = self._tables, self._shift, self._tables.series
        along = torch.linalg.vecdot(shift, point)[:, None]
        products = point @ tables.vectors.T - along
        mixed = point @ tables.mixed.T - along * tables.totals
        known = series.explained * torch.linalg.vecdot(self._gradient, point)[:, None]
        # sqrt(z.N.z) psi <= (nu z.N.z + psi^2 / nu) / 2, for any nu > 0.
        spread = torch.linalg.vecdot(products, mixed)[:, None] - known.square()
        spread = spread.maximum(_LEAST_SPREAD * self._largest_n * length.square())
        nu = series.remainder(self._u, self._unit * length) / spread.sqrt() + _TINY
        convexity = self._least + nu * self._largest_n
        curved = weighted_sum(self._bends * products - nu * mixed, tables.vectors, shift)
        curved += nu * known * self._gradient + convexity * point
        level = self._value - torch.linalg.vecdot(curved, point)[:, None] / 2

        # Divided by the decay, a bias on our side is convex, so its tangent plane bounds it.
        changes, favour = tables.boundary.changes, self._bias.clamp(min=0)
        there = changes.features(self._centre + point / changes.scales.to(point))
        moved = 2 * series.decay * series.unit * (there - self._u)
        curved += favour * tables.to_inputs(moved)
        distance = lengths(moved)[:, None]
        level += favour * (1 - distance.square() / 2)

        value, slope, bend, pairs = self._sizes
        value, slope = value + favour * distance.square(), slope + favour * distance * self._unit
        bend, far = bend + 2 * nu * pairs + convexity, lengths(point)[:, None]

        def rest(length: Tensor) -> Tensor:
            delta, reach = self._unit * length, length.maximum(far)
            against = -self._bias.clamp(max=0) * (series.decay * delta.square()).exp()
            tail = series.remainder(self._u, delta).square() / nu
            loss = against + (convexity * length.square() + tail) / 2
            rounding = self._relative * (value + slope * reach + 2 * bend * reach.square() + loss)
            return level - loss - rounding

        return self._gradient + curved, rest, 1 / (convexity + self._most)


class SecondOrder(Certificate):
    @cached_property
    def _tables(self) -> Tables:
        return Tables(self.boundary)

    @cached_property
    def _can_gain(self) -> bool:
        """Say whether the first-order certificate loses enough. Centres stand in for the data."""
        model = self.boundary.model
        count, pixels = model.centres.shape
        if "first_order" not in model.certificates or count * count * pixels < _LARGE:
            return True
        probes = model.centres[:: max(1, count // _PROBES)].double()
        score, gradient = model.score_and_gradient(probes)
        slope = gradient.norm(2 if self.boundary.threat.norm == "l2" else 1, dim=1)
        length = score.abs() / slope * self.boundary.changes.length
        loss = (2 * self.boundary.squared_norm) ** 0.5 * (length / model.kernel.sigma).square()
        return bool((loss / score.abs()).nanmedian() > _LEAST_LOSS)

    def radius(self, query: Query, known: Tensor) -> Tensor:
        boundary = self.boundary
        hope = query.to_tangent
        wanted = known < query.enough
        if "first_order" in query.radii:
            # The remainder outgrows everything beyond about one bandwidth.
            hope = hope.clamp(max=boundary.model.kernel.sigma / boundary.stretch)
            wanted &= known <= _MOST_GAIN[boundary.threat.norm] * query.radii["first_order"]
        rows = (wanted & (known < (1 - _LEAST_GAIN) * hope)).nonzero()[:, 0]
        if not len(rows) or not self._can_gain:
            return torch.zeros_like(known)
        return tangent_radii(query, rows, hope, partial(Quadratic, self._tables), self._tables.mass)
