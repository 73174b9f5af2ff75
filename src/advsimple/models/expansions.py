"""Basis expansions with several outputs: binary classifiers that share their terms."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels.base import TILE_ROWS, Basis, Kernel, tiles
from advsimple.kernels.radial import exp_without_denormals_
from advsimple.models.base import AnalyticClassifier, Storable, with_pullback
from advsimple.models.features import FeatureClassifier
from advsimple.models.kernel import KernelClassifier, OnCentres
from advsimple.models.linear import LinearClassifier
from advsimple.runtime.speed import row_products


class RadialTerms:
    """A radial expansion's terms at `points`, kept relative to each point's largest term.

    Autograd goes through every result.
    """

    def __init__(self, expansion: "KernelExpansion", points: Tensor) -> None:
        basis, coefficients = expansion.basis(points.dtype), expansion.coefficients.double()
        x, kernel, sizes = points.detach(), basis.kernel, coefficients.abs().amax(1)
        self._coefficients, self._bias = coefficients / sizes[:, None], expansion.bias.double()
        self._product = expansion.product
        exponents = basis.exponents(x)
        logits = exponents + sizes.log()
        self._peak = logits.amax(1, keepdim=True)
        terms = exp_without_denormals_(logits.sub_(self._peak))

        def pullback(upstream: Tensor) -> Tensor:
            weights = upstream * terms
            if kernel.power == 1:
                # The Laplace kernel has a cusp at its centre, where zero is a valid subgradient.
                weights *= torch.where(exponents < 0, -1 / exponents, 0)
            pull = _weighted_rows(weights, basis.points) - weights.sum(1, keepdim=True) * x
            return pull * (kernel.power / kernel.sigma**2)

        self._terms = with_pullback(points, terms, pullback)

    def scores(self) -> Tensor:
        # Where even float64 would underflow, all of a point's sums are scaled up alike.
        sums = self._product(self._terms, self._coefficients)
        return sums * self._peak.clamp(min=-600).exp() + self._bias

    def log_odds(self, weights: Tensor | None = None, rows: Tensor | slice = slice(None)) -> Tensor:
        """Return the log of each score's positive part over its negative part.

        The log-odds have the score's sign, but no plateau far from the centres. With `weights`
        (P, C), the scores are first combined into C weighted sums.
        """
        alpha, bias = self._coefficients, self._bias
        if weights is not None:
            alpha, bias = alpha @ weights, bias @ weights
        terms = self._terms[rows]
        sums = torch.cat([self._product(terms, side.clamp(min=0)) for side in (alpha, -alpha)], 1)
        logs = sums.clamp(min=1e-300).log() + self._peak[rows]
        positive, negative = logs.logaddexp(torch.cat([bias, -bias]).clamp(min=0).log()).chunk(2, 1)
        return positive - negative


def _weighted_rows(weights: Tensor, rows: Tensor) -> Tensor:
    """Return weights @ rows, multiplied in the rows' dtype, in which `weights` might not fit."""
    scale = weights.abs().amax(1, keepdim=True).clamp(min=1e-300)
    # Denormal numbers are slow, and add nothing.
    return torch.hardshrink(weights / scale, 1e-25).to(rows) @ rows * scale


class Expansion(Storable):
    """Member p scores terms(x) . coefficients[:, p] + bias[p]. Shapes: (M, P) and (P,)."""

    coefficients: Tensor
    bias: Tensor

    def __init__(self, pixels: int, coefficients: Tensor, bias: Tensor) -> None:
        super().__init__()
        self.pixels = pixels
        self.register_buffer("coefficients", coefficients.detach().double().contiguous())
        self.register_buffer("bias", bias.detach().to(self.coefficients))

    def forward(self, points: Tensor) -> Tensor:
        """Return float64 scores (N, P). Products with the points are in the points' dtype."""
        if radial := self.radial_terms(points):
            return radial.scores()
        return self.product(self._terms(points).double(), self.coefficients.double()) + self.bias

    def product(self, terms: Tensor, coefficients: Tensor) -> Tensor:
        """Weigh `terms` (N, M) by the coefficients or any function of them, giving (N, P)."""
        return terms @ coefficients

    def columns(self, members: Tensor) -> Tensor:
        """Return the coefficients of these members, (M, *members.shape)."""
        return self.coefficients[:, members].double()

    def radial_terms(self, points: Tensor) -> RadialTerms | None:
        """Return the terms at `points`, if they are those of a radial kernel."""
        return None

    def combination(self, weights: Tensor, members: Tensor) -> AnalyticClassifier:
        """Return the binary model whose score is the weighted sum of the scores of `members`."""
        weights = weights.to(self.bias.device, torch.float64)
        coefficients, bias = self.columns(members) @ weights, self.bias[members].double() @ weights
        if not coefficients.any():
            return LinearClassifier(coefficients.new_zeros(self.pixels), bias)
        return self._binary(coefficients, bias)

    def _terms(self, points: Tensor) -> Tensor:
        raise NotImplementedError

    def _binary(self, coefficients: Tensor, bias: Tensor) -> AnalyticClassifier:
        raise NotImplementedError


