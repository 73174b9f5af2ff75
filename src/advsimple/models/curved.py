"""Learned centres behind the pixel curve."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.errors import InputError
from advsimple.kernels.base import Kernel
from advsimple.kernels.curve import curve
from advsimple.models.base import ClosedForm, with_pullback
from advsimple.models.expansions import KernelExpansion
from advsimple.models.kernel import KernelClassifier, OnCentres
from advsimple.models.multiclass import OneVsRest


def labelled_sums(
    kernel: Kernel, centres: Tensor, weights: Tensor, labels: Tensor
) -> KernelClassifier | OneVsRest:
    """Return the model in which each label, -1 and 1 or 0 to K - 1, sums its own centres' terms."""
    if labels.min() < 0:
        return KernelClassifier(kernel, centres, weights * labels, 0.0)
    by_class = weights[:, None] * F.one_hot(labels)
    return OneVsRest(KernelExpansion(kernel, centres, by_class, torch.zeros_like(by_class[0])))


class CurvedClassifier(OnCentres, ClosedForm):
    """The model `labelled_sums`, applied to curve(x).

    Its sums are too small for float32, so each class scores the log of its sum. With two classes,
    the score is the difference of the two logs.

    This class is no `KernelClassifier`, because the proofs for that class ignore the curve.
    """

    kind = "curved"
    weights: Tensor
    labels: Tensor

    def __init__(self, kernel: Kernel, centres: Tensor, weights: Tensor, labels: Tensor) -> None:
        super().__init__()
        self.kernel, self.pixels = kernel, centres.shape[1]
        self.register_buffer("centres", centres)
        self.register_buffer("weights", weights.double())
        self.register_buffer("labels", labels)

    @property
    def plain(self) -> Any:
        """The model of the curved pixels, `labelled_sums`."""
        parts = self.kernel, self.centres, self.weights.double(), self.labels
        return self._derive("plain", lambda: labelled_sums(*parts))

    def fast_scores(self, x: Tensor) -> Tensor:
        curved = curve(self._flatten(x))
        if isinstance(self.plain, OneVsRest):
            return self.plain.fast_scores(curved).clamp(min=1e-300).log()
        score, gradient = self.plain.surrogate_and_gradient(curved)
        return with_pullback(curved, score, lambda upstream: upstream[:, None] * gradient)

    def logits(self, x: Tensor) -> Tensor:
        """Return the log of each centre's term at flat points `x`, (N, M)."""
        return self.basis(x.dtype).exponents(curve(x)) + self.weights.log()

    def weight_norm(self) -> float:
        raise InputError("a curved model scores in logarithms, so it has no geometric margin")
