"""A model's decision boundaries, one for each pair of classes, with their rounding errors."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from advsimple.kernels.polynomial import Polynomial
from advsimple.kernels.radial import RBF
from advsimple.margins.certificates.base import Boundary, ErrorBound
from advsimple.margins.perturbations import Perturbations
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import Multiclass, OneVsRest
from advsimple.models.rounding import LinearRounding, RadialRounding, Rounding, rounding_of


def binary_boundary(model: Any, changes: Perturbations, weight_norm: float | None) -> Boundary:
    """Return the boundary of one of our binary models, or of another's with a `linear_form`."""
    reference, log_error = getattr(model, "reference", None), None
    if type(model) is KernelClassifier and not len(model.centres):
        model, reference = LinearClassifier(model.centres.new_zeros(model.pixels), model.bias), None
    rounding: Any = rounding_of(model)
    if rounding is None:
        model, rounding = linear_view(model)
        reference = None
    elif isinstance(rounding, RadialRounding) and not model.bias and reference is None:
        log_error = _log_error(rounding, changes)
    norms = None
    if changes.affine is not None and _is_definite(model):
        weight_norm = model.weight_norm()
        norms = (weight_norm * weight_norm + rounding.squared_norm()).sqrt()
    errors = _errors(rounding, reference, changes, norms)
    return Boundary(model, changes, lambda *at: errors(*at)[:, 0], log_error, weight_norm)


def linear_view(model: Any) -> tuple[LinearClassifier, Rounding]:
    """Return another's `linear_form`, which it may compute in float32 or a coarser dtype."""
    weight, bias = model.linear_form()
    dtype = max(weight.dtype, torch.float32, key=lambda kind: torch.finfo(kind).eps)
    ours = LinearClassifier(weight, torch.as_tensor(bias).item())
    return ours, LinearRounding(ours.weight, ours.bias, dtype)


class ClassBoundaries:
    """The boundaries of a model of several classes. `errors` bounds those of all its members."""

    def __init__(self, model: Multiclass, changes: Perturbations) -> None:
        self.model, self.changes = model, changes
        self.expansion: Any = model.expansion
        self.rounding: Any = rounding_of(self.expansion)
        norms = None
        if changes.affine is not None and _is_definite(self.expansion):
            members = torch.arange(len(self.expansion.bias))[:, None]
            norms = self.norms(torch.ones_like(members, dtype=torch.float64), members)
        self.errors = _errors(self.rounding, model.reference, changes, norms)
        self._radial, self._log_error = isinstance(self.rounding, RadialRounding), None
        if self._radial and isinstance(model, OneVsRest) and model.reference is None:
            own_terms = bool((self.expansion.coefficients.count_nonzero(1) == 1).all())
            if own_terms and self.expansion.positive:
                self._log_error = _log_error(self.rounding, changes)

    def between(self, first: int, second: int) -> Boundary:
        """Return the boundary whose score is positive where class `first` wins."""
        pair = torch.tensor([[first], [second]], device=self.expansion.bias.device)
        weights, members = self.model.members_of(*pair)

        def error(x: Tensor, radius: Tensor) -> Tensor:
            return self.errors(x, radius)[:, members[0]].sum(1)

        norm = float(self.norms(weights, members)) if self._radial else None
        model = self.expansion.combination(weights[0], members[0])
        return Boundary(model, self.changes, error, self._log_error, norm)

    def norms(self, weights: Tensor, members: Tensor) -> Tensor:
        """Bound |w| from above for combinations of a kernel model's members, (J,)."""
        squares, unsure = self._squared_norms
        return (squares(weights, members) + unsure[members].sum(1).square()).sqrt()

    @cached_property
    def _squared_norms(self) -> tuple[Callable[[Tensor, Tensor], Tensor], Tensor]:
        basis = self.expansion.basis(torch.float64)
        if isinstance(kernel := self.expansion.kernel, Polynomial):
            basis = Polynomial(kernel.degree, kernel.gamma, abs(kernel.offset)).basis(basis.points)
        return self.expansion.squared_norms(basis), self.rounding.squared_norm().sqrt()


def _is_definite(model: Any) -> bool:
    """Say whether the model's kernel has a smooth embedding."""
    kernel = getattr(model, "kernel", None)
    return type(kernel) is RBF or (type(kernel) is Polynomial and kernel.offset >= 0)


def _errors(
    rounding: Any, reference: Any, changes: Perturbations, norms: Tensor | None
) -> ErrorBound:
    """Bound each score's error, (N, P), whether the model computes it or its reference.

    The scores' `norms` |w| give a far smaller slope than their coefficients do.
    """

    def errors(x: Tensor, radius: Tensor) -> Tensor:
        features, distance = changes.features(x), radius * changes.stretch
        total: Any = 0.0
        if changes.affine is not None:
            # The features are rounded both here and where the prediction is made.
            moved = 2 * changes.affine.error(x, radius * changes.length)
            distance = distance + moved
            slope = rounding.slope(features, distance)
            if norms is not None:
                slope = slope.fmin(norms * rounding.embedding_slope(features, distance)[:, None])
            total = moved[:, None] * slope * (1 + changes.slack)
        if reference is not None:
            total = total + reference.error(features, distance)
        return total + rounding.score(features, distance)

    return errors


def _log_error(rounding: Any, changes: Perturbations) -> ErrorBound | None:
    if changes.affine is not None:
        return None
    return lambda x, radius: rounding.log_sum(x, radius * changes.stretch)
