"""A model's decision boundaries, one for each pair of classes, with their rounding errors.

With many classes, `rough_radii` bounds all pairs at once, which rules out the distant rivals.
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from advsimple.attacks.victim import device_of, evaluation_mode
from advsimple.certificates.base import (
    Boundary,
    ErrorBound,
    Perturbations,
    SupportFunction,
    parabola_zero,
    search_limit,
)
from advsimple.certificates.convex import SoftmaxBound
from advsimple.errors import InputError
from advsimple.kernels.bounds import Rounding
from advsimple.kernels.radial import RadialRounding
from advsimple.models.base import ClosedForm
from advsimple.models.curved import CurvedClassifier
from advsimple.models.expansions import EXPANSIONS, KernelExpansion, LinearExpansion
from advsimple.models.features import FeatureClassifier
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import Multiclass, OneVsOne, OneVsRest
from advsimple.models.protocols import HasLinearForm
from advsimple.models.rounding import LinearRounding, rounding_of
from advsimple.runtime.block_sizes import sizes_for

_SUMS = (LinearClassifier, FeatureClassifier, KernelClassifier, *EXPANSIONS.values())
_EXAMPLES = 32
# With no more classes than this, it is quicker to bound each pair properly.
_FEW_CLASSES = 16
_COMPARISONS = 256


def binary_boundary(model: Any, changes: Perturbations, weight_norm: float | None) -> Boundary:
    """Return the boundary of one of our binary models, or of any model with a `linear_form`."""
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
    if changes.affine is not None and _has_smooth_embedding(model):
        weight_norm = model.weight_norm()
        norms = (weight_norm * weight_norm + rounding.squared_norm()).sqrt()
    errors = _errors(rounding, reference, changes, norms)
    return Boundary(model, changes, lambda *at: errors(*at)[:, 0], log_error, weight_norm)


def linear_view(model: Any) -> tuple[LinearClassifier, Rounding]:
    """Copy a user's linear model, and bound its rounding, which is float32's or coarser."""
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
        if changes.affine is not None and _has_smooth_embedding(self.expansion):
            members = torch.arange(len(self.expansion.bias))[:, None]
            norms = self.norms(torch.ones_like(members, dtype=torch.float64), members)
        self.errors = _errors(self.rounding, model.reference, changes, norms)
        self._radial, self._log_error = isinstance(self.rounding, RadialRounding), None
        if self._radial and isinstance(model, OneVsRest) and model.reference is None:
            # If each centre adds to one class alone, and there is no bias, nothing cancels.
            alpha = self.expansion.coefficients
            own_terms = (alpha.count_nonzero(1) == 1).all() and (alpha >= 0).all()
            if own_terms and not self.expansion.bias.any():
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
        basis = self.rounding.kernel.basis(self.expansion.basis(torch.float64).points)
        return self.expansion.squared_norms(basis), self.rounding.squared_norm().sqrt()


def _has_smooth_embedding(model: Any) -> bool:
    kernel = getattr(model, "kernel", None)
    return kernel is not None and kernel.series is not None and kernel.is_semidefinite


def _errors(
    rounding: Any, reference: Any, changes: Perturbations, norms: Tensor | None
) -> ErrorBound:
    """Bound each score's error, (N, P), in our model and in the `reference` that it copies.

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


def has_formula(model: Any) -> bool:
    """Say whether a certificate applies. A subclass of our models may compute anything."""
    if not isinstance(model, ClosedForm):
        return isinstance(model, HasLinearForm)
    if type(model) is CurvedClassifier:
        return "convex" in model.kernel.certificates
    sums: Any = model.expansion if type(model) in (OneVsRest, OneVsOne) else model
    return type(sums) in _SUMS and (not hasattr(sums, "kernel") or bool(sums.kernel.certificates))


def require_faithful(model: Any, images: Tensor, changes: Perturbations) -> None:
    """Refuse a model whose scores are not those that its attributes give.

    The scores are compared on some of the images, and on random points both near and far.
    """
    x = images.flatten(1).to(device_of(model, images.device))
    count = min(_EXAMPLES, model.tile_rows(x)) if isinstance(model, Multiclass) else _EXAMPLES
    points = _probes(x, count, changes)
    if isinstance(model, ClosedForm):
        rebuilt: Any = type(model).restore(model.describe(), model.state_dict())
        points = changes.features(points.double())
        expected = rebuilt(points)
        # The copy has caches of its own, as large as the model's.
        del rebuilt
        # A converted model leaves close calls to its original, which is checked elsewhere.
        alone = copy.copy(model)
        alone.reference = None
        found = alone(points)
        source, allowed = "attributes", 1e-9 * expected.abs()
    else:
        view, rounding = linear_view(model)
        weights = model.state_dict().values() if isinstance(model, nn.Module) else ()
        points = points.to(next((w.dtype for w in weights if w.is_floating_point()), x.dtype))
        source, expected = "linear_form()", view(points.double())
        with evaluation_mode(model):
            found = torch.as_tensor(model(points.view(-1, *images.shape[1:]))).squeeze(-1)
        allowed = 2 * rounding.score(points.double(), torch.zeros_like(expected))[:, 0]
    if found.shape == expected.shape:
        same = torch.isclose(found.double(), expected, 0, 0, equal_nan=True)
        if (same | ((found - expected).abs() <= allowed)).all():
            return
    raise InputError(
        f"this {type(model).__name__} does not give the scores that follow from its {source}, so a "
        "certificate would be for another model. Remove any hooks, and rebuild an edited model."
    )


