"""A model under attack, seen as margins and their gradients on flat points."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from advsimple.attacks.threat import unit_scale
from advsimple.errors import InputError
from advsimple.models.protocols import (
    HasFastScores,
    HasGradient,
    HasLeads,
    HasSurrogate,
    HasSurrogateScores,
)
from advsimple.runtime.block_sizes import sizes_on

# Below this, a float32 gradient has lost most of its entries to underflow.
_UNDERFLOW = 1e-30

# The margin, the goal's value, its steepest descent, and that vector's scale.
Slope = tuple[Tensor, Tensor, Tensor, Tensor]


@contextmanager
def evaluation_mode(model: Any) -> Iterator[None]:
    """Put `model` in eval mode, then give each submodule back the mode that it had."""
    modules = model.modules() if isinstance(model, nn.Module) else ()
    # Frozen TorchScript and exported modules have their mode built in.
    modes = [(module, module.training) for module in modules if hasattr(module, "training")]
    if modes:
        with suppress(NotImplementedError):
            model.eval()
    try:
        yield
    finally:
        for module, training in modes:
            module.training = training


def is_analytic(model: Any) -> bool:
    return isinstance(model, HasGradient | HasFastScores)


def device_of(model: Any, default: torch.device) -> torch.device:
    if not isinstance(model, nn.Module):
        return default
    tensors = itertools.chain(model.parameters(), model.buffers())
    return next((tensor.device for tensor in tensors), default)


def leads_of(scores: Tensor, y: Tensor) -> Tensor:
    """Return how far the true label leads each class, (N, K) or (N, 1); inf for itself."""
    if scores.ndim == 1:
        return (scores * y)[:, None]
    return (scores.gather(1, y[:, None]) - scores).scatter(1, y[:, None], torch.inf)


def margin_of(scores: Tensor, y: Tensor) -> Tensor:
    """Return how far the true label leads. A tie, zero, counts as an error."""
    return leads_of(scores, y).amin(1)


class Victim:
    """The victim model: it runs flat points in batches, and counts them.

    `goal` names the function whose gradient an attack follows. "margin" is the true label's lead.
    "cross_entropy" weighs all wrong classes, as the textbook loss does, but never saturates.
    "surrogate" uses the model's better-behaved score, if it has one.

    With a `check_interval` above 1, as on a GPU, NaN and underflow are recorded on the device and
    read only after an attack, by `missed_underflow`.
    """

    def __init__(
        self,
        model: nn.Module,
        shape: torch.Size,
        batch: int | None = None,
        on_pass: Callable[[], object] = lambda: None,
        check_interval: int = 1,
    ) -> None:
        self.model: Any = model
        self.shape, self.analytic = shape, is_analytic(model)
        sizes = sizes_on(device_of(model, torch.device("cpu")), math.prod(shape))
        self.batch = batch or (max(sizes.block, 2 * sizes.rows) if self.analytic else sizes.batch)
        self.passes, self._on_pass = 0, on_pass
        self._check_always, self._first_step = check_interval == 1, True
        self._saw_nan: Tensor | bool = False
        self._saw_underflow: Tensor | bool = False

    def missed_underflow(self) -> bool:
        """Say whether the last attack missed an underflowing gradient, and so must run again."""
        self._refuse_nan()
        missed = not self._check_always and bool(self._saw_underflow)
        self._check_always, self._first_step = self._check_always or missed, True
        return missed

    def _refuse_nan(self) -> None:
        if self._saw_nan:
            raise InputError("the model returned NaN for an image in the threat model")
        self._saw_nan = False

    def count(self, images: int) -> None:
        """Note that this many images went through the model, with or without their gradients."""
        self.passes += images
        self._on_pass()

    def scores(self, points: Tensor, model: Any = None) -> Tensor:
        model = self.model if model is None else model
        with torch.no_grad():
            batches = points.split(self.batch)
            return torch.cat([self._call(model, batch) for batch in batches])

    def margins(self, points: Tensor, y: Tensor) -> Tensor:
        """Return margins for a search, which may be less precise than the model's own."""
        return margin_of(self.scores(points, self._scorer("margin")), y).double()

    def leads(self, points: Tensor, y: Tensor, scores: Tensor) -> Tensor:
        """Return how far the true label leads each class, (N, K); inf where that is no rival.

        The model runs again only if the points' `scores` hide its classes.
        """
        if scores.ndim == 2 or not isinstance(self.model, HasLeads):
            return leads_of(scores, y)
        batches = zip(points.split(self.batch), y.split(self.batch), strict=True)
        with torch.no_grad():
            return torch.cat([self._leads(self.model, *batch) for batch in batches])

    def fooled(self, points: Tensor, y: Tensor) -> Tensor:
        """Say which points are misclassified both as given and in float64."""
        if not len(points):
            return y.new_zeros(0, dtype=torch.bool)
        wrong = margin_of(self.scores(points), y) <= 0
        if isinstance(self.model, HasFastScores):
            return wrong
        if wrong.any() and points.dtype != torch.float64 and self._float64_model is not None:
            exact = self.scores(points[wrong].double(), self._float64_model)
            wrong[wrong.clone()] = margin_of(exact, y[wrong]) <= 0
        return wrong

    def descent(self, points: Tensor, y: Tensor, goal: str, rival: Tensor | None = None) -> Slope:
        """Return the margin, the goal's value, its steepest descent, and that vector's scale.

        The descent's largest entry is 1, and the scale is in float64, so nothing underflows.
        With `rival`, the goal is the lead over those classes alone.
        """
        if len(points) > self.batch:
            batches = torch.arange(len(points), device=points.device).split(self.batch)
            parts = [
                self.descent(points[rows], y[rows], goal, None if rival is None else rival[rows])
                for rows in batches
            ]
            margin, value, direction, scale = map(torch.cat, zip(*parts, strict=True))
            return margin, value, direction, scale
        if isinstance(self.model, HasGradient):
            return self._closed_form(points, y, goal)
        margin, value, direction, scale = self._autograd(self._scorer(goal), points, y, goal, rival)
        if self.analytic or points.dtype == torch.float64:
            return margin, value, direction, scale
        faint, checking = scale < _UNDERFLOW, self._check_always or self._first_step
        self._saw_underflow, self._first_step = faint.any() | self._saw_underflow, False
        if checking and faint.any() and self._float64_model is not None:
            self._check_always = True
            rivals = None if rival is None else rival[faint]
            exact = self._autograd(
                self._float64_model, points[faint].double(), y[faint], goal, rivals
            )
            for whole, part in zip((margin, value, direction, scale), exact, strict=True):
                whole[faint] = part.to(whole)
        return margin, value, direction, scale

    def _scorer(self, goal: str) -> Any:
        if goal == "surrogate" and isinstance(self.model, HasSurrogateScores):
            return self.model.surrogate_scores
        return self.model.fast_scores if isinstance(self.model, HasFastScores) else self.model

    @cached_property
    def _float64_model(self) -> nn.Module | None:
        """A float64 copy of the model, unless it cannot be copied or insists on float32."""
        if self.analytic:
            return self.model
        try:
            exact = copy.deepcopy(self.model).double()
            device = device_of(exact, torch.device("cpu"))
            with torch.no_grad():
                exact(torch.zeros(2, *self.shape, dtype=torch.float64, device=device))
        except Exception:
            return None
        return exact

    def _call(self, model: Any, points: Tensor) -> Tensor:
        # A copy, because some models normalise their input in place.
        images = points.view(-1, *self.shape)
        self.count(len(points))
        scores = model(images if self.analytic else images.clone())
        if not isinstance(scores, Tensor) or scores.shape[:1] != (len(points),) or scores.ndim > 2:
            found = tuple(scores.shape) if isinstance(scores, Tensor) else type(scores).__name__
            raise InputError(f"the model must return scores shaped (N,) or (N, K), not {found}")
        self._saw_nan = scores.isnan().any() | self._saw_nan
        if self._check_always:
            self._refuse_nan()
        return scores[:, 0] if scores.shape[1:] == (1,) else scores

    def _leads(self, model: Any, points: Tensor, y: Tensor) -> Tensor:
        if isinstance(model, HasLeads):
            leads = model.leads(points.view(-1, *self.shape).clone(), y)
            if leads is not None:
                self.count(len(points))
                return leads
        return leads_of(self._call(model, points), y)

    def _closed_form(self, points: Tensor, y: Tensor, goal: str) -> Slope:
        smooth = goal == "surrogate" and isinstance(self.model, HasSurrogate)
        method = self.model.surrogate_and_gradient if smooth else self.model.score_and_gradient
        self.count(len(points))
        score, gradient = method(points.view(-1, *self.shape))
        direction, scale = unit_scale(gradient.flatten(1), points.dtype)
        return score * y, score * y, direction.mul_(-y[:, None]), scale[:, 0].double()

    def _autograd(
        self, model: Any, points: Tensor, y: Tensor, goal: str, rival: Tensor | None
    ) -> Slope:
        with torch.enable_grad():
            probe = points.clone().requires_grad_()
            if rival is None:
                leads = leads_of(self._call(model, probe), y)
                value = -(-leads).logsumexp(1) if goal == "cross_entropy" else leads.amin(1)
            else:
                leads = self._leads(model, probe, y)
                value = leads.gather(1, rival[:, None])[:, 0]
            gradient = None
            if value.requires_grad:
                (gradient,) = torch.autograd.grad(value.sum(), probe, allow_unused=True)
        gradient = torch.zeros_like(probe) if gradient is None else gradient
        direction, scale = unit_scale(-gradient.nan_to_num(0, 0, 0), points.dtype)
        margin = leads.detach().amin(1)
        return margin.double(), value.detach().double(), direction, scale[:, 0].double()
