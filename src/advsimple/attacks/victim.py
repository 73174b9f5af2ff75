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

from advsimple.attacks.gradients import MOST_QUERIES, Differentiate, by_autograd, secant_slopes
from advsimple.errors import InputError
from advsimple.models.base import ClosedForm
from advsimple.models.network import Snapshot
from advsimple.models.protocols import (
    HasFastScores,
    HasGradient,
    HasLeads,
    HasSurrogate,
    HasSurrogateScores,
)
from advsimple.runtime.block_sizes import activation_bytes, fitting_batch, sizes_on
from advsimple.runtime.devices import require_float64
from advsimple.runtime.memory import suppress_unless_memory
from advsimple.threat import Threat, unit_scale

# Below this, a float32 gradient has lost most of its entries to underflow.
_UNDERFLOW = 1e-30
# Float32 is too coarse for a search if its margins err by this share, on this many points.
_MOST_ERROR, _CHECKED_POINTS = 1e-2, 32
_CPU = torch.device("cpu")

# The margin, the goal's value, its steepest descent, and that vector's scale.
Slope = tuple[Tensor, Tensor, Tensor, Tensor]


@contextmanager
def evaluation_mode(model: Any) -> Iterator[Snapshot]:
    """Call the model's `eval()` and yield its state. Afterwards, restore its mode and state."""
    modules = model.modules() if isinstance(model, nn.Module) else ()
    # Frozen TorchScript and exported modules have their mode built in.
    modes = [(module, module.training) for module in modules if hasattr(module, "training")]
    before = Snapshot(None if isinstance(model, ClosedForm) else model)
    try:
        if any(training for _, training in modes):
            with suppress(NotImplementedError):
                model.eval()
        # A layer such as LoRA's changes its weights in `eval()`.
        yield Snapshot(model) if before.changed() else before
    finally:
        # Parents come first, since each sets its children's modes too.
        for module, training in modes:
            if module.training != training:
                module.train(training)
        before.restore()


def is_analytic(model: Any) -> bool:
    return isinstance(model, HasGradient | HasFastScores)


def device_of(model: Any, default: torch.device) -> torch.device:
    is_module = isinstance(model, nn.Module)
    tensors = itertools.chain(model.parameters(), model.buffers()) if is_module else ()
    return require_float64(next((tensor.device for tensor in tensors), default))


