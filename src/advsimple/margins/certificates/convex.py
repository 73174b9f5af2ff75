"""The convex certificate, for RBF models with narrow kernels. See docs/certificates.md."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from advsimple.attacks.threat import Threat, fill_level
from advsimple.kernels.radial import RBF
from advsimple.margins.certificates.base import Certificate, Query
from advsimple.margins.certificates.mixtures import best_linf_mixtures, best_mixtures, rival_terms
from advsimple.runtime.block_sizes import sizes_for

_OWN_CENTRES, _CLOSE_RIVALS = 32, 16
_REFINEMENTS, _MIXTURE_ROUNDS, _LINF_ROUNDS, _BISECTIONS = 2, 20, 6, 32
# The errors of this file's own steps add up to less than this many of one sum's.
_OWN_ERRORS = 64


@dataclass
class _Shares:
    """At the radius r, rival j's share is at most exp(offsets_j + slopes_j r), (N, M).

    The bias's is at most exp(c0 + c1 r + c2 r^2), for the columns of `bias` (N, 3). Both hold up to
    a factor exp(`error`) and the radius `limit`, (N, 1).
    """

    offsets: Tensor
    slopes: Tensor
    bias: Tensor
    error: Tensor
    limit: Tensor

    def __getitem__(self, rows: Tensor) -> "_Shares":
        return _Shares(*(part[rows] for part in vars(self).values()))

    def largest_safe(self) -> Tensor:
        """Return the largest r at which the shares, which all grow with r, sum below 1."""
        offsets, (c0, c1, c2) = self.offsets + self.error, self.bias.split(1, 1)
        # No radius is safe beyond the one where a single rival's share reaches 1.
        crossings = torch.cat([-offsets / self.slopes.clamp(min=1e-300), self.limit], 1)
        low, high = torch.zeros_like(self.limit), crossings.amin(1, keepdim=True).clamp(min=0)
        for _ in range(_BISECTIONS):
            r = (low + high) / 2
            shares = torch.addcmul(offsets, self.slopes, r).clamp_(min=-600).exp_()
            safe = shares.sum(1, keepdim=True) + (c0 + self.error + (c1 + c2 * r) * r).exp() < 1
            low, high = torch.where(safe, r, low), torch.where(safe, high, r)
        return low[:, 0]


class Convex(Certificate):
    @staticmethod
    def applies(model: Any) -> bool:
        return type(getattr(model, "kernel", None)) is RBF

    def radius(self, query: Query, known: Tensor) -> Tensor:
        radius = torch.zeros_like(known)
        size = max(1, sizes_for(query.x).elements // (_OWN_CENTRES * query.x.shape[1]))
        for sign in (1, -1):
            wanted = (query.sign == sign) & (known < query.enough)
            if wanted.any() and (self.boundary.model.coefficients * sign > 0).any():
                for rows in wanted.nonzero()[:, 0].split(size):
                    radius[rows] = self._block_radius(query, rows, sign, known[rows])
        return radius

    def _block_radius(self, query: Query, rows: Tensor, sign: int, known: Tensor) -> Tensor:
        boundary, model, x = self.boundary, self.boundary.model, query.x[rows]
        basis, width = model.basis(torch.float64), model.kernel.sigma**2
        positives = int((model.coefficients > 0).sum())
        own, rivals = (slice(0, positives), slice(positives, None))[::sign]
        logits = basis.exponents(x) + model.coefficients.double().abs().log()

        # The first bound: one distribution, the softmax, against every rival, over a whole L2 ball.
        own_sum = logits[:, own].logsumexp(1, keepdim=True)
        mean = logits[:, own].softmax(1) @ basis.points[own]
        squares = (boundary.rounding.among_centres - basis.exponents(mean, rivals)).clamp(
            min=0
        ) * width

        def slope(length: Tensor) -> Tensor:
            return 2 / width * (length + boundary.stretch * boundary.rounding.mean)

        against, error = self._allowances(x, query.limit[rows], sign)
        away = torch.linalg.vector_norm(mean - x, 2 if boundary.threat.norm == "l2" else 1, 1, True)
        bias = [
            against.log() - own_sum,
            slope(away),
            torch.full_like(away, boundary.stretch**2 / width),
        ]
        shares = _Shares(
            logits[:, rivals] - own_sum,
            slope(boundary.stretch * squares.sqrt()),
            torch.cat(bias, 1),
            error,
            query.limit[rows, None],
        )
        radius = shares.largest_safe()

        # The rest is costly, so it is skipped where the first bound is far too low, or enough.
        hope = 0.3 if boundary.threat.norm == "l2" else 0.1
        open_ = ((radius > hope * known) & (radius < query.enough[rows])).nonzero()[:, 0]
        if not (len(open_) and squares.numel()):
            return radius
        shares, start = shares[open_], radius[open_]
        if boundary.threat.norm == "linf":
            shares.slopes = slope(torch.cdist(mean[open_], basis.points[rivals], p=1))
            start = shares.largest_safe()
        sides = [(logits[open_, side], basis.points[side]) for side in (own, rivals)]
        radius[open_] = self._refined(shares, x[open_], start, *sides)
        return radius

    def _allowances(self, x: Tensor, limit: Tensor, sign: int) -> tuple[Tensor, Tensor]:
        """Return the bias against `sign` with its rounding, and a log share's error, (N, 1)."""
        boundary, distance = self.boundary, limit * self.boundary.stretch
        error = _OWN_ERRORS * boundary.rounding.log_sum(x, distance)[:, None]
        if boundary.log_error is not None:
            return torch.zeros_like(error), error + 2 * boundary.log_error(x, distance)[:, None]
        return (boundary.error(x, distance) - sign * float(boundary.model.bias)).clamp(min=0)[
            :, None
        ], error

    def _refined(
        self,
        shares: _Shares,
        x: Tensor,
        radius: Tensor,
        own_side: tuple[Tensor, Tensor],
        rival_side: tuple[Tensor, Tensor],
    ) -> Tensor:
        """Give each of the closest rivals its own distribution, and the pixel box.

        A side is its centres' logits (N, M) and the centres.
        """
        threat, pull, x = self.boundary.threat, 2 / self.boundary.model.kernel.sigma**2, x[:, None]
        own_logits, index = own_side[0].topk(min(_OWN_CENTRES, len(own_side[1])))
        own = own_side[1][index].sub_(x)
        threats = shares.offsets + shares.slopes * radius[:, None]
        close = threats.topk(min(_CLOSE_RIVALS, len(rival_side[1]))).indices
        logits, rivals = rival_side[0].gather(1, close), rival_side[1][close].sub_(x)
        shared = shares.offsets.gather(1, close), shares.slopes.gather(1, close)
        for _ in range(_REFINEMENTS):
            guess = radius[:, None, None].clamp(min=1e-9)
            if threat.norm == "l2":
                log_q = best_mixtures(own_logits, own, rivals, pull * guess, _MIXTURE_ROUNDS)
            else:
                down, up = [pull * (threat.clip(x + step) - x) for step in (-guess, guess)]
                log_q = best_linf_mixtures(own_logits, own, rivals, down, up, _LINF_ROUNDS)
            exponents, directions = rival_terms(own_logits, own, logits, rivals, log_q)
            intercept, slope = _support_tangent(threat, x, directions, guess)
            line = exponents + pull * intercept, pull * slope
            better = line[0] + line[1] * guess[:, 0] < shared[0] + shared[1] * guess[:, 0]
            shares.offsets.scatter_(1, close, torch.where(better, line[0], shared[0]))
            shares.slopes.scatter_(1, close, torch.where(better, line[1], shared[1]))
            radius = torch.maximum(radius, shares.largest_safe())
        return radius


def _support_tangent(
    threat: Threat, x: Tensor, directions: Tensor, radius: Tensor
) -> tuple[Tensor, Tensor]:
    """Return a line in r that lies above max(direction . D) over the box and any ball |D| <= r.

    Any split of |direction| into a part bounded by the box and a part bounded by the ball gives
    such a line. This split makes it touch at `radius`.
    """
    size, dual = directions.abs(), 2 if threat.norm == "l2" else 1
    if not threat.box:
        return size.new_zeros(size.shape[:-1]), size.norm(dual, -1)
    room = threat.room(x, directions)
    if threat.norm == "l2":
        target = radius.square().expand(*size.shape[:-1], 1)
        level = fill_level(size.square(), room.square(), target, tolerance=0.05).sqrt()
        by_ball = torch.minimum(size, room / level.clamp(min=1e-300))
    else:
        by_ball = size * (room > radius)
    return torch.linalg.vecdot(size - by_ball, room), by_ball.norm(dual, -1)
