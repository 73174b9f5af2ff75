"""What the library's own classifiers share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import torch
from torch import Tensor, nn

from advsimple.arguments import as_points
from advsimple.errors import InputError
from advsimple.models.layout import Layout
from advsimple.runtime.speed import edit_stamp

Derived = TypeVar("Derived")
# From the gradient at a function's result to the gradient at its argument.
Pullback = Callable[[Tensor], Tensor]


class Storable(nn.Module):
    """A model that `describe()` and `state_dict()` determine."""

    kind: ClassVar[str]
    layout = Layout()

    def __init__(self) -> None:
        super().__init__()
        # How training went: chosen hyperparameters, the duality gap. Stored with the model.
        self.report: dict[str, Any] = {}
        self._derived: dict[object, Any] = {}

    def remember(self, x: Any, classes: list[Any], box: Any = None) -> None:
        """Keep the training examples' layout, and their classes unless -1 and 1, or 0 to K - 1."""
        self.layout = Layout.of(x, box)
        if classes not in ([-1, 1], list(range(len(classes)))):
            self.report["classes"] = classes

    def check_layout(self, x: Any, box: Any = None) -> Any:
        """Return `x` on the training examples' scale. Refuse another shape, order or scale."""
        return self.layout.check(x, box)

    def describe(self) -> dict[str, Any]:
        return {}

    @classmethod
    def restore(cls, description: dict[str, Any], state: dict[str, Tensor]) -> "Storable":
        return cls(**state)

    def _derive(self, name: object, compute: Callable[[], Derived]) -> Derived:
        """Return the result of `compute`, which is cached until the weights or kernel change."""
        sources = [*self.buffers(), getattr(self, "kernel", None)]
        stamp = [id(sources[-1]), *map(edit_stamp, self.buffers())]
        if stamp != self._derived.get("stamp"):
            self._derived.clear()
            # While the sources are held, no new tensor can get the same address and stamp.
            self._derived |= {"stamp": stamp, "sources": sources}
        if name not in self._derived:
            # Autograd could not use what was made in inference mode.
            with torch.inference_mode(False):
                self._derived[name] = compute()
        return self._derived[name]


class Reference(ABC):
    """The original of a converted model. The converted model must predict as the original does."""

    @abstractmethod
    def predict(self, points: Tensor) -> Tensor:
        """Return classes from 0 to K - 1."""

    @abstractmethod
    def error(self, x: Tensor, distance: Tensor) -> Tensor:
        """Bound both implementations' rounding errors, (N, P), within `distance` (N,) of `x`."""

    def close_calls(self, points: Tensor, lead: Tensor) -> tuple[Tensor, Tensor]:
        """Return the rows where rounding could change the winner, and the original's classes there.

        `lead` (N,) is the winner's smallest margin over another class.
        """
        error = self.error(points.double(), torch.zeros_like(lead)).amax(1)
        # A lead is a difference of two scores, and both implementations may err in each.
        rows = (~(lead > 4 * error)).nonzero()[:, 0]
        return rows, self.predict(points[rows]) if len(rows) else rows


class ClosedForm(Storable):
    """A classifier given by a formula.

    Calling it computes in float64 and rounds to the input's dtype without changing the prediction,
    so that certificates need to allow for float64's rounding only.
    """

    pixels: int
    reference: Reference | None = None

    def fast_scores(self, x: Tensor) -> Tensor:
        """Return float64 scores that are only as precise as the dtype of `x`, for searches."""
        raise NotImplementedError

    def forward(self, x: Any) -> Tensor:
        points = self._flatten(x)
        scores = self.fast_scores(points.double())
        rounded = (narrow if scores.ndim == 1 else narrow_classes)(scores.detach(), points.dtype)
        # Of the models with K classes, only `Multiclass` has a reference, and its own `forward`.
        if self.reference is not None:
            rows, classes = self.reference.close_calls(points.detach(), scores.detach().abs())
            size = rounded[rows].abs().clamp(min=torch.finfo(points.dtype).tiny)
            rounded[rows] = torch.where(classes > 0, size, -size)
        return with_pullback(scores, rounded, lambda upstream: upstream)

    def _flatten(self, x: Any) -> Tensor:
        x = self.check_layout(x)
        if not (isinstance(x, Tensor) and x.is_floating_point() and x.layout == torch.strided):
            x = as_points(x).to(next(self.buffers()).device)
        if x.ndim < 2 or x.shape[1:].numel() != self.pixels:
            raise InputError(
                f"the model takes examples of {self.pixels} values, but x is {tuple(x.shape)}"
            )
        return x.flatten(1)


class AnalyticClassifier(ClosedForm):
    """A binary classifier whose gradient has a closed form."""

    def _evaluate(self, points: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
        """Return float64 scores (N,) and, if asked, their gradients (N, d)."""
        raise NotImplementedError

    def score_and_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return `fast_scores` (N,) and their gradients, shaped like `x`."""
        score, gradient = self._evaluate(self._flatten(x).detach(), gradient=True)
        assert gradient is not None
        return score, gradient.reshape(x.shape)

    def fast_scores(self, x: Tensor) -> Tensor:
        points = self._flatten(x)
        if not (points.requires_grad and torch.is_grad_enabled()):
            return self._evaluate(points.detach(), gradient=False)[0]
        score, gradient = self.score_and_gradient(points)
        return with_pullback(points, score, lambda upstream: upstream[:, None] * gradient)


def narrow(scores: Tensor, dtype: torch.dtype) -> Tensor:
    """Round to `dtype`. A score that would underflow keeps its sign."""
    limits = torch.finfo(dtype)
    return (scores.sign() * scores.abs().clamp(limits.tiny, limits.max)).to(dtype)


def narrow_classes(scores: Tensor, dtype: torch.dtype, wins: Tensor | None = None) -> Tensor:
    """Round to `dtype`, keeping the class that `wins` (by default the highest) in the lead."""
    top = scores.amax(1, keepdim=True)
    wins, top = scores == top if wins is None else wins, narrow(top, dtype)
    below = top - torch.finfo(dtype).eps * top.abs() - torch.finfo(dtype).tiny
    return torch.where(wins, top, narrow(scores, dtype).minimum(below))


def with_pullback(argument: Tensor, result: Tensor, pullback: Pullback) -> Tensor:
    """Return `result`, which autograd then differentiates by `pullback`."""
    return _KnownGradient.apply(argument, result, pullback) if argument.requires_grad else result


class _KnownGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, argument: Tensor, result: Tensor, pullback: Pullback) -> Tensor:
        ctx.pullback = pullback
        return result.clone()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None, None]:
        return ctx.pullback(upstream), None, None
