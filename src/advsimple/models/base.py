"""What the library's own classifiers share."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from advsimple.errors import InputError


class Storable(nn.Module):
    """A model that `describe()` and `state_dict()` determine."""

    kind: ClassVar[str]

    def __init__(self) -> None:
        super().__init__()
        # How training went: chosen hyperparameters, the duality gap. Stored with the model.
        self.report: dict[str, Any] = {}

    def describe(self) -> dict[str, Any]:
        return {}

    @classmethod
    def restore(cls, description: dict[str, Any], state: dict[str, Tensor]) -> "Storable":
        return cls(**state)


class AnalyticClassifier(Storable):
    """A binary classifier whose gradient has a closed form. It computes in its input's dtype."""

    pixels: int

    def _evaluate(self, points: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
        """Return float64 scores (N,) and, if asked, their gradients (N, d)."""
        raise NotImplementedError

    def _flatten(self, x: Tensor) -> Tensor:
        if x.ndim < 2 or x.shape[1:].numel() != self.pixels:
            raise InputError(
                f"the model takes examples of {self.pixels} values, but x is {tuple(x.shape)}"
            )
        if not x.is_floating_point():
            raise InputError(f"the model takes floating-point pixels in [0, 1], not {x.dtype}")
        return x.detach().flatten(1)

    def score_and_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scores (N,), in float64, and their gradients, shaped like `x`."""
        score, gradient = self._evaluate(self._flatten(x), gradient=True)
        assert gradient is not None
        return score, gradient.reshape(x.shape)

    def forward(self, x: Tensor) -> Tensor:
        if x.requires_grad and torch.is_grad_enabled():
            return _KnownGradient.apply(x, *self.score_and_gradient(x))
        return _narrow(self._evaluate(self._flatten(x), gradient=False)[0], x.dtype)


def _narrow(score: Tensor, dtype: torch.dtype) -> Tensor:
    """Round to `dtype`, keeping the sign of scores too small for it."""
    return (score.sign() * score.abs().clamp(min=torch.finfo(dtype).tiny)).to(dtype)


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, score: Tensor, gradient: Tensor) -> Tensor:
        ctx.save_for_backward(gradient)
        return _narrow(score, x.dtype)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        (gradient,) = ctx.saved_tensors
        return gradient * upstream.view(-1, *[1] * (gradient.ndim - 1)), None, None