def _probes(x: Tensor, count: int, changes: Perturbations) -> Tensor:
    x = x[torch.arange(count) * len(x) // count]
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(0)).to(x)
    sizes = changes.threat.span(x) * torch.logspace(-2, 1, len(x)).to(x)[:, None]
    return torch.cat([x, changes.threat.clip(x + sizes * noise)])


def rough_radii(boundaries: ClassBoundaries, x: Tensor, triples: Tensor, margins: Tensor) -> Tensor:
    """Return a proven radius for each of a model's `comparisons` at `x`, or 0."""
    radii, expansion = torch.zeros_like(margins), boundaries.expansion
    kernel = getattr(expansion, "kernel", None)
    known = kernel.is_linear or kernel.series if kernel else isinstance(expansion, LinearExpansion)
    if boundaries.model.classes <= _FEW_CLASSES or not known:
        return radii
    # Comparisons with one winner share most of their terms.
    order = triples[:, 1].argsort(stable=True)
    size = max(1, min(_COMPARISONS, 8 * sizes_for(x).elements // len(expansion.coefficients)))
    for part in order.split(size):
        radii[part] = _Comparisons(boundaries, x, triples[part], margins[part]).radii()
    return radii.nan_to_num(0) * (1 - boundaries.changes.slack)


class _Comparisons:
    """J comparisons, each at its own row of `x` and with its own coefficients."""

    def __init__(
        self, boundaries: ClassBoundaries, x: Tensor, triples: Tensor, margins: Tensor
    ) -> None:
        self.boundaries, self.changes, self.margins = boundaries, boundaries.changes, margins
        images, self.row = triples[:, 0].unique(return_inverse=True)
        self.x, self.features = x[images], self.changes.features(x[images])
        self.weights, self.members = boundaries.model.members_of(triples[:, 1], triples[:, 2])
        whole = boundaries.expansion
        coefficients = (whole.columns(self.members) * self.weights).sum(2)
        bias = (whole.bias[self.members] * self.weights).sum(1)
        self.scores: Any = (
            LinearExpansion(coefficients, bias)
            if isinstance(whole, LinearExpansion)
            else KernelExpansion(whole.kernel, whole.centres, coefficients, bias)
        )

    def radii(self) -> Tensor:
        if not len(self.scores.coefficients):
            return torch.zeros_like(self.margins)
        kernel, rounding = getattr(self.scores, "kernel", None), rounding_of(self.scores)
        radii = self._by_tangents(kernel, rounding)
        if kernel and "convex" in kernel.certificates:
            return radii.fmax(self._by_softmax(rounding))
        return radii

    def _errors(self, radii: Tensor) -> Tensor:
        """Bound the predictor's error in each comparison, within a radius for each image."""
        size = self.boundaries.model.tile_rows(self.x)
        used, place = self.members.unique(return_inverse=True)
        blocks = zip(self.x.split(size), radii.split(size), strict=True)
        errors = torch.cat([self.boundaries.errors(*block)[:, used] for block in blocks])
        return errors[self.row[:, None], place].sum(1)

    def _by_tangents(self, kernel: Any, rounding: Any) -> Tensor:
        """Bound each score by its tangent plane, less |w| times the embedding's bend."""
        changes, row, gradients = self.changes, self.row, self.scores.coefficients.T
        series = None
        if kernel and kernel.series:
            series = kernel.series(self.scores.basis(torch.float64))
            gradients = series.gradients(self.features, row, gradients)
        elif kernel:
            gradients = gradients @ self.scores.centres.double()
        support = SupportFunction(changes, self.x[row], changes.pull(-gradients))
        # An image's radius is hardly ever twice the distance to its nearest tangent plane.
        planes = support.radius(self.margins)
        limit = self.x.new_full((len(self.x),), changes.diameter(self.x))
        limit = limit.scatter_reduce(0, row, 2 * planes, "amin")
        radii = planes.minimum(limit[row])
        unsure = rounding.gradient(self.features)[row].diagonal()[:, None]
        unsure = (unsure + changes.pull_error(gradients))[:, 0] * changes.stretch * radii
        # Rounding counts twice: in the margins here, and in the prediction at the changed point.
        left = self.margins * (1 - changes.slack) - 2 * self._errors(limit) - unsure
        if series:
            norms = self.boundaries.norms(self.weights, self.members) * (1 + changes.slack)

            def bend(radii: Tensor) -> Tensor:
                return norms * series.beyond_tangent(self.features[row], radii * changes.stretch)

            # The bend grows with the radius, so any guessed radius is valid. A parabola gives it.
            share = parabola_zero(left, support(radii[:, None])[:, 0], bend(radii))
            radii = radii * share.clamp(0, 1)
            left = left - bend(radii)
        return radii.minimum(support.radius(left))

    def _by_softmax(self, rounding: Any) -> Tensor:
        """Apply the first of the convex certificate's bounds to an L2 ball in the features."""
        scores, row, stretch = self.scores, self.row, self.changes.stretch
        basis, alpha, every = scores.basis(torch.float64), scores.coefficients.T, slice(None)
        limit = search_limit(self.changes, rounding, self.x, self.features)
        logits = basis.exponents(self.features)[row] + alpha.abs().log()
        own, rivals = (logits.where(side, -torch.inf) for side in (alpha > 0, alpha < 0))
        against = self._errors(limit) - scores.bias
        shares = SoftmaxBound(basis, rounding, own, every, 1.0).shares(
            self.features[row], rivals, every, against, limit[row] * stretch, is_l2=True
        )
        # Most centres are those of other pairs.
        shares.offsets, used = shares.offsets.topk(int((alpha < 0).sum(1).max()))
        shares.slopes = shares.slopes.gather(1, used)
        return shares.largest_safe() / stretch
