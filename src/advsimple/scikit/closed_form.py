"""Building our model from an estimator's formula, with bounds on the estimator's rounding."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.kernels.polynomial import Polynomial
from advsimple.models.base import ClosedForm, Reference
from advsimple.models.expansions import (
    Expansion,
    FeatureExpansion,
    KernelExpansion,
    LinearExpansion,
    PairwiseExpansion,
)
from advsimple.models.multiclass import OneVsOne, OneVsRest
from advsimple.models.rounding import rounding_of
from advsimple.scikit.affine import Affine, relative_error
from advsimple.scikit.calls import Predictor, dense
from advsimple.scikit.formula import Cosines, Formula, KernelTerms, SquaredNorm

# Given points and L2 distances (N,), bounds the rounding of P scores within those distances.
Errors = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Preprocessed(ClosedForm):
    """The model inner(affine(x)). `inner.reference` bounds only the rounding after `affine`."""

    def __init__(self, affine: Affine, inner: Any) -> None:
        super().__init__()
        self.affine, self.inner, self.pixels = affine, inner, affine.matrix.shape[0]

    def fast_scores(self, x: Tensor) -> Tensor:
        return self.inner.fast_scores(self.affine(self._flatten(x)))

    def forward(self, x: Any) -> Tensor:
        points, inner = self._flatten(x), copy.copy(self.inner)
        inner.reference = _AtInputs(self, points.detach())
        return inner(self.affine(points.double()))


class BinaryPreprocessed(Preprocessed):
    def score_and_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        return self._pulled_back(self.inner.score_and_gradient, x)

    def surrogate_and_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        method = getattr(self.inner, "surrogate_and_gradient", self.inner.score_and_gradient)
        return self._pulled_back(method, x)

    def _pulled_back(self, method: Any, x: Tensor) -> tuple[Tensor, Tensor]:
        score, gradient = method(self.affine(self._flatten(x).detach()))
        return score, self.affine.pull(gradient).view(x.shape)


class MulticlassPreprocessed(Preprocessed):
    def surrogate_scores(self, x: Tensor) -> Tensor:
        return self.inner.surrogate_scores(self.affine(self._flatten(x)))


class _AtInputs(Reference):
    """Settles the inner model's close calls by asking the estimator about the raw `inputs`."""

    def __init__(self, model: Preprocessed, inputs: Tensor) -> None:
        self._model, self._inputs = model, inputs

    def predict(self, points: Tensor) -> Tensor:
        return self._model.inner.reference.predict(points)

    def close_calls(self, points: Tensor, lead: Tensor) -> tuple[Tensor, Tensor]:
        return super().close_calls(self._inputs, lead)

    def error(self, x: Tensor, distance: Tensor) -> Tensor:
        affine, reference = self._model.affine, self._model.inner.reference
        features, moved = affine(x), affine.error(x, distance)
        reach = moved + affine.norm * distance
        error, rounding = reference.error(features, reach), reference.rounding
        return error + moved[:, None] * rounding.slope(features, reach) if rounding else error


def closed_form(formula: Formula, predictor: Predictor) -> ClosedForm:
    """Return the model. Affine steps are folded into it, unless a kernel follows them."""
    inner, terms, head = formula.inner, formula.terms, formula.head
    expansion: Expansion
    errors: Errors | None
    if head is None:
        assert isinstance(terms, KernelTerms) and formula.packed
        weights = _tensors(terms.centres, *formula.packed)
        expansion, errors = PairwiseExpansion(terms.kernel, *weights), None
    elif isinstance(terms, KernelTerms):
        expansion = KernelExpansion(
            terms.kernel, *_tensors(terms.centres, head.matrix, head.offset)
        )
        errors = None if terms.like_ours else _kernel_errors(terms, head)
    elif isinstance(terms, Cosines):
        assert inner is not None
        weights = _tensors(inner.matrix.T, inner.offset, head.matrix, head.offset)
        expansion, errors = FeatureExpansion(*weights), _cosine_errors(inner, terms, head)
    else:
        head = inner.then(head) if inner else head
        errors = _squared_norm_errors(inner, terms, head) if terms else head.errors
        expansion = LinearExpansion(*_tensors(head.matrix, head.offset))
    model: ClosedForm
    is_binary = len(predictor.classes) == 2
    if is_binary:
        # Naive Bayes and nearest centroids score each of two classes.
        signs = torch.tensor([-1.0, 1.0][-len(expansion.bias) :])
        model = expansion.combination(signs, torch.arange(len(signs)))
    else:
        model = OneVsOne(expansion, formula.break_ties) if formula.votes else OneVsRest(expansion)
    is_folded = not (inner and isinstance(terms, KernelTerms))
    reference = _Estimator if is_folded else _AfterSteps
    model.reference = reference(predictor, expansion, errors, formula.threshold_error)
    if inner is None or is_folded:
        return model
    return (BinaryPreprocessed if is_binary else MulticlassPreprocessed)(inner, model)


