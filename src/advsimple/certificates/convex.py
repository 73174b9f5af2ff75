"""The convex certificate, for RBF models with narrow kernels. See docs/certificates.md.

With a_i = log|alpha_i| - |x - z_i|^2 / sigma^2, and any distribution q over the centres of the
predicted sign, rival j's share of the score after a change D is at most
exp(a_j - q.a - H(q) + 2 (z_j - sum_i q_i z_i).D / sigma^2).
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from advsimple.certificates.base import Boundary, Certificate, Query
from advsimple.kernels.bounds import batch_product
from advsimple.kernels.radial import RadialBasis
from advsimple.runtime.block_sizes import sizes_for
from advsimple.threat import Threat, fill_level

_OWN_CENTRES, _CLOSE_RIVALS = 32, 16
_REFINEMENTS, _MIXTURE_ROUNDS, _LINF_ROUNDS, _BISECTIONS = 2, 20, 6, 32
# This file's own rounding errors add up to less than this many times the error of one sum.
OWN_ERRORS = 64


@dataclass
class Shares:
    """At the radius r, rival j's share is at most exp(offsets_j + slopes_j r), (N, M).

    The bias's is at most exp(c0 + c1 r + c2 r^2), for the columns of `bias` (N, 3). Both hold up to
    a factor exp(`error`) and the radius `limit`, (N, 1).
    """

    offsets: Tensor
    slopes: Tensor
    bias: Tensor
    error: Tensor
    limit: Tensor

    def __getitem__(self, rows: Tensor) -> "Shares":
        return Shares(*(part[rows] for part in vars(self).values()))

    def largest_safe(self, classes: Tensor | None = None) -> Tensor:
        """Return the largest r at which the shares, which all grow with r, sum below 1.

        With the rivals' `classes`, one-hot (M, K), each class's shares are summed apart.
        """
        offsets, (c0, c1, c2) = self.offsets + self.error, self.bias.split(1, 1)
        # No radius is safe beyond the one where a single rival's share reaches 1.
        crossings = torch.cat([-offsets / self.slopes.clamp(min=1e-300), self.limit], 1)
        low, high = torch.zeros_like(self.limit), crossings.amin(1, keepdim=True).clamp(min=0)
        for _ in range(_BISECTIONS):
            r = (low + high) / 2
            shares = torch.addcmul(offsets, self.slopes, r).clamp_(min=-600).exp_()
            shares = shares if classes is None else (shares @ classes).amax(1, keepdim=True)
            safe = shares.sum(1, keepdim=True) + (c0 + self.error + (c1 + c2 * r) * r).exp() < 1
            low, high = torch.where(safe, r, low), torch.where(safe, high, r)
        return low[:, 0]


class SoftmaxBound:
    """The first bound: one distribution, the softmax of the centres in `own`, against every rival.

    It holds over a whole L2 ball, `stretch` times as large as the radius.
    """

    def __init__(
        self, basis: RadialBasis, rounding: Any, logits: Tensor, own: slice, stretch: float
    ) -> None:
        self._basis, self._rounding, self._stretch = basis, rounding, stretch
        self._width, self._own_sum = basis.kernel.sigma**2, logits.logsumexp(1, keepdim=True)
        self.mean = logits.softmax(1) @ basis.points[own]

    def slope(self, length: Tensor) -> Tensor:
        return 2 / self._width * (length + self._stretch * self._rounding.mean)

    def shares(
        self, x: Tensor, logits: Tensor, rivals: slice, against: Tensor, limit: Tensor, is_l2: bool
    ) -> Shares:
        """Return the shares of the `rivals`, with these logits, and of a bias `against` (N,)."""
        squares = self._rounding.among_centres - self._basis.exponents(self.mean, rivals)
        away = torch.linalg.vector_norm(self.mean - x, 2 if is_l2 else 1, 1, True)
        bias = [
            against.clamp(min=0).log()[:, None] - self._own_sum,
            self.slope(away),
            torch.full_like(away, self._stretch**2 / self._width),
        ]
        return Shares(
            logits - self._own_sum,
            self.slope(self._stretch * (squares.clamp(min=0) * self._width).sqrt()),
            torch.cat(bias, 1),
            OWN_ERRORS * self._rounding.log_sum(x, limit * self._stretch)[:, None],
            limit[:, None],
        )


class Convex(Certificate):
    def __init__(self, boundary: Boundary) -> None:
        super().__init__(boundary)
        # Behind an affine map, the proof is for an L2 ball in the features, `_unit` times as large.
        self._threat, self._stretch, self._unit = boundary.threat, boundary.stretch, 1.0
        if boundary.changes.affine is not None:
            self._threat, self._stretch, self._unit = Threat("l2", False), 1.0, boundary.stretch

    def radius(self, query: Query, known: Tensor) -> Tensor:
        radius = torch.zeros_like(known)
        size = max(1, sizes_for(query.x).elements // (_OWN_CENTRES * query.features.shape[1]))
        for sign in (1, -1):
            wanted = (query.sign == sign) & (known < query.enough)
            if wanted.any() and (self.boundary.model.coefficients * sign > 0).any():
                for rows in wanted.nonzero()[:, 0].split(size):
                    radius[rows] = self._block_radius(query, rows, sign, known[rows] * self._unit)
        return radius / self._unit

    def _block_radius(self, query: Query, rows: Tensor, sign: int, known: Tensor) -> Tensor:
        model, rounding, x = self.boundary.model, self.boundary.rounding, query.features[rows]
        basis, is_l2 = model.basis(torch.float64), self._threat.norm == "l2"
        positives = int((model.coefficients > 0).sum())
        own, rivals = (slice(0, positives), slice(positives, None))[::sign]
        logits = basis.exponents(x) + model.coefficients.double().abs().log()
        first = SoftmaxBound(basis, rounding, logits[:, own], own, self._stretch)
        limit, log_error = query.limit[rows], self.boundary.log_error
        against = torch.zeros_like(limit)
        # The bias and the score's error count as one more rival, unless `log_error` covers them.
        if log_error is None:
            against = self.boundary.error(query.x[rows], limit) - sign * float(model.bias)
        shares = first.shares(x, logits[:, rivals], rivals, against, limit * self._unit, is_l2)
        if log_error is not None:
            shares.error += 2 * log_error(query.x[rows], limit)[:, None]
        radius = shares.largest_safe()

        # Refining is costly, so it is skipped where the first bound is far too low, or enough.
        hopeful = radius > (0.3 if is_l2 else 0.1) * known
        open_ = (hopeful & (radius < query.enough[rows] * self._unit)).nonzero()[:, 0]
        if not (len(open_) and shares.offsets.numel()):
            return radius
        shares, start = shares[open_], radius[open_]
        if not is_l2:
            shares.slopes = first.slope(torch.cdist(first.mean[open_], basis.points[rivals], p=1))
            start = shares.largest_safe()
        sides = [(logits[open_, side], basis.points[side]) for side in (own, rivals)]
        radius[open_] = self._refined(shares, x[open_], start, *sides)
        return radius

    def _refined(
        self,
        shares: Shares,
        x: Tensor,
        radius: Tensor,
        own_side: tuple[Tensor, Tensor],
        rival_side: tuple[Tensor, Tensor],
    ) -> Tensor:
        """Give each of the closest rivals its own distribution, and the pixel box.

        A side is its centres' logits (N, M) and the centres.
        """
        threat, pull, x = self._threat, 2 / self.boundary.model.kernel.sigma**2, x[:, None]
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


@torch.no_grad()
def best_mixtures(
    own_logits: Tensor, own: Tensor, rivals: Tensor, pull: Tensor | float, rounds: int
) -> Tensor:
    """Return log q (N, k, p), close to the best for each rival under a ball.

    Shapes: own_logits (N, p), own (N, p, d), rivals (N, k, d); `pull` is 2 radius / sigma^2.
    """
    gram, cross = batch_product(own, own.mT), batch_product(rivals, own.mT)
    squares = rivals.norm(dim=-1, keepdim=True).square()
    log_q = own_logits.log_softmax(-1)[:, None].expand_as(cross)
    for round_ in range(rounds):
        q = log_q.exp()
        mixed = batch_product(q, gram)
        length = (squares + (q * (mixed - 2 * cross)).sum(-1, keepdim=True)).clamp(min=1e-12).sqrt()
        # The logits of the own centres, at the point to which this rival draws the image.
        attacked = own_logits[:, None] + pull * (cross - mixed) / length
        log_q = torch.lerp(log_q, attacked, 1 / (2 + round_ / 2)).log_softmax(-1)
    return log_q


@torch.no_grad()
def best_linf_mixtures(
    own_logits: Tensor, own: Tensor, rivals: Tensor, down: Tensor, up: Tensor, rounds: int
) -> Tensor:
    """Like `best_mixtures`, where each pixel of 2 D / sigma^2 lies from `down` to `up`."""
    log_q = own_logits.log_softmax(-1)[:, None].expand(-1, rivals.shape[1], -1)
    for round_ in range(rounds):
        change = torch.where(torch.baddbmm(rivals, log_q.exp(), own, alpha=-1) > 0, up, down)
        attacked = own_logits[:, None] + batch_product(change, own.mT)
        log_q = torch.lerp(log_q, attacked, 1 / (2 + round_)).log_softmax(-1)
    return log_q


def rival_terms(
    own_logits: Tensor, own: Tensor, rival_logits: Tensor, rivals: Tensor, log_q: Tensor
) -> tuple[Tensor, Tensor]:
    """Return each rival's exponent at D = 0, (N, k), and the vector that multiplies D."""
    q = log_q.exp()
    exponents = rival_logits - (q * (own_logits[:, None] - log_q)).sum(-1)
    return exponents, torch.baddbmm(rivals, q, own, alpha=-1)
