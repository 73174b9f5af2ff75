"""The attacks on one block of images, and the worst case over them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from advsimple.attacks.minimal import bisect, nearest_error, penalised_error, shell_error
from advsimple.attacks.pgd import adaptive_pgd, plain_pgd
from advsimple.attacks.ripples import ripple_error
from advsimple.attacks.target import Target, margin_of
from advsimple.attacks.threat import Threat

# As in AutoAttack, only the leading wrong classes are aimed at.
_MOST_RIVALS = 9
_FEWEST_TRIAL_STEPS = 5


@dataclass
class Evaluation:
    """Per-image results, each (N,) except `adversarial`, which is shaped like the images."""

    correct: Tensor
    # On the clean image: y f(x), or the true class's lead over the runner-up.
    margin: Tensor
    robust: Tensor
    # For a broken image, a verified example within the radius; otherwise the lowest margin found.
    adversarial: Tensor
    # To the nearest verified error, at any radius: 0 if misclassified, inf if none was found.
    distance: Tensor
    # Counted robust although the gradient vanished, or although the attack was still gaining.
    stalled: Tensor
    unfinished: Tensor

    @property
    def natural_accuracy(self) -> float:
        return float(self.correct.double().mean())

    @property
    def robust_accuracy(self) -> float:
        return float(self.robust.double().mean())

    @property
    def flags(self) -> list[str]:
        causes = {
            "vanishing gradients": self.stalled,
            "the attack was still making progress when it stopped": self.unfinished,
        }
        return [
            f"{cause} on {int(images.sum())} of {len(images)} images"
            for cause, images in causes.items()
            if images.any()
        ]


class Search:
    """One block's attack. Only `_offer` can mark an image as broken, and it checks the example."""

    def __init__(self, target: Target, threat: Threat, x: Tensor, y: Tensor, eps: float) -> None:
        self._target, self._threat, self._x, self._y, self._eps = target, threat, x, y, eps
        self._scores = target.scores(x)
        self._margin = margin_of(self._scores, y)
        self._correct = self._margin > 0
        self._distance = torch.where(self._correct, torch.inf, 0).double()
        self._nearest, self._worst = x.clone(), x.clone()
        self._lowest = torch.full_like(self._distance, torch.inf)
        self._stalled, self._unfinished = torch.zeros(2, len(x), dtype=torch.bool, device=x.device)
        # Attacks aim just inside the ball, so that rounding the pixels cannot carry them out.
        rounding = torch.finfo(x.dtype).eps * max(1.0, float(x.abs().max()))
        self._inner_eps = max(0.0, eps * (1 - 1e-5) - rounding)

    def result(self) -> Evaluation:
        robust = self._distance > self._eps
        adversarial = torch.where(robust[:, None], self._worst, self._nearest)
        flags = self._stalled & robust, self._unfinished & robust
        return Evaluation(self._correct, self._margin, robust, adversarial, self._distance, *flags)

    def plain(self, steps: int) -> None:
        rows = self._survivors()
        if len(rows):
            self._worst[rows] = plain_pgd(*self._problem(rows), self._inner_eps, steps)
            self._offer(rows, self._worst[rows])

    def exact(self) -> None:
        rows = self._survivors()
        if not len(rows):
            return
        weight, bias = self._target.model.linear_form()
        x, y = self._x[rows].double(), self._y[rows]
        descent, margin = -y[:, None] * weight.double(), y * (x @ weight.double() + bias)
        nearest, _ = self._threat.nearest_gain(x, descent, margin * (1 + 1e-5))
        self._offer(rows, nearest.to(self._x))
        self._worst[rows] = self._threat.furthest(x, descent, self._inner_eps).to(self._x)
        self._offer(rows, self._worst[rows])

    def strongest(
        self, steps: int, restarts: int, distances: bool, generator: torch.Generator
    ) -> None:
        unsettled = self._turn_ripples(steps)
        # PGD breaks an image in the fewest steps, but the other search measures it on the way.
        if distances:
            self._minimal_norm(unsettled, steps, enough=0.0)
        survived = self._distance > self._eps
        self._descend(steps, restarts, generator)
        self._walk_to_other_images()
        if not distances:
            self._minimal_norm(self._survivors(), steps, enough=self._eps)
            return
        rows = (survived & (self._distance <= self._eps)).nonzero()[:, 0]
        if len(rows):
            found, _ = nearest_error(*self._problem(rows), steps, self._nearest[rows], 0.2)
            self._offer(rows, found)

    def _turn_ripples(self, steps: int) -> Tensor:
        """Search a model that has ripples. Return the images that other searches must still try."""
        rows, model = self._survivors(), self._target.model
        suits = len(rows) and self._threat.norm == "l2" and hasattr(model, "split_ripples")
        parts = model.split_ripples() if suits else None
        if parts is None:
            return rows
        (smooth, ripples), x, y = parts, self._x[rows], self._y[rows]
        found, settled = ripple_error(smooth, ripples, self._threat, x, y, max(4, steps // 10))
        self._offer(rows, found)
        return rows[~settled | (self._distance[rows] > self._eps)]

    def _minimal_norm(self, rows: Tensor, steps: int, enough: float) -> None:
        if not len(rows):
            return
        found, settled = nearest_error(*self._problem(rows), steps, self._x[rows], enough=enough)
        self._offer(rows, found)
        rows, model = rows[~settled & (self._distance[rows] > enough)], self._target.model
        if len(rows) and self._threat.norm == "l2" and hasattr(model, "pixel_curvatures"):
            curvatures = model.pixel_curvatures().to(self._x)
            self._offer(rows, penalised_error(*self._problem(rows), steps, curvatures))
        if len(rows) and self._threat.norm == "l2" and not enough:
            known = self._distance[rows]
            radius = known.where(known.isfinite(), max(self._eps, 1.0))
            self._offer(rows, shell_error(*self._problem(rows), steps, radius))

    def _descend(self, steps: int, restarts: int, generator: torch.Generator) -> None:
        """Run PGD from each image, then from random points, aiming at its weakest rivals."""
        rows = self._survivors()
        goal = "cross_entropy" if self._scores.ndim == 2 else "surrogate"
        self._run_pgd(rows, steps, self._x[rows], goal)
        rivals = self._rank_rivals(max(steps // 10, min(steps, _FEWEST_TRIAL_STEPS)))
        for attempt in range(restarts - 1):
            rows = self._survivors()
            start = self._threat.random_point(self._x[rows], self._inner_eps, generator)
            rival = None if rivals is None else rivals[rows, attempt % rivals.shape[1]]
            self._run_pgd(rows, steps, start, goal, rival)

    def _run_pgd(
        self, rows: Tensor, steps: int, start: Tensor, goal: str, rival: Tensor | None = None
    ) -> None:
        if not len(rows):
            return
        descent = adaptive_pgd(*self._problem(rows), self._inner_eps, steps, start, goal, rival)
        lower = descent.margin < self._lowest[rows]
        self._worst[rows[lower]] = descent.worst[lower]
        self._lowest[rows[lower]] = descent.margin[lower]
        self._unfinished[rows[lower]] = descent.unfinished[lower]
        self._stalled[rows] |= descent.stalled
        self._offer(rows[descent.margin <= 0], descent.worst[descent.margin <= 0])

    def _rank_rivals(self, steps: int) -> Tensor | None:
        """Aim briefly at each wrong class, and return the classes by how close each came.

        The runner-up on the clean image is often not the class that is easiest to reach.
        """
        if not len(self._survivors()):
            return None
        leads, rivals = self._target.leads(self._x, self._y, self._scores).sort(dim=1)
        count = min(int(leads.isfinite().sum(1).max()), _MOST_RIVALS)
        if count < 2:
            return None
        # An image with fewer rivals than the others tries its first again.
        rivals = rivals.where(leads.isfinite(), rivals[:, :1])[:, :count]
        reached = torch.full_like(rivals, torch.inf, dtype=torch.float64)
        for rank in range(count):
            rows = self._survivors()
            if not len(rows):
                break
            plan = self._x[rows], "margin", rivals[rows, rank]
            descent = adaptive_pgd(*self._problem(rows), self._inner_eps, steps, *plan)
            reached[rows, rank] = descent.margin
            self._offer(rows[descent.margin <= 0], descent.worst[descent.margin <= 0])
        return rivals.gather(1, reached.argsort(dim=1, stable=True))

    def _walk_to_other_images(self) -> None:
        """Where gradients found no error, head for the nearest image that is labelled otherwise."""
        rows = (self._distance.isinf() & self._stalled).nonzero()[:, 0]
        predicted = self._scores.sign() if self._scores.ndim == 1 else self._scores.argmax(1)
        usable = predicted[None] != self._y[rows, None]
        rows, usable = rows[usable.any(1)], usable[usable.any(1)]
        if len(rows):
            other = torch.cdist(self._x[rows], self._x).where(usable, torch.inf).argmin(1)
            found = bisect(self._target, self._x[rows], self._y[rows], self._x[other], rounds=16)
            self._offer(rows, self._threat.clip(found))

    def _survivors(self) -> Tensor:
        return (self._distance > self._eps).nonzero()[:, 0]

    def _problem(self, rows: Tensor) -> tuple[Target, Threat, Tensor, Tensor]:
        return self._target, self._threat, self._x[rows], self._y[rows]

    def _offer(self, rows: Tensor, points: Tensor) -> None:
        """Keep those `points` that are closer than the best so far and really are errors."""
        # One that fails may lie within rounding of the boundary, so it is tried further out.
        for share, length in ((0.0, 0.0), (2e-3, 0.0), (2e-3, self._threat.blur(self._x))):
            x = self._x[rows]
            change = points - x
            extra = share + (length / self._threat.size(change)).nan_to_num(0, 0)
            tried = self._threat.clip(torch.addcmul(points, change, extra[:, None]))
            size = self._threat.size(tried.double() - x.double())
            useful = (size < self._distance[rows]) & (size > 0)
            rows, points, tried, size = rows[useful], points[useful], tried[useful], size[useful]
            wrong = self._target.fooled(tried, self._y[rows])
            self._nearest[rows[wrong]], self._distance[rows[wrong]] = tried[wrong], size[wrong]
            rows, points = rows[~wrong], points[~wrong]
