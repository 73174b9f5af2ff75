"""What a certificate is given: a binary model, examples, the allowed changes and the rounding."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.kernels.bounds import LOG_ROUNDINGS, gamma, lengths
from advsimple.kernels.radial import RadialRounding
from advsimple.models.rounding import rounding_of
from advsimple.threat import Threat, unit_scale

_CELLS, _PASSES = 256, 3
# Maps examples and radii (N,) to a bound on the rounding error within those radii.
ErrorBound = Callable[[Tensor, Tensor], Tensor]


class Perturbations:
    """Changes D to inputs of `pixels` values, which move the model's features by A D.

    Without `affine`, the features are the inputs. The bounds are |A D| <= `gain` |`scales` D|, and
    |`scales` D| <= `span` times the size of D. Their product is `stretch`.
    """

    def __init__(self, threat: Threat, pixels: int, affine: Any = None) -> None:
        self.threat, self.pixels, self.affine = threat, pixels, affine
        # The relative error of a certificate's own last steps.
        self.slack = gamma(pixels + LOG_ROUNDINGS)
        # The largest L2 length of a change of size 1.
        self.length = 1.0 if threat.norm == "l2" else math.sqrt(pixels)
        self.scales, self.span = torch.ones(pixels, dtype=torch.float64), self.length
        self.gain = 1.0 if affine is None else affine.norm
        if affine is not None and threat.norm == "linf":
            self._weigh_inputs()
        self.stretch = self.gain * self.span

    def _weigh_inputs(self) -> None:
        """Scale each input by its effect on the features, if that gives the better bound."""
        from scipy import sparse

        matrix = self.affine.matrix
        scales = np.sqrt((matrix**2).sum(1))
        scales = np.maximum(scales, 1e-8 * scales.max() + 1e-100)
        gain = replace(self.affine, matrix=sparse.diags_array(1 / scales) @ matrix).norm
        span = float(np.linalg.norm(scales)) * (1 + self.slack)
        if gain * span < self.gain * self.span:
            self.scales, self.gain, self.span = torch.from_numpy(scales), gain, span

    def features(self, x: Tensor) -> Tensor:
        return x if self.affine is None else self.affine(x)

    def pull(self, gradients: Tensor) -> Tensor:
        """Turn gradients at the features into gradients at the inputs."""
        return gradients if self.affine is None else self.affine.pull(gradients)

    def pull_error(self, gradients: Tensor) -> Tensor | float:
        """Bound the rounding of `pull`, as an L2 error in the given gradients, (N, 1)."""
        if self.affine is None:
            return 0.0
        return gamma(gradients.shape[1]) * math.sqrt(self.pixels) * lengths(gradients)[:, None]

    def diameter(self, x: Tensor) -> float:
        """Return the size of the largest change; without a box, a size that nothing exceeds."""
        if self.threat.box is None:
            return 1e100 / self.stretch
        return float(self.threat.size(self.threat.box.sides(x)))

    def room(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return how far the box lets each value fall, and rise."""
        assert self.threat.box is not None
        low, high = self.threat.box.bounds(x)
        return x - low, high - x


