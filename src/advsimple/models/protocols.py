"""The faster and exact paths that a model may offer. A model need only have the method."""

from typing import Any, Protocol, runtime_checkable

from torch import Tensor


@runtime_checkable
class HasGradient(Protocol):
    def score_and_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scores (N,), in float64, and their gradients, shaped like `x`."""


@runtime_checkable
class HasSurrogate(Protocol):
    def surrogate_and_gradient(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return a score of the same sign that is easier to attack, and its gradient."""


@runtime_checkable
class HasLinearForm(Protocol):
    def linear_form(self) -> tuple[Tensor, Tensor]:
        """Return the w (d,) and b for which the score is w.x + b."""


@runtime_checkable
class HasLeads(Protocol):
    def leads(self, x: Tensor, y: Tensor) -> Tensor | None:
        """If K classes lie behind the binary score, return the lead of `y` over each, (N, K)."""


@runtime_checkable
class HasCurvatures(Protocol):
    def pixel_curvatures(self) -> Tensor:
        """Bound the score's second derivative along each pixel, (d,)."""


@runtime_checkable
class HasRipples(Protocol):
    def split_ripples(self) -> tuple[Any, Any] | None:
        """Split the model into a smooth part and a few steep cosines, or return None."""


@runtime_checkable
class HasFastScores(Protocol):
    def fast_scores(self, x: Tensor) -> Tensor:
        """Return differentiable scores for searches. Calling the model must compute in float64."""


@runtime_checkable
class HasSurrogateScores(Protocol):
    def surrogate_scores(self, x: Tensor) -> Tensor:
        """Return differentiable scores (N, K) with the same winner that are easier to attack."""