class LinearExpansion(Expansion):
    kind = "linear"

    def __init__(self, coefficients: Tensor, bias: Tensor) -> None:
        super().__init__(len(coefficients), coefficients, bias)

    def extra_repr(self) -> str:
        return f"linear, {self.pixels} inputs"

    def _terms(self, points: Tensor) -> Tensor:
        return points

    def _binary(self, coefficients: Tensor, bias: Tensor) -> AnalyticClassifier:
        return LinearClassifier(coefficients, bias)


class FeatureExpansion(Expansion):
    """Its coefficients are the amplitudes of the cosines."""

    kind = "features"
    frequencies: Tensor
    phases: Tensor

    def __init__(
        self, frequencies: Tensor, phases: Tensor, coefficients: Tensor, bias: Tensor
    ) -> None:
        super().__init__(frequencies.shape[1], coefficients, bias)
        self.register_buffer("frequencies", frequencies)
        self.register_buffer("phases", phases)

    def extra_repr(self) -> str:
        return f"{len(self.phases)} random features, {self.pixels} inputs"

    def _terms(self, points: Tensor) -> Tensor:
        frequencies = self._derive(points.dtype, lambda: self.frequencies.to(points.dtype))
        return row_products(points, frequencies, self.phases.to(points)).cos()

    def _binary(self, coefficients: Tensor, bias: Tensor) -> AnalyticClassifier:
        weight = coefficients * math.sqrt(len(coefficients) / 2)
        return FeatureClassifier(self.frequencies, self.phases, weight, bias)


class KernelExpansion(OnCentres, Expansion):
    kind = "kernel"

    def __init__(self, kernel: Kernel, centres: Tensor, coefficients: Tensor, bias: Tensor) -> None:
        used = coefficients.any(1)
        super().__init__(centres.shape[1:].numel(), coefficients[used], bias)
        self.kernel = kernel
        self.register_buffer("centres", centres.detach().flatten(1)[used])

    def squared_norms(self, basis: Basis) -> Callable[[Tensor, Tensor], Tensor]:
        """Return |w|^2 of combinations, as a function of their weights and members, both (J, C).

        The norm is measured with the kernel of `basis`, whose points must be these centres.
        """
        alpha = self.coefficients.double()
        blocks = tiles(0, len(alpha), TILE_ROWS)
        gram = alpha.T @ torch.cat([basis.values(basis.points[rows]) @ alpha for rows in blocks])
        return lambda weights, members: torch.einsum(
            "ja,jab,jb->j", weights, gram[members[:, :, None], members[:, None]], weights
        )

    def radial_terms(self, points: Tensor) -> RadialTerms | None:
        return RadialTerms(self, points) if self.kernel.is_radial else None

    def _terms(self, points: Tensor) -> Tensor:
        return self.basis(points.dtype).values(points)

    def _binary(self, coefficients: Tensor, bias: Tensor) -> AnalyticClassifier:
        return KernelClassifier(self.kernel, self.centres, coefficients, bias)


