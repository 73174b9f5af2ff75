"""The check that a model's gradients describe its scores (Athalye, Carlini and Wagner, 2018)."""

import torch
from torch import Tensor

from advsimple.attacks.ledger import Budget, Ledger, normal
from advsimple.attacks.victim import Victim
from advsimple.runtime.block_sizes import sizes_for

_SEGMENTS = 16
# Points on each segment. Kinks can fail the test on few points, so a failure is tested on more.
_POINTS, _MORE_POINTS = 6, 36
# A segment's ends lie about this far from the image in each pixel: five 8-bit levels.
_NOISE = 0.02
_MOST_MISMATCH, _LEAST_AGREEMENT = 0.2, 0.2


def gradient_check(ledger: Ledger, budget: Budget) -> None:
    """Tell the ledger if the model has no gradients, or misleading ones."""
    victim = ledger.victim
    if victim.black_box:
        ledger.suspect("The model has no gradients, and attacks that need none are weaker.")
    if victim.analytic or victim.black_box or victim.random or not len(ledger.unbroken()):
        return
    mismatch, agreement = measure_gradients(ledger, _POINTS)
    if agreement < _LEAST_AGREEMENT:
        ledger.suspect("The model's gradients are masked: they differ wildly at nearby points.")
    elif mismatch > _MOST_MISMATCH and measure_gradients(ledger, _MORE_POINTS)[0] > _MOST_MISMATCH:
        ledger.suspect("The model's gradients are masked: they disagree with finite differences.")


def measure_gradients(ledger: Ledger, count: int) -> tuple[float, float]:
    """Take gradients at `count` points on each of some short random segments.

    The gradients' integral should equal the margin's change, even across kinks. Return the share
    of that change which the integral misses, and the mean cosine between nearby gradients.
    """
    rows, threat = ledger.unbroken(), ledger.threat
    rows = rows[torch.linspace(0, len(rows) - 1, _SEGMENTS, device=rows.device).long()]
    # Each segment has its own noise, since a small block must use an image more than once.
    prints = torch.arange(2 * _SEGMENTS, device=rows.device).view(2, -1)
    span, pixels = threat.span(ledger.x), ledger.x.shape[1]
    at_once = max(1, sizes_for(ledger.x).elements // (count * pixels))
    errors, cosines = [], []
    for segments in torch.arange(_SEGMENTS, device=rows.device).split(at_once):
        victim, _, x, y = ledger.problem(rows[segments])
        noise = normal(prints[:, segments].flatten(), pixels).view(2, *x.shape)
        ends = x + _NOISE * span * noise.to(x)
        # Reflected into the box, since clipping would leave many pixels where they are.
        start, end = threat.clip(2 * threat.clip(ends) - ends)
        error, cosine = _along_segments(victim, start, end, y, count)
        errors.append(error)
        cosines.append(cosine)
    # A segment on which nothing changes gives NaN, which is no evidence either way.
    mismatch, agreement = torch.cat(errors).clamp(max=1).nanmean(), torch.cat(cosines, 1).nanmean()
    return float(mismatch.nan_to_num(0)), float(agreement.nan_to_num(1))


def _along_segments(
    victim: Victim, start: Tensor, end: Tensor, y: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    shares = start.new_tensor([0, 1, *((i + 0.5) / count for i in range(count))])
    points = start.lerp(end, shares[:, None, None])
    margin, _, descent, size = victim.descent(points.flatten(0, 1), y.repeat(len(shares)), "margin")
    margin, size = margin.view(len(shares), -1), size.view(len(shares), -1)
    descent = descent.view(points.shape)[2:]
    slopes = -size[2:] * torch.linalg.vecdot(descent, end - start)
    change = margin[1] - margin[0]
    error = (change - slopes.mean(0)).abs() / torch.maximum(change.abs(), slopes.abs().mean(0))
    units = descent / descent.norm(dim=2, keepdim=True)
    return error, torch.linalg.vecdot(units[2:], units[:-2])
