"""RBF centres: choosing them from the data (section 4.6.1), and holding them while they train.

Each centre keeps its label and there is no bias, so the classifier compares one sum of positive
terms for each label. Training works on the logs of those sums.
"""

import torch
from torch import Tensor, nn

from advsimple.data.dataset import Examples
from advsimple.kernels import RBF, Kernel
from advsimple.kernels.curve import curve
from advsimple.models.base import ClosedForm
from advsimple.models.curved import CurvedClassifier, labelled_sums

_KMEANS_ROUNDS = 4
_IMAGES_PER_CENTRE = 20
_VARIANCE_IMAGES = 2000
_WHITENING_FLOOR = 1e-4
# Logits this far below the largest add nothing, and would make gradients denormal and slow.
NEGLIGIBLE = 25.0
# A centre is idle if its `use` is below this share of the mean for its label's centres.
_IDLE = 0.1


def class_centres(examples: Examples, count: int, curved: bool = False) -> tuple[Tensor, Tensor]:
    """Return k-means centres of each original class, and the label of each centre."""
    centres, signs = [], []
    for label in examples.classes.unique():
        members = examples[examples.classes == label]
        share = min(len(members), max(1, round(count * len(members) / len(examples))))
        points = members[: share * _IMAGES_PER_CENTRE].images().flatten(1)
        points = curve(points) if curved else points
        means = points[:share]
        for _ in range(_KMEANS_ROUNDS):
            nearest = torch.addmm(means.square().sum(1), points, means.T, alpha=-2).argmin(1)
            sizes = torch.bincount(nearest, minlength=share)[:, None]
            sums = torch.zeros_like(means).index_add_(0, nearest, points)
            means = torch.where(sizes > 0, sums / sizes, means)
        centres.append(means)
        signs.append(members.labels()[:1].expand(share))
    return torch.cat(centres), torch.cat(signs)


def bandwidth(examples: Examples, width: float) -> float:
    """Return the sigma whose square is `width` times the images' total variance."""
    return float(width * examples[:_VARIANCE_IMAGES].images().var(0).sum()) ** 0.5


def whitening(kernel: Kernel, centres: Tensor) -> Tensor:
    """Return the matrix that turns coordinates v into coefficients alpha with |w| near |v|."""
    eigenvalues, directions = torch.linalg.eigh(kernel(centres.double(), centres.double()))
    return directions / (eigenvalues.clamp(min=0) + _WHITENING_FLOOR).sqrt()


class Centres(nn.Module):
    labels: Tensor
    kinds: Tensor
    origin: Tensor
    # Each centre's summed loss weight on images of its own label, since the last `recycle`.
    use: Tensor

    def __init__(self, centres: Tensor, labels: Tensor) -> None:
        super().__init__()
        order = labels.argsort(descending=True, stable=True)
        kinds, counts = labels[order].unique_consecutive(return_counts=True)
        self.counts: list[int] = counts.tolist()
        self.register_buffer("labels", labels[order])
        self.register_buffer("kinds", kinds)
        self.register_buffer("use", centres.new_zeros(len(centres)))
        # Measuring from the mean keeps products small enough for bfloat16.
        self.register_buffer("origin", centres.mean(0))
        self.centres = nn.Parameter(centres[order] - self.origin)
        # sigma^2 log|alpha|: in these units the weights keep their meaning as sigma changes.
        self.offsets = nn.Parameter(centres.new_zeros(len(centres)))

    def levels(self) -> Tensor:
        """Return sigma^2 times the log of each centre's term at the origin."""
        return self.offsets - self.centres.norm(dim=1).square()

    def log_odds(self, x: Tensor, y: Tensor, sigma: float) -> Tensor:
        """Return the log of the ratio of label `y`'s sum to the total of the other labels' sums."""
        # sigma^2 times each term's log, up to a constant for each image.
        closeness = torch.addmm(self.levels(), x - self.origin, self.centres.T, alpha=2)
        parts = (closeness / sigma**2).split(self.counts, 1)
        sums = torch.stack([floored(part).logsumexp(1) for part in parts], 1)
        own = y[:, None] == self.kinds
        return sums.where(own, 0).sum(1) - sums.masked_fill(own, -torch.inf).logsumexp(1)

    @torch.no_grad()
    def recycle(self, adam: torch.optim.Adam, jitter: float, generator: torch.Generator) -> None:
        """Move each idle centre to a distance of about `jitter` from a busy centre of its label."""
        sources, idle = [], []
        rows = torch.arange(len(self.use), device=self.use.device)
        for use, own in zip(self.use.split(self.counts), rows.split(self.counts), strict=True):
            ends = use.double().square().cumsum(0)
            drawn = torch.empty_like(ends).uniform_(generator=generator) * ends[-1]
            idle.append(use < _IDLE * use.mean())
            busy = own[torch.searchsorted(ends, drawn)]
            sources.append(busy.where(idle[-1], own))
        source, state = torch.cat(sources), adam.state[self.centres]
        for tensor in (self.centres, self.offsets, state["exp_avg"], state["exp_avg_sq"]):
            tensor.copy_(tensor[source])
        noise = torch.empty_like(self.centres).normal_(generator=generator)
        self.centres.addcmul_(noise, torch.cat(idle)[:, None], value=jitter / noise.shape[1] ** 0.5)
        self.use.zero_()

    def classifier(self, sigma: float, bits: int | None = None, curved: bool = False) -> ClosedForm:
        weights = ((self.offsets - self.offsets.mean()).detach().double() / sigma**2).exp()
        centres = self.centres.detach() + self.origin
        if bits:
            low, high = centres.aminmax()
            step = ((high - low) / (2**bits - 1)).clamp(min=torch.finfo(centres.dtype).tiny)
            centres = low + step * ((centres - low) / step).round()
        build = CurvedClassifier if curved else labelled_sums
        return build(RBF(sigma), centres, weights, self.labels)


def floored(logits: Tensor) -> Tensor:
    """Raise logits to within `NEGLIGIBLE` of the largest in their row."""
    return logits.clamp(min=logits.detach().amax(-1, keepdim=True) - NEGLIGIBLE)