class SupportFunction:
    """h(r): the largest direction . D over changes D that `changes` allows at the radius r."""

    def __init__(self, changes: Perturbations, x: Tensor, direction: Tensor) -> None:
        threat = changes.threat
        size, self._scale = unit_scale(direction.abs(), x.dtype)
        # Squares of smaller entries would underflow, and they matter less than rounding.
        size = torch.hardshrink(size, 1e-100)
        self._l2 = threat.norm == "l2"
        # A pixel's step grows at this speed, until it meets the box.
        speed, zero = size if self._l2 else size.sign(), x.new_zeros(len(x), 1)
        if not threat.box:
            self._gained = self._spent = zero
            self._open = (size * speed).sum(1, keepdim=True)
            self._radius_breaks = self._gain_breaks = zero[:, :0]
            return
        room = torch.where(direction < 0, *changes.room(x)) * size.sign()
        level, order = torch.where(size > 0, room / speed, 0).sort(1)
        rate, gain = (size * speed).gather(1, order), (size * room).gather(1, order)
        # Column k is for the part of the path on which k pixels have met the box.
        self._gained = torch.cat([zero, gain.cumsum(1)], 1)
        self._spent = torch.cat([zero, room.gather(1, order).square().cumsum(1)], 1)
        self._open = torch.cat([rate.flip(1).cumsum(1).flip(1), zero], 1)
        pending = level * self._open[:, 1:]
        self._gain_breaks = self._gained[:, 1:] + pending
        self._radius_breaks = (self._spent[:, 1:] + level * pending).sqrt() if self._l2 else level

    def __call__(self, radii: Tensor) -> Tensor:
        """Return h at `radii`, (N, k)."""
        gained, spent, open_ = self._part(self._radius_breaks, radii)
        if self._l2:
            return self._scale * (gained + ((radii.square() - spent).clamp(min=0) * open_).sqrt())
        return self._scale * (gained + radii * open_)

    def radius(self, gain: Tensor) -> Tensor:
        """Return the least r at which h reaches `gain`, (N,); inf if it never does."""
        wanted = gain[:, None] / self._scale
        gained, spent, open_ = self._part(self._gain_breaks, wanted)
        left = wanted - gained
        radii = (spent + left * (left / open_)).sqrt() if self._l2 else left / open_
        return torch.where(gain > 0, radii[:, 0], 0)

    def _part(self, breaks: Tensor, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        full = torch.searchsorted(breaks.contiguous(), values.contiguous())
        return self._gained.gather(1, full), self._spent.gather(1, full), self._open.gather(1, full)


@dataclass
class Boundary:
    """The decision boundary between two classes: a binary model, and the predictor's rounding.

    `error` bounds the error in the score, (N,). If the prediction only compares two sums of
    positive terms, `log_error` bounds the error in each one's log.
    """

    model: Any
    changes: Perturbations
    error: ErrorBound
    log_error: ErrorBound | None = None
    known_norm: float | None = None

    def __post_init__(self) -> None:
        # For the scores and gradients that the certificates compute themselves.
        self.rounding: Any = rounding_of(self.model)
        self.threat, self.stretch = self.changes.threat, self.changes.stretch
        self.slack = self.changes.slack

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
        self, boundary: Boundary, x: Tensor, enough: Tensor, sign: Tensor | None = None
    ) -> None:
        self.boundary, self.x, self.enough = boundary, x, enough
        self.features = boundary.changes.features(x)
        # The gradient is with respect to the features.
        score, self.gradient = boundary.model.score_and_gradient(self.features)
        self.sign = score.sign() if sign is None else sign
        self.margin = self.sign * score
        # The radii of the certificates so far, by name.
        self.radii: dict[str, Tensor] = {}

    @cached_property
    def limit(self) -> Tensor:
        return search_limit(self.boundary.changes, self.boundary.rounding, self.x, self.features)

    @cached_property
    def support(self) -> SupportFunction:
        changes = self.boundary.changes
        return SupportFunction(changes, self.x, changes.pull(-self.sign[:, None] * self.gradient))

    @cached_property
    def to_tangent(self) -> Tensor:
        """The distance at which the score's tangent plane reaches zero, capped at `limit`."""
        return self.support.radius(self.margin).fmin(self.limit)

    @cached_property
    def gradient_error(self) -> Tensor:
        """Bound the L2 norm of the gradient's error, (N, 1)."""
        pulled = self.boundary.changes.pull_error(self.gradient)
        return self.boundary.rounding.gradient(self.features) + pulled

    @cached_property
    def score_error(self) -> Tensor:
        return self.boundary.rounding.score(self.features, torch.zeros_like(self.margin))[:, 0]

    def allowance(self, radius: Tensor) -> Tensor:
        """Return how much of the margin rounding can take, anywhere within `radius`."""
        own = 2 * self.score_error + self.boundary.slack * self.margin.abs()
        radius = radius.minimum(self.limit)
        return own + self.boundary.error(self.x, radius)

    def fall(self, radii: Tensor) -> Tensor:
        """Bound how far the exact tangent at `x` lowers the margin within `radii`, (N, k)."""
        unsure = self.gradient_error * self.boundary.stretch * radii
        return (self.support(radii) + unsure) * (1 + self.boundary.slack)


class Certificate(ABC):
    """A lower bound on the distance to a boundary. docs/certificates.md has the proofs.

    A certificate applies to the models that list its name in their `certificates`.
    """

    def __init__(self, boundary: Boundary) -> None:
        self.boundary = boundary

    @abstractmethod
    def radius(self, query: Query, known: Tensor) -> Tensor:
        """Return proven radii, (N,). Earlier certificates have proven `known`."""


def search_limit(changes: Perturbations, rounding: Any, x: Tensor, features: Tensor) -> Tensor:
    """Return the largest radius worth a search. Without a box, it reaches past all centres."""
    if changes.threat.box or not isinstance(rounding, RadialRounding):
        return x.new_full((len(x),), changes.diameter(x))
    arm = rounding.from_origin(features) + rounding.spread
    return (2 * arm + rounding.kernel.sigma) / changes.stretch


def parabola_zero(start: Tensor, fall: Tensor, bend: Tensor) -> Tensor:
    """Return the first zero of start - fall t - bend t^2, or a guess if it has none."""
    return 2 * start / (fall + (fall.square() + 4 * start * bend).clamp(min=0).sqrt())


def first_failure(
    bound: Callable[[Tensor, Tensor], Tensor], limit: Tensor, cells: int = _CELLS
) -> Tensor:
    """Return the end of the first unbroken run of cells [a, b] on which `bound(a, b)` > 0.

    `bound` must hold throughout a cell, so that nothing can hide between grid points.
    """
    low, high = torch.zeros_like(limit[:, None]), limit[:, None]
    fractions = torch.linspace(0, 1, cells + 1, dtype=limit.dtype, device=limit.device)
    for _ in range(_PASSES):
        edges = low + (high - low) * fractions
        safe = (bound(edges[:, :-1], edges[:, 1:]) > 0).long().cumprod(1).sum(1, keepdim=True)
        low, high = edges.gather(1, safe), edges.gather(1, (safe + 2).clamp(max=cells))
    return low[:, 0]
