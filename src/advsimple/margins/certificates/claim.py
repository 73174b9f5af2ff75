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
from advsimple.margins.certificates.reach import Reach
from advsimple.models.rounding import LOG_ROUNDINGS, RadialRounding, gamma, rounding_of

_CELLS, _PASSES = 256, 3
# From images and L2 distances (N,) to a bound that holds within those distances, (N,).
ErrorBound = Callable[[Tensor, Tensor], Tensor]


@dataclass
class Duel:
    """A binary model whose sign is a prediction, and the errors of the code that makes that.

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


class Claim:
    """That a duel's model has the given `sign` (N,) around each row of `x`; by default its own.

    No radius above `enough` is of any use.
    """

    def __init__(
        self, duel: Duel, x: Tensor, sign: Tensor | None = None, enough: Tensor | None = None
    ) -> None:
        self.duel, self.x = duel, x
        self.enough = x.new_full((len(x),), math.inf) if enough is None else enough
        score, self.gradient = duel.model.score_and_gradient(x)
        self.sign = score.sign() if sign is None else sign
        self.lead = self.sign * score

    @cached_property
    def limit(self) -> Tensor:
        """The largest radius worth a search. Without the box, it reaches well past all centres."""
        duel, far = self.duel, torch.full_like(self.lead, 1e100)
        if duel.threat.box:
            far.fill_(math.sqrt(self.x.shape[1]))
        elif isinstance(duel.rounding, RadialRounding):
            arm = duel.rounding.from_origin(self.x) + duel.rounding.spread
            far = 2 * arm + duel.model.kernel.sigma
        return far / duel.stretch

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.duel.threat, self.x, -self.sign[:, None] * self.gradient)

    @cached_property
    def gradient_error(self) -> Tensor:
        """(N, 1)."""
        return self.duel.rounding.gradient(self.x)

    @cached_property
    def score_error(self) -> Tensor:
        return self.duel.rounding.score(self.x, torch.zeros_like(self.lead))[:, 0]

    def allowance(self, radius: Tensor) -> Tensor:
        """Return how much of the lead rounding can take, anywhere within `radius`."""
        distance = radius.minimum(self.limit) * self.duel.stretch
        own = 2 * self.score_error + self.duel.slack * self.lead.abs()
        return own + self.duel.error(self.x, distance)

    def fall(self, radii: Tensor) -> Tensor:
        """Bound how far the exact tangent at `x` lowers the lead within `radii`, (N, k)."""
        unsure = self.gradient_error * self.duel.stretch * radii
        return (self.reach(radii) + unsure) * (1 + self.duel.slack)


class Certificate(ABC):
    """One way to prove claims about a duel. docs/certificates.md has the proofs."""

    def __init__(self, duel: Duel) -> None:
        self.duel = duel

    @staticmethod
    @abstractmethod
    def applies(model: Any) -> bool: ...

    @abstractmethod
    def radius(self, claim: Claim, known: Tensor) -> Tensor:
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
