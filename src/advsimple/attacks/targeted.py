"""A targeted L-infinity attack whose result survives being saved as an 8-bit image."""

import math

import torch
from torch import Tensor, nn

from advsimple.errors import InputError
from advsimple.runtime.progress import Progress


def attack_8_bit(
    model: nn.Module, pixels: Tensor, target: int, *, eps: float, steps: int
) -> Tensor:
    """Return the image within `eps` of `pixels` that looked most like class `target`.

    Both images are uint8, shaped (C, H, W). `model` maps images in [0, 1] to (N, K) logits.
    """
    # Only whole intensity levels count, so 2.55/255 allows two.
    levels = round(255 * eps, 6)
    if not 1 <= levels <= 255:
        raise InputError(
            f"eps is {eps:g}, but an 8-bit image needs an eps from 1/255 to 1, such as 2.55/255."
        )
    levels = math.floor(levels)
    point = pixels.float()
    low, high = (point - levels).clamp(min=0), (point + levels).clamp(max=255)
    best, best_rank = pixels, (False, -math.inf)
    progress = Progress("Targeted attack")
    for step in range(steps + 1):
        # The model only ever sees whole levels, while `point` keeps the fractions between steps.
        candidate = point.round().requires_grad_()
        logits = model(candidate[None] / 255)[0]
        # Unlike the probability, the log-odds keep a gradient when the model is sure.
        log_odds = logits[target] - torch.cat([logits[:target], logits[target + 1 :]]).logsumexp(0)
        rank = (int(logits.argmax()) == target, log_odds.item())
        if rank > best_rank:
            best, best_rank = candidate.detach().to(torch.uint8), rank
        if step < steps:
            (gradient,) = torch.autograd.grad(log_odds, candidate)
            stride = levels / math.sqrt(step + 1)
            point = (point + stride * gradient.nan_to_num().sign()).clamp(low, high)
            progress.report(f"step {step + 1} of {steps}")
    return best
