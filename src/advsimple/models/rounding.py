"""Bounds on a model's rounding errors. Those of a kernel model come from its kernel."""

from typing import Any

import torch
from torch import Tensor

from advsimple.kernels.bounds import FLOOR, Rounding, gamma, lengths
from advsimple.models.expansions import (
    FeatureExpansion,
    KernelExpansion,
    LinearExpansion,
    PairwiseExpansion,
)
from advsimple.models.features import FeatureClassifier
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier


class LinearRounding(Rounding):
    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype = torch.float64) -> None:
        super().__init__(weight, bias)
        self._gamma = gamma(len(weight), dtype)
        self._underflow = len(weight) * torch.finfo(dtype).tiny

    def score(self, x: Tensor, distance: Tensor) -> Tensor:
        terms = x.abs() @ self.sizes + distance[:, None] * lengths(self.sizes.T)
        return self._gamma * (terms + self.bias) + self._underflow

    def gradient(self, x: Tensor) -> Tensor:
        return x.new_zeros(len(x), len(self.bias))

    def slope(self, x: Tensor, distance: Tensor) -> Tensor:
        return lengths(self.sizes.T).expand(len(x), -1)


class FeatureRounding(Rounding):
    def __init__(
        self, frequencies: Tensor, phases: Tensor, amplitudes: Tensor, bias: Tensor
    ) -> None:
        super().__init__(amplitudes, bias)
        self._lengths, self._phases = lengths(frequencies), phases.double().abs()
        self._angle, self._sum = gamma(frequencies.shape[1]), gamma(len(phases))

    def score(self, x: Tensor, distance: Tensor) -> Tensor:
        return self._terms(lengths(x) + distance) @ self.sizes + self._sum * self.bias + FLOOR

    def gradient(self, x: Tensor) -> Tensor:
        return (self._terms(lengths(x)) * self._lengths) @ self.sizes + FLOOR

    def _terms(self, length: Tensor) -> Tensor:
        return self._angle * (length[:, None] * self._lengths + self._phases) + self._sum


def rounding_of(model: Any) -> Rounding | None:
    """Return the bounds for one of our models, or None. A subclass may compute anything."""
    kind = type(model)
    if kind in (LinearClassifier, LinearExpansion):
        return LinearRounding(
            model.coefficients if kind is LinearExpansion else model.weight, model.bias
        )
    if kind in (FeatureClassifier, FeatureExpansion):
        amplitudes = model.coefficients if kind is FeatureExpansion else model.amplitudes
        return FeatureRounding(model.frequencies, model.phases, amplitudes, model.bias)
    if kind not in (KernelClassifier, KernelExpansion, PairwiseExpansion):
        return None
    if model.kernel.rounding is None:
        return None
    product = getattr(model, "product", torch.matmul)
    return model.kernel.rounding(
        model.basis(torch.float64), model.coefficients, model.bias, product
    )
