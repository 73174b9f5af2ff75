"""What a certificate is given: a binary model, images, and the rounding to allow for."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from advsimple.attacks.threat import Threat
from advsimple.margins.certificates.support import SupportFunction
from advsimple.models.rounding import LOG_ROUNDINGS, RadialRounding, gamma, rounding_of

_CELLS, _PASSES = 256, 3
# From images and L2 distances (N,) to a bound that holds within those distances, (N,).
ErrorBound = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Boundary:
    """The decision boundary between two classes: a binary model, and the predictor's rounding.

    `error` bounds the error in the score. If the prediction only compares two sums of positive
    terms, `log_error` bounds the error in each one's log.
    """

    model: Any
    threat: Threat
    error: ErrorBound
    log_error: ErrorBound | None = None
    known_norm: float | None = None

    def __post_init__(self) -> None:
        # For the scores and gradients that the certificates compute themselves.
        self.rounding: Any = rounding_of(self.model)
        # The relative error of a certificate's own last steps.
        self.slack = gamma(self.model.pixels + LOG_ROUNDINGS)
        # The largest L2 length of a change of size 1.
        self.stretch = 1.0 if self.threat.norm == "l2" else math.sqrt(self.model.pixels)

    @cached_property
    def squared_norm(self) -> float:
        """Bound a radial model's |w|^2 from above."""
        norm = self.model.weight_norm() if self.known_norm is None else self.known_norm
        return norm * norm * (1 + self.slack) + float(self.rounding.squared_norm())


class Query:
    """How far from each row of `x` does the score keep `sign` (N,), by default its sign at `x`?

    A certificate may stop once it has proven the radius `enough`.
    """

    def __init__(
        self,
        boundary: Boundary,
        x: Tensor,
        sign: Tensor | None = None,
        enough: Tensor | None = None,
    ) -> None:
        self.boundary, self.x = boundary, x
        self.enough = x.new_full((len(x),), math.inf) if enough is None else enough
        score, self.gradient = boundary.model.score_and_gradient(x)
        self.sign = score.sign() if sign is None else sign
        self.margin = self.sign * score

    @cached_property
    def limit(self) -> Tensor:
        """The largest radius worth a search. Without the box, it reaches well past all centres."""
        boundary, far = self.boundary, torch.full_like(self.margin, 1e100)
        if boundary.threat.box:
            far.fill_(math.sqrt(self.x.shape[1]))
        elif isinstance(boundary.rounding, RadialRounding):
            arm = boundary.rounding.from_origin(self.x) + boundary.rounding.spread
            far = 2 * arm + boundary.model.kernel.sigma
        return far / boundary.stretch

    @cached_property
    def support(self) -> SupportFunction:
        return SupportFunction(self.boundary.threat, self.x, -self.sign[:, None] * self.gradient)

    @cached_property
    def gradient_error(self) -> Tensor:
        """Bound the L2 norm of the gradient's error, (N, 1)."""
        return self.boundary.rounding.gradient(self.x)

    @cached_property
    def score_error(self) -> Tensor:
        return self.boundary.rounding.score(self.x, torch.zeros_like(self.margin))[:, 0]

    def allowance(self, radius: Tensor) -> Tensor:
        """Return how much of the margin rounding can take, anywhere within `radius`."""
        distance = radius.minimum(self.limit) * self.boundary.stretch
        own = 2 * self.score_error + self.boundary.slack * self.margin.abs()
        return own + self.boundary.error(self.x, distance)

    def fall(self, radii: Tensor) -> Tensor:
        """Bound how far the exact tangent at `x` lowers the margin within `radii`, (N, k)."""
        unsure = self.gradient_error * self.boundary.stretch * radii
        return (self.support(radii) + unsure) * (1 + self.boundary.slack)


class Certificate(ABC):
    """A lower bound on the distance to a boundary. docs/certificates.md has the proofs."""

    def __init__(self, boundary: Boundary) -> None:
        self.boundary = boundary

    @staticmethod
    @abstractmethod
    def applies(model: Any) -> bool: ...

    @abstractmethod
    def radius(self, query: Query, known: Tensor) -> Tensor:
        """Return proven radii, (N,). Earlier certificates have proven `known`."""


def first_failure(bound: Callable[[Tensor, Tensor], Tensor], limit: Tensor) -> Tensor:
    """Return the end of the first unbroken run of cells [a, b] on which `bound(a, b)` > 0.

    `bound` must hold throughout a cell, so that nothing can hide between grid points.
    """
    low, high = torch.zeros_like(limit[:, None]), limit[:, None]
    fractions = torch.linspace(0, 1, _CELLS + 1, dtype=limit.dtype, device=limit.device)
    for _ in range(_PASSES):
        edges = low + (high - low) * fractions
        safe = (bound(edges[:, :-1], edges[:, 1:]) > 0).long().cumprod(1).sum(1, keepdim=True)
        low, high = edges.gather(1, safe), edges.gather(1, (safe + 2).clamp(max=_CELLS))
    return low[:, 0]
