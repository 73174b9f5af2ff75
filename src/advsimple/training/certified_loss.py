"""The convex certificate as a training loss, on each image's nearest centres.

The mixtures and the worst changes are optimal, so they are constants to the gradient (Danskin).
What is left is learning vector quantisation at the attacked points: a rival's centre is pushed
away from its point, and the image's own centres are pulled towards it. These gradients are written
out by hand, which is much faster than autograd. See docs/method.md.
"""

import math
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.certificates.convex import best_mixtures, rival_terms
from advsimple.kernels.base import tiles
from advsimple.kernels.bounds import batch_product
from advsimple.kernels.curve import Moves, cached_rows, curve
from advsimple.methods.robust_kernels import Prototypes
from advsimple.runtime.devices import mixed_precision
from advsimple.threat import Threat
from advsimple.training.centres import NEGLIGIBLE, Centres, floored

_MIXTURE_ROUNDS, _HALVINGS = 6, 4
# The box blocks part of a change, so mixtures are chosen for a ball this much smaller.
_BOX_SHARE = 0.8
# From this many centres on, only the nearest of each strided group is a candidate.
_GROUP, _MANY_CENTRES = 8, 512
# In fewer dimensions, neighbours lie too close together for bfloat16 to rank them.
_MANY_PIXELS = 256
# An untouched centre gets this gradient, since zeros would let Adam's averages turn denormal.
_NO_GRADIENT = 1e-15


@torch.no_grad()
def certified_loss(
    model: Centres, x: Tensor, y: Tensor, sigma: float, eps: float, options: Prototypes
) -> Tensor:
    """Return the summed loss, in units of the margin, and set the model's gradients."""
    points = (curve(x) if options.curve else x) - model.origin
    levels, width = model.levels(), sigma**2
    indices = own_index, rival_index = nearest_centres(model, levels, points, y, options)
    own, rivals = (F.embedding(index, model.centres) for index in indices)
    own_logits, rival_logits = (
        (levels[index] + 2 * batch_product(points[:, None], near.mT)[:, 0]) / width
        for index, near in zip(indices, (own, rivals), strict=True)
    )
    # Any mixture gives a valid bound, so an L2 ball may choose it for another threat.
    ball = eps * (_BOX_SHARE if options.box and not options.curve else 1)
    ball *= 1 if options.norm == "l2" else math.sqrt(x.shape[1])
    log_q = floored(best_mixtures(own_logits, own, rivals, 2 * ball / width, _MIXTURE_ROUNDS))
    exponents, directions = rival_terms(own_logits, own, rival_logits, rivals, log_q)
    worst = worst_curved_changes if options.curve else worst_changes
    changes = worst(Threat(options.norm, options.box), x[:, None], directions, eps)
    shares = floored(exponents + 2 / width * torch.linalg.vecdot(directions, changes))
    # Times sigma^2 / 4, log-odds are a difference of squared distances at any bandwidth.
    shortfall = (shares.logsumexp(1) * width / 4 / options.temperature).clamp(min=-NEGLIGIBLE)
    failure = shortfall.sigmoid()

    pushes = shares.softmax(1) * (failure * (1 - failure + options.tail))[:, None] / 2
    pulls = pushes[..., None] * log_q.exp()
    attacked, pulled = changes.add_(points[:, None]), pulls.sum(1)
    own_slopes = own.mul_(pulled[..., None]).baddbmm_(pulls.mT, attacked, alpha=-1)
    rival_slopes = attacked.sub_(rivals).mul_(pushes[..., None])
    centres = model.centres.grad = torch.full_like(model.centres, _NO_GRADIENT)
    offsets = model.offsets.grad = torch.full_like(model.offsets, _NO_GRADIENT)
    for index, slopes, weights in (
        (own_index, own_slopes, -pulled),
        (rival_index, rival_slopes, pushes),
    ):
        centres.index_add_(0, index.flatten(), slopes.flatten(0, 1))
        offsets.index_add_(0, index.flatten(), weights.flatten(), alpha=0.5)
    model.use.index_add_(0, own_index.flatten(), pulled.flatten())
    return options.temperature * (failure + options.tail * F.softplus(shortfall)).sum()


def nearest_centres(
    model: Centres, levels: Tensor, points: Tensor, y: Tensor, options: Prototypes
) -> tuple[Tensor, Tensor]:
    """Index each point's (approximately) nearest centres: of its label, and of other labels."""
    with mixed_precision(points.device) if points.shape[1] >= _MANY_PIXELS else nullcontext():
        closeness = F.linear(2 * points, model.centres, levels).to(points.dtype)
    is_own, count = y[:, None] == model.labels, len(levels)
    group = _GROUP if count >= max(_MANY_CENTRES, 4 * _GROUP * options.neighbours) else 1

    def nearest(side: Tensor, wanted: int) -> Tensor:
        grouped = F.pad(side, (0, -count % group), value=-math.inf).view(len(y), group, -1)
        columns = grouped.amax(1).topk(min(wanted, *model.counts), sorted=False).indices
        rows = grouped.take_along_dim(columns[:, None], 2).argmax(1)
        return rows * grouped.shape[2] + columns

    own = nearest(closeness.where(is_own, -math.inf), options.neighbours)
    rivals = min(options.rivals or options.neighbours, options.neighbours)
    return own, nearest(closeness.masked_fill_(is_own, -math.inf), rivals)


def worst_curved_changes(threat: Threat, x: Tensor, directions: Tensor, eps: float) -> Tensor:
    """Approximate the allowed changes of curve(x) that go furthest along `directions`."""
    changes = torch.empty_like(directions)
    for rows in tiles(0, len(x), cached_rows(x, directions.shape[1])):
        moves = Moves(x[rows], directions[rows])
        steps, _ = moves.furthest(threat.norm, eps, _HALVINGS)
        torch.mul(moves.rise(steps), moves.sign, out=changes[rows])
    return changes


def worst_changes(threat: Threat, x: Tensor, directions: Tensor, eps: float) -> Tensor:
    """Approximate the allowed changes of x that go furthest along `directions`."""
    if threat.norm == "linf":
        return threat.furthest(x, directions, eps) - x
    level = eps / directions.norm(dim=-1, keepdim=True).clamp(min=1e-20)
    changes = directions * level
    if not threat.box:
        return changes
    # Clipped, a change's length is nearly a power of the level. Two secant steps reach eps.
    length = changes.clamp_(-x, 1 - x).norm(dim=-1, keepdim=True).clamp(min=1e-20)
    first = (eps / length).pow(1.15).clamp(max=8)
    torch.mul(directions, level * first, out=changes).clamp_(-x, 1 - x)
    longer = changes.norm(dim=-1, keepdim=True).clamp(min=1e-20)
    power = (first.log() / (longer / length).log()).nan_to_num(1).clamp(1, 3)
    second = (eps / longer).pow(power).clamp(max=8)
    return torch.mul(directions, level * first * second, out=changes).clamp_(-x, 1 - x)