def _tensors(*arrays: Any) -> list[Tensor]:
    return [torch.tensor(np.ascontiguousarray(dense(array))) for array in arrays]


class _Estimator(Reference):
    """The estimator as the reference of our model. `more` is added to every error bound."""

    def __init__(
        self, predictor: Predictor, expansion: Expansion, errors: Errors | None, more: float
    ) -> None:
        self._predictor, self._errors, self._more = predictor, errors, more
        self.rounding = rounding_of(expansion)

    def predict(self, points: Tensor) -> Tensor:
        points = points if points.dtype == torch.float64 else points.float()
        return torch.from_numpy(self._predictor(points.numpy(force=True))).to(points.device)

    def error(self, x: Tensor, distance: Tensor) -> Tensor:
        if self.rounding is None:
            # A user's kernel has no bound, and no certificate: only exact ties are close calls.
            return x.new_zeros(len(x), 1)
        error = self.rounding.score(x.cpu(), distance.cpu()) + self._more
        if self._errors:
            error += torch.from_numpy(self._errors(x.numpy(force=True), distance.numpy(force=True)))
        is_binary = len(self._predictor.classes) == 2
        return (error.sum(1, keepdim=True) if is_binary else error).to(x.device)


class _AfterSteps(_Estimator):
    def close_calls(self, points: Tensor, lead: Tensor) -> tuple[Tensor, Tensor]:
        """Settle nothing: `points` are features, and the estimator takes only raw inputs."""
        none = torch.zeros(0, dtype=torch.long, device=points.device)
        return none, none


def _squared_norm_errors(inner: Affine | None, terms: SquaredNorm, head: Affine) -> Errors:
    def errors(x: np.ndarray, distance: np.ndarray) -> np.ndarray:
        features, reach = x, distance
        if inner:
            features = abs(x @ inner.matrix + inner.offset) + inner.errors(x, distance)
            reach = distance * inner.norm
        square = (np.linalg.norm(features, axis=1) + reach)[:, None] ** 2
        return head.errors(x, distance) + relative_error(features.shape[1], terms.dtype) * square

    return errors


def _weighed(sizes: np.ndarray, errors: np.ndarray, head: Affine) -> np.ndarray:
    """Bound the scores' errors, given bounds (N, M) on the terms' sizes and errors."""
    return errors @ abs(head.matrix) + (sizes + errors) @ head.slack + head.slack_offset


def _cosine_errors(angles: Affine, terms: Cosines, head: Affine) -> Errors:
    def errors(x: np.ndarray, distance: np.ndarray) -> np.ndarray:
        each = angles.errors(x, distance) + relative_error(0, terms.dtype)
        return _weighed(np.ones_like(each), each, head)

    return errors


def _kernel_errors(terms: KernelTerms, head: Affine) -> Errors:
    kernel: Any = terms.kernel
    centres = terms.centres.astype(np.float64)
    sizes, inputs = np.linalg.norm(centres, axis=1), centres.shape[1]
    rate, tiny = relative_error(inputs, terms.dtype), float(np.finfo(terms.dtype).tiny)

    @np.errstate(over="ignore", invalid="ignore")
    def errors(x: np.ndarray, distance: np.ndarray) -> np.ndarray:
        own, reach = np.linalg.norm(x, axis=1)[:, None], distance[:, None]
        if isinstance(kernel, Polynomial):
            values = (kernel.gamma * (own + reach) * sizes + abs(kernel.offset)) ** kernel.degree
            return _weighed(values, np.expm1(kernel.degree * rate) * values + tiny, head)
        slack, values = rate * (own + reach + sizes) ** 2, 1.0
        if terms.dtype == np.float32:
            # Bounding each term by 1 is too loose in float32, so use its distance from x.
            apart = np.sqrt((own**2 + sizes**2 - 2 * x @ centres.T - slack).clip(min=0))
            values = np.exp(-(((apart - reach).clip(min=0) / kernel.sigma) ** 2))
        each = values * np.expm1(slack / kernel.sigma**2 + rate) + tiny
        return np.nan_to_num(_weighed(values + 0 * each, each, head), nan=np.inf, posinf=np.inf)

    return errors
