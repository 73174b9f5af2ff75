"""The convex certificate behind the pixel curve. docs/certificates.md has the proof.

The log of each rival's share is bounded by a line in the squared radius. All rivals get a rough
line at once. Then the most threatening rivals get tight lines, until the rest no longer matter.
"""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.certificates.base import Perturbations
from advsimple.certificates.convex import OWN_ERRORS, Shares, rival_terms
from advsimple.kernels.bounds import gamma
from advsimple.kernels.curve import Moves, cached_rows, curve
from advsimple.models.curved import CurvedClassifier
from advsimple.models.duels import ABSENT, Duels, crossing, largest_change
from advsimple.models.rounding import rounding_of
from advsimple.runtime.progress import Progress

_KNOTS, _FEWEST_RIVALS, _MOST_RIVALS = 13, 8, 64
_FIRST_PLAYS, _LATER_PLAYS, _HALVINGS = 9, 5, 9
# The remaining rivals keep their rough lines once their total share is at most this.
_NEGLIGIBLE = 0.03


class CurvedConvex:
    """Radii that hold in any box, since the curve is flat outside [0, 1]."""

    def __init__(self, model: CurvedClassifier, changes: Perturbations) -> None:
        self._model, self._changes, self._norm = model, changes, changes.threat.norm
        self._pull = 2 / model.kernel.sigma**2
        self._rounding: Any = rounding_of(getattr(model.plain, "expansion", model.plain))
        self._diameter = largest_change(self._norm, model.pixels)
        self._groups = (model.labels[:, None] == model.labels.unique()).double()
        # Each coordinate of a centre is a weighted mean of the two knots around it.
        low, high = model.centres.double().aminmax()
        gap = ((high - low) / (_KNOTS - 1)).clamp(min=1e-9)
        self._knots = low + gap * torch.arange(_KNOTS, device=low.device)
        places = (model.centres.double() - low) / gap
        cells = places.floor().clamp(max=_KNOTS - 2)
        rows = cells.int() + _KNOTS * torch.arange(model.pixels, device=low.device).int()
        weights = torch.cat([cells + 1 - places, places - cells], 1).clamp(min=0).float()
        self._bags = torch.cat([rows, rows + 1], 1), weights

    def radii(self, images: Tensor, eps: float) -> Tensor:
        progress, blocks = Progress("certifying"), []
        size = cached_rows(images, _FEWEST_RIVALS)
        for x in images.split(size):
            blocks.append(self._block(x.double().clamp(0, 1), min(1.01 * eps, self._diameter)))
            progress.report(f"{size * len(blocks)} of {len(images)} images")
        return torch.cat(blocks).nan_to_num(0) * (1 - self._changes.slack)

    def _block(self, x: Tensor, limit: float) -> Tensor:
        model, norm, logits = self._model, self._norm, self._model.logits(x)
        scores = model(x)
        y = scores.argmax(1) if scores.ndim == 2 else torch.where(scores > 0, 1, -1)
        rival_logits = logits.masked_fill(model.labels == y[:, None], ABSENT)
        rivals = rival_logits.topk(min(_FEWEST_RIVALS, logits.shape[1])).indices
        duels = Duels(model, norm, x, y, logits, rivals)
        radius, _ = duels.settle(_FIRST_PLAYS, limit)
        own_lines, price = self._own_lines(duels, x, radius)
        offsets, slopes = self._rough_lines(duels, x, radius, price, rival_logits)
        rough, rows = rival_logits > ABSENT, torch.arange(len(x), device=x.device)
        labels = model.labels.expand_as(logits)
        while True:
            pairs = rows[:, None], rivals
            offsets[pairs], slopes[pairs] = own_lines
            rough[rows] = rough[rows].scatter(1, rivals, False)
            for _ in range(3):
                excess = torch.addcmul(offsets[rows], slopes[rows], radius[rows, None].square())
                known = excess.masked_fill(rough[rows], ABSENT)
                radius[rows] = crossing(radius[rows], known, slopes[rows], labels[rows], limit)
            threats = excess.where(rough[rows], ABSENT)
            open_ = (threats.logsumexp(1) > math.log(_NEGLIGIBLE)) & (excess.logsumexp(1) > 0)
            if not len(rows := rows[open_]):
                return self._largest_safe(x, offsets, slopes)
            count = min(_FEWEST_RIVALS * len(x) // len(rows), _MOST_RIVALS, logits.shape[1])
            rivals = threats[open_].topk(count).indices
            duels = Duels(model, norm, x[rows], y[rows], logits[rows], rivals)
            radius[rows], _ = duels.settle(_LATER_PLAYS, radius[rows], radius[rows])
            own_lines, _ = self._own_lines(duels, x[rows], radius[rows])

    def _own_lines(
        self, duels: Duels, x: Tensor, radius: Tensor
    ) -> tuple[tuple[Tensor, Tensor], Tensor]:
        """Return the duels' lines, which touch at `radius`, and their prices. This is float64."""
        sides = duels.own_logits, duels.own.double(), duels.rival_logits, duels.rivals.double()
        exponents, directions = rival_terms(*sides, duels.log_q)
        price = duels.moves().furthest(self._norm, radius[:, None, None].float(), _HALVINGS)[1]
        price = price.double().clamp(min=0)
        surplus = Moves(x[:, None], directions).surplus(price).sum(-1)
        return (exponents + self._pull * surplus, self._pull * price.sum(-1)), price

    def _rough_lines(
        self, duels: Duels, x: Tensor, radius: Tensor, price: Tensor, rival_logits: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Return every rival's line, (N, M), for the mean of the duels' mixtures.

        A pixel's part of a line is convex in the rival's coordinate, so it is computed at a few
        knots, and interpolated.
        """
        q = duels.log_q.exp().mean(1)
        defence = (q * duels.own_logits + torch.special.entr(q)).sum(1, keepdim=True)
        mean = (q[..., None] * duels.own.double()).sum(1, keepdim=True)
        moves = Moves(x[:, None], self._knots[:, None] - mean)
        if self._norm == "l2":
            price = price.mean(1, keepdim=True)
            rates = price.expand_as(moves.sign) / x.shape[1]
        else:
            rates = price = moves.furthest(self._norm, radius[:, None, None], 0)[1]
        parts = torch.cat([moves.surplus(price), rates]).clamp(min=0).float()
        table, (rows, weights) = parts.permute(2, 1, 0).flatten(0, 1).contiguous(), self._bags
        sums = F.embedding_bag(rows, table, mode="sum", per_sample_weights=weights).T.double()
        surplus, slopes = (sums * self._pull * (1 + gamma(rows.shape[1], table.dtype))).chunk(2)
        return rival_logits - defence + surplus, slopes

    def _largest_safe(self, x: Tensor, offsets: Tensor, slopes: Tensor) -> Tensor:
        # The curve's values stay in the unit cube, however far the pixels move.
        everywhere = x.new_full((len(x), 1), math.sqrt(x.shape[1]))
        error = (OWN_ERRORS + 2) * self._rounding.log_sum(curve(x), everywhere[:, 0])[:, None]
        no_bias = F.pad(x.new_zeros(len(x), 2), (1, 0), value=-math.inf)
        limit = torch.full_like(everywhere, self._diameter**2)
        return Shares(offsets, slopes, no_bias, error, limit).largest_safe(self._groups).sqrt()