def default_batch(device: torch.device, shape: torch.Size, light: bool) -> int:
    """Return the most examples that a model gets at once. A `light` one keeps no activations."""
    pixels = max(1, math.prod(shape))
    sizes = sizes_on(device, pixels)
    if not light:
        return sizes.batch
    return max(sizes.block, min(2 * sizes.rows, 4 * sizes.elements // pixels))


def leads_of(scores: Tensor, y: Tensor) -> Tensor:
    """Return the true label's lead over each class, (N, K) or (N, 1). Its own entry is inf."""
    if scores.ndim == 1:
        return (scores * y)[:, None]
    return (scores.gather(1, y[:, None]) - scores).scatter(1, y[:, None], torch.inf)


def margin_of(scores: Tensor, y: Tensor) -> Tensor:
    """Return how far the true label leads. A tie, zero, counts as an error."""
    return leads_of(scores, y).amin(1)


class Victim:
    """The model under attack. It scores flat points in batches, and counts the points.

    `goal` names the function whose gradient an attack follows. "margin" is the true label's lead.
    "cross_entropy" weighs all wrong classes, as the textbook loss does, but never saturates.
    "surrogate" uses the model's better-behaved score, if it has one.

    `differentiate` is None for a model without gradients. Missing entries of a gradient are
    estimated by finite differences, within `threat`'s box and in proportion to the `scales`.

    With a `check_interval` above 1, as on a GPU, NaN and underflow are recorded on the device and
    read only after an attack, by `missed_fault`.
    """

    # Whether the model's scores are random, and how many times it runs for each score.
    random, draws = False, 1
    # The step of a finite difference, as a share of the pixel's scale.
    _STEP = 1e-3

    def __init__(
        self,
        model: nn.Module,
        shape: torch.Size,
        batch: int | None = None,
        on_pass: Callable[[], object] = lambda: None,
        check_interval: int = 1,
        differentiate: Differentiate | None = by_autograd,
        threat: Threat | None = None,
        scales: Tensor | None = None,
    ) -> None:
        self.model: Any = model
        self.shape, self.analytic = shape, is_analytic(model)
        self.batch = batch or default_batch(device_of(model, _CPU), shape, self.analytic)
        self._is_fitted = self.analytic or differentiate is None
        self.passes, self._on_pass = 0, on_pass
        self.black_box, self._differentiate = differentiate is None, differentiate
        # What a gradient costs, in passes.
        self.queries = min(math.prod(shape), MOST_QUERIES) if self.black_box else 1
        self.queries *= self.draws
        self._threat = threat or Threat()
        self.scales = torch.tensor(1) if scales is None else scales
        self._check_always = check_interval == 1 or self.black_box
        self._first_step = not self.analytic
        self._widen = False
        self._saw_nan: Tensor | bool = False
        self._saw_fault: Tensor | bool = False

    def missed_fault(self) -> bool:
        """Say whether the last attack used a gradient that had failed, and so must run again."""
        unseen = False if self._check_always else self._saw_fault
        if missed := bool(unseen | self._saw_nan):
            self._refuse_nan()
        self._check_always, self._first_step = self._check_always or missed, not self.analytic
        self._saw_nan = self._saw_fault = False
        return missed

    def _refuse_nan(self) -> None:
        if self._saw_nan:
            raise InputError("the model returned NaN. Check its weights, and the range in `box`.")
        self._saw_nan = False

    def count(self, images: int) -> None:
        """Note that this many images went through the model, with or without their gradients."""
        self.passes += images
        self._on_pass()

    def scores(self, points: Tensor) -> Tensor:
        return self._batched(self.model, points)

    def check_precision(self, points: Tensor, y: Tensor, margins: Tensor) -> None:
        """Switch a closed-form model's searches to float64, if float32 gives mostly noise."""
        if isinstance(self.model, HasFastScores) and points.dtype != torch.float64:
            few = slice(_CHECKED_POINTS)
            error = (self.margins(points[few], y[few]) - margins[few]).abs()
            imprecise = ~(error <= _MOST_ERROR * margins[few].abs())
            self._widen = self._widen or bool(imprecise.double().mean() > 0.25)

    def clean_margins(self, points: Tensor, y: Tensor, scores: Tensor) -> Tensor:
        """Return the margins that decide which `points`, with these `scores`, are correct."""
        return margin_of(scores, y)

    def margins(self, points: Tensor, y: Tensor) -> Tensor:
        """Return margins for a search, which may be less precise than the model's own."""
        return margin_of(self._batched(self._scorer("margin"), points), y).double()

    def leads(self, points: Tensor, y: Tensor, scores: Tensor) -> Tensor:
        """Return the true label's lead over each class, (N, K); inf for a class that is no rival.

        The model runs again only if `scores` is one number that pools several classes.
        """
        if scores.ndim == 2 or not isinstance(self.model, HasLeads):
            return leads_of(scores, y)
        batches = zip(points.split(self.batch), y.split(self.batch), strict=True)
        with torch.no_grad():
            return torch.cat([self._leads(self.model, *batch) for batch in batches])

    def fooled(self, points: Tensor, y: Tensor) -> Tensor:
        """Say which points are misclassified both as given and in float64."""
        wrong = margin_of(self.scores(points), y) <= 0
        if isinstance(self.model, HasFastScores):
            return wrong
        if wrong.any() and points.dtype != torch.float64 and self._float64_model is not None:
            exact = self._batched(self._float64_model, points[wrong].double())
            wrong[wrong.clone()] = margin_of(exact, y[wrong]) <= 0
        return wrong

    def fit_batch(self, points: Tensor) -> None:
        """Measure, once, the memory that a gradient takes, and lower `batch` to what fits."""
        if len(points) and not self._is_fitted:
            needed = activation_bytes(self.model, points[:1].view(1, *self.shape))
            self.batch = min(self.batch, fitting_batch(points.device, needed))
            self._is_fitted = True

    def descent(self, points: Tensor, y: Tensor, goal: str, rival: Tensor | None = None) -> Slope:
        """Return the margin, the goal's value, the goal's steepest descent, and its scale.

        The descent's largest entry is 1, and the scale is in float64, so nothing underflows.
        With `rival`, the goal is each point's lead over its own rival class.
        """
        self.fit_batch(points)
        if len(points) <= self.batch:
            return self._descent(points, y, goal, rival)
        batches = torch.arange(len(points), device=points.device).split(self.batch)
        parts = [self._descent(points[rows], y[rows], goal, _of(rival, rows)) for rows in batches]
        margin, value, direction, scale = map(torch.cat, zip(*parts, strict=True))
        return margin, value, direction, scale

    def _descent(self, points: Tensor, y: Tensor, goal: str, rival: Tensor | None) -> Slope:
        margin, value, gradient = self._gradient(self._scorer(goal), points, y, goal, rival)
        direction, scale = _steepest(gradient, points.dtype)
        failed, underflow = ~scale.isfinite(), scale < _UNDERFLOW
        if self.analytic or self.black_box or points.dtype == torch.float64:
            underflow = torch.zeros_like(failed)
        fault, checking = (failed | underflow).any(), self._check_always or self._first_step
        self._saw_fault, self._first_step = fault | self._saw_fault, False
        if not checking:
            return margin, value, direction.nan_to_num_(0), scale.nan_to_num_(0, 0)
        if not fault:
            return margin, value, direction, scale
        if failed.any():
            self._check_always = True
            problem = points[failed], y[failed], goal, _of(rival, failed)
            mended = self._mended(gradient[failed], *problem)
            direction[failed], scale[failed] = _steepest(mended, points.dtype)
        if underflow.any() and self._float64_model is not None:
            self._check_always = True
            problem = points[underflow].double(), y[underflow], goal, _of(rival, underflow)
            exact = self._gradient(self._float64_model, *problem)
            margin[underflow], value[underflow] = exact[:2]
            mended = exact[2].nan_to_num(0, 0, 0)
            direction[underflow], scale[underflow] = _steepest(mended, points.dtype)
        return margin, value, direction, scale

    def _mended(
        self, gradient: Tensor, points: Tensor, y: Tensor, goal: str, rival: Tensor | None
    ) -> Tensor:
        """Fill in the entries that are NaN or infinite: from a point nearby, or by estimate."""
        model = self._scorer(goal)
        # The steps differ, since two equal pixels can be what makes a gradient NaN.
        uneven = 1 + torch.arange(points.shape[1], device=points.device).sin().to(points) / 2
        step = self._threat.inward(points, (self._STEP * self.scales * uneven).expand_as(points))
        if not self.black_box:
            nearby = self._gradient(model, self._threat.clip(points + step), y, goal, rival)[2]
            gradient = gradient.where(gradient.isfinite(), nearby)
        if (known := gradient.isfinite()).all():
            return gradient

        def values(moved: Tensor, rows: Tensor) -> Tensor:
            with torch.no_grad():
                return self._goal(model, moved, y[rows], goal, _of(rival, rows))[1]

        step = self._threat.clip(points + step) - points
        return gradient.where(known, secant_slopes(values, points, step * ~known, self.batch))

    def _scorer(self, goal: str) -> Any:
        if goal == "surrogate" and isinstance(self.model, HasSurrogateScores):
            return self.model.surrogate_scores
        return self.model.fast_scores if isinstance(self.model, HasFastScores) else self.model

    @cached_property
    def _float64_model(self) -> nn.Module | None:
        """A float64 copy of the model, unless it cannot be copied or insists on float32."""
        if self.analytic:
            return self.model
        exact = None
        with suppress(Exception):
            exact = None if self.black_box else copy.deepcopy(self.model).double()
        if exact is not None:
            with suppress_unless_memory(), torch.no_grad():
                exact(torch.zeros(2, *self.shape).to(device_of(exact, _CPU), torch.float64))
                return exact
        return None

    def _batched(self, model: Any, points: Tensor) -> Tensor:
        with torch.no_grad():
            return torch.cat([self._call(model, batch) for batch in points.split(self.batch)])

    def _call(self, model: Any, points: Tensor) -> Tensor:
        images = points.view(-1, *self.shape)
        images = images.double() if self._widen and model is not self.model else images
        self.count(len(points))
        # A copy, because some models normalise their input in place.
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

    def _goal(
        self, model: Any, points: Tensor, y: Tensor, goal: str, rival: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return the margin, and the value of the function whose gradient is followed."""
        if rival is None:
            leads = leads_of(self._call(model, points), y)
            value = -(-leads).logsumexp(1) if goal == "cross_entropy" else leads.amin(1)
        else:
            leads = self._leads(model, points, y)
            value = leads.gather(1, rival[:, None])[:, 0]
        return leads.detach().amin(1), value

    def _gradient(
        self, model: Any, points: Tensor, y: Tensor, goal: str, rival: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the margin, the goal's value, and its gradient, which is NaN if there is none."""
        if isinstance(self.model, HasGradient):
            method = self.model.score_and_gradient
            if goal == "surrogate" and isinstance(self.model, HasSurrogate):
                method = self.model.surrogate_and_gradient
            self.count(len(points))
            images = points.view(-1, *self.shape)
            score, gradient = method(images.double() if self._widen else images)
            return score * y, score * y, gradient.flatten(1) * y[:, None]
        found: list[Tensor] = []

        def function(probe: Tensor) -> Tensor:
            found.extend(self._goal(model, probe, y, goal, rival))
            return found[-1]

        if self._differentiate is None:
            function(points)
        slopes = self._differentiate(function, points) if self._differentiate else None
        margin, value = (part.detach().double() for part in found)
        return margin, value, torch.full_like(points, torch.nan) if slopes is None else slopes


def _steepest(gradient: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    direction, scale = unit_scale(gradient, dtype)
    return direction.neg_(), scale[:, 0].double()


def _of(rival: Tensor | None, rows: Tensor) -> Tensor | None:
    return None if rival is None else rival[rows]
