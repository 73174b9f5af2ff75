"""The bound on one rival centre that the convex certificate and its training loss share.

With a_i = log|alpha_i| - |x - z_i|^2 / sigma^2, and any distribution q over the centres of the
predicted sign, rival j's share of the score after a change D is at most
exp(a_j - q.a - H(q) + 2 (z_j - sum_i q_i z_i).D / sigma^2). See docs/certificates.md.
"""

import torch
from torch import Tensor


@torch.no_grad()
def best_mixtures(
    own_logits: Tensor, own: Tensor, rivals: Tensor, pull: Tensor | float, rounds: int
) -> Tensor:
    """Return log q (N, k, p), close to the best for each rival under a ball.

    Shapes: own_logits (N, p), own (N, p, d), rivals (N, k, d); `pull` is 2 radius / sigma^2.
    """
    gram, cross = own @ own.mT, rivals @ own.mT
    squares = rivals.norm(dim=-1, keepdim=True).square()
    log_q = own_logits.log_softmax(-1)[:, None].expand_as(cross)
    for round_ in range(rounds):
        q = log_q.exp()
        mixed = q @ gram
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
        attacked = own_logits[:, None] + change @ own.mT
        log_q = torch.lerp(log_q, attacked, 1 / (2 + round_)).log_softmax(-1)
    return log_q


def rival_terms(
    own_logits: Tensor, own: Tensor, rival_logits: Tensor, rivals: Tensor, log_q: Tensor
) -> tuple[Tensor, Tensor]:
    """Return each rival's exponent at D = 0, (N, k), and the vector that multiplies D."""
    q = log_q.exp()
    exponents = rival_logits - (q * (own_logits[:, None] - log_q)).sum(-1)
    return exponents, torch.baddbmm(rivals, q, own, alpha=-1)
