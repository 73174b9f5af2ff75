"""A kernel model behind a pipeline's affine steps, as a model of the pipeline's input."""

import copy
from typing import Any

from torch import Tensor

from advsimple.models.base import ClosedForm, Reference
from advsimple.models.scikit.affine import Affine


class Preprocessed(ClosedForm):
    """inner(affine(x)). The errors of `inner.reference` are those after the affine steps."""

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
    """Settles the inner model's close calls at the `inputs` that its features came from."""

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