class PairwiseExpansion(KernelExpansion):
    """A member for each pair of K classes, in libsvm's layout, which is K / 2 times smaller.

    The centres are sorted by class, and class k has `counts[k]` of them. Each centre has a
    coefficient against every other class, so `coefficients` is (M, K - 1).
    """

    kind = "pairwise"
    counts: Tensor

    def __init__(
        self, kernel: Kernel, centres: Tensor, coefficients: Tensor, bias: Tensor, counts: Any
    ) -> None:
        super().__init__(kernel, centres, coefficients, bias)
        owners = torch.repeat_interleave(torch.as_tensor(counts, device=bias.device).long())
        self.register_buffer("counts", owners[coefficients.any(1)].bincount(minlength=len(counts)))

    def product(self, terms: Tensor, coefficients: Tensor) -> Tensor:
        counts = self._layout()[0]
        blocks = zip(terms.split(counts, 1), coefficients.split(counts), strict=True)
        return self._by_pair(torch.stack([left @ right for left, right in blocks], 1))

    def columns(self, members: Tensor) -> Tensor:
        _, owners, pairs = self._layout()
        first, second = pairs[:, members]
        owners, alpha = owners.view(-1, *[1] * members.ndim), self.coefficients.double()
        return alpha[:, second - 1] * (owners == first) + alpha[:, first] * (owners == second)

    def squared_norms(self, basis: Basis) -> Callable[[Tensor, Tensor], Tensor]:
        counts, owners, _ = self._layout()
        alpha, classes = self.coefficients.double(), torch.arange(len(counts), device=owners.device)
        halves, start = alpha.new_zeros(len(counts), len(counts) - 1), 0
        for label, count in enumerate(counts):
            own, start = slice(start, start + count), start + count
            against = alpha.gather(1, (label - (label >= owners).long()).clamp(min=0)[:, None])
            for rows in tiles(own.start, own.stop, TILE_ROWS):
                values = basis.values(basis.points[rows]).T
                across = values.new_zeros(len(counts), values.shape[1])
                across.index_add_(0, owners, values * against)
                scores = values[own].T @ alpha[own] + across[classes != label].T
                halves[label] += (alpha[rows] * scores).sum(0)
        squares = self._by_pair(halves)
        return lambda weights, members: (weights.square() * squares[members]).sum(1)

    def _by_pair(self, sums: Tensor) -> Tensor:
        """Add each pair's two entries of (..., K, K - 1), giving (..., P)."""
        first, second = self._layout()[2]
        return sums[..., first, second - 1] + sums[..., second, first]

    def _layout(self) -> tuple[list[int], Tensor, Tensor]:
        """Return the counts, each centre's class (M,), and each member's classes (2, P)."""

        def layout() -> tuple[list[int], Tensor, Tensor]:
            classes = len(self.counts)
            pairs = torch.triu_indices(classes, classes, 1, device=self.counts.device)
            return self.counts.tolist(), torch.repeat_interleave(self.counts), pairs

        return self._derive("layout", layout)


EXPANSIONS: dict[str, type[Expansion]] = {
    kind.kind: kind
    for kind in (LinearExpansion, FeatureExpansion, KernelExpansion, PairwiseExpansion)
}


def merge(members: Sequence[Any]) -> Expansion:
    """Merge classifiers of one kind, or constant ones, keeping each shared term once."""
    varying = [member for member in members if not _is_constant(member)] or list(members)
    first = varying[0]
    kinds = {(type(member), getattr(member, "kernel", None)) for member in varying}
    known = type(first) in (LinearClassifier, FeatureClassifier, KernelClassifier)
    if len(kinds) > 1 or not known or len({member.pixels for member in members}) > 1:
        raise InputError(
            "the members must take the same pixels, and be all linear, all on random features or "
            f"all on one kernel, not {', '.join(dict.fromkeys(map(str, members)))}"
        )
    bias = torch.stack([member.bias.double() for member in members])
    if isinstance(first, LinearClassifier):
        return LinearExpansion(torch.stack([member.weight for member in members], 1), bias)
    terms, coefficients = _union([None if _is_constant(m) else _terms(m) for m in members])
    if isinstance(first, KernelClassifier):
        return KernelExpansion(first.kernel, terms, coefficients, bias)
    return FeatureExpansion(terms[:, :-1].contiguous(), terms[:, -1].clone(), coefficients, bias)


def _is_constant(model: Any) -> bool:
    return isinstance(model, LinearClassifier) and not model.weight.any()


def _terms(model: KernelClassifier | FeatureClassifier) -> tuple[Tensor, Tensor]:
    if isinstance(model, KernelClassifier):
        return model.centres, model.coefficients
    return torch.cat([model.frequencies, model.phases[:, None]], 1), model.amplitudes


def _union(parts: list[tuple[Tensor, Tensor] | None]) -> tuple[Tensor, Tensor]:
    """Return the parts' distinct rows, and a column of coefficients on them for each part."""
    places: dict[bytes, int] = {}
    distinct: list[Tensor] = []
    columns = {}
    for column, part in enumerate(parts):
        if part is not None:
            rows, values = part
            index = []
            for row, array in zip(rows, rows.cpu().numpy(), strict=True):
                index.append(places.setdefault(array.tobytes(), len(places)))
                if len(places) > len(distinct):
                    distinct.append(row)
            columns[column] = index, values
    terms = torch.stack(distinct)
    coefficients = terms.new_zeros(len(terms), len(parts), dtype=torch.float64)
    for column, (index, values) in columns.items():
        where = torch.tensor(index, dtype=torch.long, device=terms.device)
        coefficients[:, column].index_add_(0, where, values.double())
    return terms, coefficients
