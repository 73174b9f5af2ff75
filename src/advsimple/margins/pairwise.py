"""A model's decision boundaries, one for each pair of classes, with their rounding errors."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from advsimple.attacks.threat import Threat
from advsimple.margins.certificates.base import Boundary, ErrorBound
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import Multiclass, OneVsOne, OneVsRest
from advsimple.models.protocols import HasLinearForm
from advsimple.models.rounding import LinearRounding, RadialRounding, Rounding, rounding_of


def binary_boundary(model: Any, threat: Threat, weight_norm: float | None) -> Boundary | None:
    """Return None for a model of which we know no formula."""
    if type(model) is KernelClassifier and not len(model.centres):
        model = LinearClassifier(model.centres.new_zeros(model.pixels), model.bias)
    rounding = rounding_of(model)
    if rounding is not None:
        log_error = None
        if isinstance(rounding, RadialRounding) and not model.bias and model.reference is None:
            log_error = rounding.log_sum
        return Boundary(
            model, threat, _error(rounding, model.reference, [0]), log_error, weight_norm
        )
    if not isinstance(model, HasLinearForm) or isinstance(model, LinearClassifier):
        return None
    # Someone else's linear model may compute in float32, or in its weights' coarser dtype.
    weight, bias = model.linear_form()
    dtype = max(weight.dtype, torch.float32, key=lambda kind: torch.finfo(kind).eps)
    ours = LinearClassifier(weight, float(bias))
    return Boundary(ours, threat, _error(LinearRounding(ours.weight, ours.bias, dtype), None, [0]))


def class_boundaries(model: Multiclass, threat: Threat) -> Callable[[int, int], Boundary] | None:
    """Return a function from two classes to the boundary that is positive where the first wins."""
    expansion: Any = model.expansion
    rounding = rounding_of(expansion)
    if rounding is None or type(model) not in (OneVsRest, OneVsOne):
        return None
    gram = log_error = None
    if isinstance(rounding, RadialRounding):
        gram = expansion.gram()
        own_sums = expansion.positive and bool((expansion.coefficients.count_nonzero(1) == 1).all())
        if own_sums and isinstance(model, OneVsRest) and model.reference is None:
            log_error = rounding.log_sum

    def boundary(first: int, second: int) -> Boundary:
        weights, norm = model.member_weights(first, second), None
        if gram is not None and isinstance(rounding, RadialRounding):
            unsure = (weights.abs() @ rounding.squared_norm().sqrt()).square()
            norm = float((weights @ gram @ weights + unsure).sqrt())
        error = _error(rounding, model.reference, weights.nonzero()[:, 0].tolist())
        return Boundary(expansion.combination(weights), threat, error, log_error, norm)

    return boundary


def _error(rounding: Rounding, reference: Any, members: list[int]) -> ErrorBound:
    """Bound the error of a sum of `members`, whether the model computes it or its reference."""

    def error(x: Tensor, distance: Tensor) -> Tensor:
        errors = rounding.score(x, distance)
        if reference is not None:
            errors = errors + reference.error(x, distance)
        return errors[:, members].sum(1)

    return error
