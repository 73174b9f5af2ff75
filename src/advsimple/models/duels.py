"""The search on which a curved model's certificate and its attack both rest.

In a *duel*, an attacker changes an image in favour of one rival centre, and the defender answers
with a mixture of the image's own centres. The certificate keeps the mixtures. The attack keeps the
changed images. Neither trusts the search, so it runs in float32.
"""

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn import functional as F

from advsimple.kernels.bounds import batch_product
from advsimple.kernels.curve import Moves
from advsimple.models.curved import CurvedClassifier

_OWN_CENTRES, _HALVINGS = 32, 7
_LEAST_RADIUS = 1e-9
# Each play adds this much to the spread that an attack may give the logits of a mixture.
_SHARPENING = 0.7
# The logit of a centre that is not on this side. Minus infinity would give NaN.
ABSENT = -1e30


class Duels:
    """Duels at images `x` (N, d) with the centres `rivals` (N, k), for labels `y` (N,).

    `logits` (N, M) are the model's own. A rival's *excess* is the log of its term over the sum of
    the own centres' terms, or the convex certificate's bound on that.
    """

    def __init__(
        self,
        model: CurvedClassifier,
        norm: str,
        x: Tensor,
        y: Tensor,
        logits: Tensor,
        rivals: Tensor,
    ) -> None:
        self._norm, is_own = norm, model.labels == y[:, None]
        own = logits.where(is_own, ABSENT).topk(min(_OWN_CENTRES, logits.shape[1]))
        self.own_logits, self.own = own.values, F.embedding(own.indices, model.centres)
        self.rival_logits = logits.masked_fill(is_own, ABSENT).gather(1, rivals)
        self.rivals, self._labels = F.embedding(rivals, model.centres), model.labels[rivals]
        self._x, self._pull, self._plays = x[:, None].float(), 2 / model.kernel.sigma**2, 0
        # The own centres' logits under attack, averaged over the plays.
        self._mean = self.own_logits[:, None].expand(-1, rivals.shape[1], -1)
        self.log_q = self._mean.log_softmax(-1)

    def settle(
        self, plays: int, limit: Tensor | float, radius: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Move `radius` (N,) towards where the rivals win. Return the radius and the excess."""
        if radius is None:
            # The curve's slope is at most 2, so no rival wins sooner than this.
            lengths = (self.rivals - self.own[:, :1]).norm(2 if self._norm == "l2" else 1, -1)
            leads = (self.own_logits[:, :1] - self.rival_logits).clamp(min=1e-3)
            radius = (leads / (2 * self._pull * lengths)).amin(1).clamp(min=_LEAST_RADIUS)
        best, kept = torch.full_like(self.rival_logits, -torch.inf), self.log_q
        for _ in range(plays):
            tried, (excess, slope) = self.log_q, self._play(radius)
            # Keep each mixture that has held its rival off up to the largest squared radius.
            held = radius[:, None].square() - excess / slope.clamp(min=1e-300)
            best, kept = best.maximum(held), tried.where((held >= best)[..., None], kept)
            radius = crossing(radius, excess, slope, self._labels, limit)
        self.log_q = kept
        return radius, excess

    def moves(self) -> Moves:
        # Denormal numbers are slow.
        q = torch.hardshrink(self.log_q.exp().float(), 1e-9)
        return Moves(self._x, self.rivals.float() - q @ self.own.float())

    def _play(self, radius: Tensor) -> tuple[Tensor, Tensor]:
        """Attack within `radius` (N,), and improve the mixtures.

        Return the bound on each excess, and its slope in the squared radius, both (N, k).
        """
        moves = self.moves()
        steps, price = moves.furthest(self._norm, radius[:, None, None].float(), _HALVINGS)
        change = moves.rise(steps).mul_(moves.sign)
        shifts = self._pull * batch_product(change, self.own.float().mT).double()
        attacked = self.own_logits[:, None] + shifts
        rival = self.rival_logits + self._pull * vecdot(change, self.rivals.float()).double()
        excess = rival - vecdot(self.log_q.exp(), attacked - self.log_q)
        # Under a narrow kernel the best answer jumps between centres, so early answers are softer.
        self._mean = self._mean.lerp(attacked, 1 / (2 + self._plays / 2))
        sharpness = (_SHARPENING * (self._plays + 2) / shifts.std(-1, keepdim=True)).clamp(max=1)
        self.log_q, self._plays = (self._mean * sharpness).log_softmax(-1), self._plays + 1
        return excess, self._pull * price.sum(-1).double()


def largest_change(norm: str, pixels: int) -> float:
    """Return the size of a change that takes every pixel along the whole curve."""
    return pixels**0.5 if norm == "l2" else 1.0


def crossing(
    radius: Tensor, excess: Tensor, slope: Tensor, labels: Tensor, limit: Tensor | float
) -> Tensor:
    """Take a Newton step towards the radius (N,) at which the leading rival's class wins.

    The other arguments have a column for each rival.
    """
    excess = excess.where(labels == labels.gather(1, excess.argmax(1, keepdim=True)), ABSENT)
    fall = excess.logsumexp(1) / vecdot(excess.softmax(1), slope)
    squared = (radius.square() - fall.nan_to_num(0)).clamp(min=radius.square() / 16)
    return squared.sqrt().clamp(min=_LEAST_RADIUS).clamp(max=limit)
