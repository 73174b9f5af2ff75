"""The convex certificate, for RBF models with narrow kernels. See docs/certificates.md."""

import math

import torch
from torch import Tensor

from advsimple.attacks.threat import Threat, fill_level
from advsimple.kernels import RBF, tiles
from advsimple.margins.mixtures import best_mixtures, rival_terms
from advsimple.models.kernel import KernelClassifier

_OWN_CENTRES, _CLOSE_RIVALS = 32, 16
_REFINEMENTS, _MIXTURE_ROUNDS, _BISECTIONS = 2, 20, 32
_BLOCK_ELEMENTS = 2**21


def convex_radius(model: KernelClassifier, x: Tensor, sign: int, known: Tensor) -> Tensor:
    """Return proven radii for float64 rows `x`, all of which the model gives `sign`.

    Refining is costly, so it is skipped where a first bound lies far below the `known` radius.
    """
    radius = x.new_zeros(len(x))
    agrees = model.coefficients * sign > 0
    if not agrees.any():
        return radius
    for rows in tiles(0, len(x), max(1, _BLOCK_ELEMENTS // (_OWN_CENTRES * x.shape[1]))):
        radius[rows] = _block_radius(model, x[rows], sign, agrees, known[rows])
    return radius


def _block_radius(
    model: KernelClassifier, x: Tensor, sign: int, agrees: Tensor, known: Tensor
) -> Tensor:
    assert isinstance(model.kernel, RBF)
    basis, width = model.basis(torch.float64), model.kernel.sigma**2
    positives = int((model.coefficients > 0).sum())
    own_part, rival_part = (slice(0, positives), slice(positives, None))[::sign]
    log_weights = model.coefficients.double().abs().log()
    logits = basis.exponents(x) + log_weights
    own_logits, rival_logits = logits[:, own_part], logits[:, rival_part]
    own_centres, rival_centres = basis.points[own_part], basis.points[rival_part]

    # The first bound: one distribution, the softmax, against every rival, over the whole ball.
    own_sum = own_logits.logsumexp(1, keepdim=True)
    mean = own_logits.softmax(1) @ own_centres
    offsets = rival_logits - own_sum
    slopes = 2 * (-basis.exponents(mean, rival_part).clamp(max=0) / width).sqrt()
    against = max(0.0, -sign * float(model.bias))
    bias = (
        (math.log(against) if against else -math.inf) - own_sum,
        2 * (mean - x).norm(dim=1, keepdim=True) / width,
    )
    limit = math.sqrt(x.shape[1])
    radius = _largest_safe(offsets, slopes, bias, width, limit)
    if not len(rival_centres) or not (radius > 0.3 * known).any():
        return radius

    # Then each of the closest rivals gets its own distribution, and the pixel box.
    own_logits, index = own_logits.topk(min(_OWN_CENTRES, len(own_centres)))
    own = own_centres[index].sub_(x[:, None])
    threats = offsets + slopes * radius[:, None]
    close = threats.topk(min(_CLOSE_RIVALS, len(rival_centres))).indices
    rivals, close_logits = rival_centres[close].sub_(x[:, None]), rival_logits.gather(1, close)
    shared = offsets.gather(1, close), slopes.gather(1, close)
    for _ in range(_REFINEMENTS):
        guess = radius[:, None, None].clamp(min=1e-9)
        log_q = best_mixtures(own_logits, own, rivals, 2 * guess / width, _MIXTURE_ROUNDS)
        exponents, directions = rival_terms(own_logits, own, close_logits, rivals, log_q)
        intercept, slope = _support_tangent(x[:, None], directions, guess)
        line = exponents + 2 * intercept / width, 2 * slope / width
        better = line[0] + line[1] * guess[:, 0] < shared[0] + shared[1] * guess[:, 0]
        offsets.scatter_(1, close, torch.where(better, line[0], shared[0]))
        slopes.scatter_(1, close, torch.where(better, line[1], shared[1]))
        radius = torch.maximum(radius, _largest_safe(offsets, slopes, bias, width, limit))
    return radius


def _support_tangent(x: Tensor, directions: Tensor, radius: Tensor) -> tuple[Tensor, Tensor]:
    """Return a line in r that lies above max(direction . D) over the box and any ball |D| <= r.

    Any split of |direction| into a part bounded by the box and a part bounded by the ball gives
    such a line. This split makes it touch at `radius`.
    """
    room, size = Threat().room(x, directions), directions.abs()
    target = radius.square().expand(*size.shape[:-1], 1)
    level = fill_level(size.square(), room.square(), target, tolerance=0.05).sqrt()
    by_ball = torch.minimum(size, room / level.clamp(min=1e-300))
    return torch.linalg.vecdot(size - by_ball, room), by_ball.norm(dim=-1)


def _largest_safe(
    offsets: Tensor, slopes: Tensor, bias: tuple[Tensor, Tensor], width: float, limit: float
) -> Tensor:
    """Return the largest r at which the rivals' shares, which all grow with r, sum below 1."""
    low = offsets.new_zeros(len(offsets), 1)
    # No radius is safe beyond the one where a single rival's share reaches 1.
    crossings = torch.cat([-offsets / slopes.clamp(min=1e-300), low + limit], 1)
    high = crossings.amin(1, keepdim=True).clamp(min=0)
    for _ in range(_BISECTIONS):
        r = (low + high) / 2
        shares = torch.addcmul(offsets, slopes, r).clamp_(min=-600).exp_().sum(1, keepdim=True)
        safe = shares + (bias[0] + bias[1] * r + r.square() / width).exp() < 1 - 1e-9
        low, high = torch.where(safe, r, low), torch.where(safe, high, r)
    return low[:, 0]
