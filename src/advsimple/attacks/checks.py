"""A user's model, checked and made into what the attacks assume: any batch in, logits out."""

import copy
import itertools
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from advsimple.attacks.outputs import LogitRecorder, is_ambiguous, log_odds, read_scores
from advsimple.errors import InputError
from advsimple.models.network import NetworkClassifier

_HALF = (torch.float16, torch.bfloat16)
# Tried in turn on a model that rejects the batch size that was asked for.
_USUAL_BATCHES = (64, 32, 16, 10, 8, 5, 4, 3, 2, 1, 100, 128, 256)
_CHECKED_IMAGES = 8


class Wrapper(nn.Module):
    """Calls `model` in the way that it accepts."""

    def __init__(self, model: Callable[[Tensor], Any], dtype: torch.dtype, batch: int) -> None:
        super().__init__()
        self.model, self.dtype = model, dtype
        self.smallest = self.largest = batch
        self.differentiable, self.probabilities = True, False
        self.training = False

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self._scores(batch) for batch in x.split(self.largest)])

    def output(self, x: Tensor) -> Any:
        x = x if self.differentiable else x.detach()
        # A copy, because some models normalise their input in place.
        return self.model(x.to(self.dtype if self.dtype in _HALF else x.dtype, copy=True))

    def _scores(self, x: Tensor) -> Tensor:
        padded, recorder = _repeat(x, max(len(x), self.smallest)), LogitRecorder()
        with recorder if self.probabilities else nullcontext():
            output = self.output(padded)
        scores = read_scores(output, len(padded))
        if self.probabilities:
            logits = recorder.logits(scores)
            scores = log_odds(scores.to(x)) if logits is None else logits
        # A float64 score keeps its type, since float32 might round it to a tie.
        return scores[: len(x)].to(x.device, torch.promote_types(scores.dtype, x.dtype))


@dataclass
class Adapted:
    model: nn.Module
    # Of the images that it takes.
    dtype: torch.dtype
    warnings: list[str]


def adapt(model: Any, images: Tensor, batch: int) -> Adapted:
    """Try an eval-mode `model` on a batch of `images`. One that needs no help is kept as is."""
    if isinstance(model, NetworkClassifier):
        inner = adapt(model.network, images, batch)
        if inner.model is not model.network:
            model = NetworkClassifier(model.origin, inner.model, model.positive, model.negative)
        return Adapted(model, inner.dtype, inner.warnings)

    wrapper, sample, output = _first_call(model, images, batch)
    scores, warnings = read_scores(output, len(sample)), []
    sizes = (n for n in (1, 2) if _accepts(wrapper, sample, n, scores.shape[1:]))
    wrapper.smallest = next(sizes, wrapper.largest)
    if is_ambiguous(output):
        warnings.append("The model returns several tensors, and the first was read as its scores.")
    if wrapper.dtype in _HALF or scores.dtype in _HALF:
        warnings.append("The model computes in half precision, whose rounding can stall attacks.")
    warnings += _check_repeatability(wrapper, sample, scores)
    warnings += _check_probabilities(wrapper, sample, scores)
    wrapper.differentiable = _is_differentiable(wrapper, sample[:1])

    flexible = (wrapper.smallest, wrapper.largest) == (1, batch) and wrapper.differentiable
    plain = isinstance(output, Tensor) and output.ndim <= 2 and output.dtype == sample.dtype
    # TorchScript takes no hooks, which count the passes of a user's attack.
    module = isinstance(model, nn.Module) and not isinstance(model, torch.jit.ScriptModule)
    needless = flexible and plain and module and wrapper.dtype not in _HALF
    chosen: Any = wrapper.model if needless and not wrapper.probabilities else wrapper
    return Adapted(chosen, sample.dtype, warnings)


def _first_call(model: Any, images: Tensor, batch: int) -> tuple[Wrapper, Tensor, Any]:
    """Find a precision and a batch size that the model takes. Return them with its output."""
    weights = [*model.parameters(), *model.buffers()] if isinstance(model, nn.Module) else []
    own = [w.dtype for w in weights if isinstance(w, nn.Parameter) and w.is_floating_point()]
    dtypes = dict.fromkeys([*own[:1], images.dtype, torch.float32, torch.float64, *_HALF])
    versions = [(model, dtype) for dtype in dtypes]
    if any(weight.dtype in _HALF for weight in weights):
        versions.insert(0, (copy.deepcopy(model).float(), torch.float32))
    errors = []
    for size, (version, dtype) in itertools.product((batch, *_USUAL_BATCHES), versions):
        wrapper = Wrapper(version, dtype, size)
        sample = _repeat(images, size).to(torch.promote_types(dtype, torch.float32))
        try:
            output = wrapper.output(sample)
            read_scores(output, size)
        except InputError:
            raise
        except Exception as error:
            errors.append(error)
        else:
            return wrapper, sample, output
    raise InputError(
        f"the model failed on a batch shaped {(batch, *images.shape[1:])}: {errors[0]}. "
        "Check the shape of x. If the model takes one batch size only, give that as batch_size."
    ) from errors[0]


def _accepts(wrapper: Wrapper, sample: Tensor, size: int, shape: torch.Size) -> bool:
    """Say whether batches of this size give scores shaped like the first batch's."""
    with suppress(Exception):
        output = wrapper.output(_repeat(sample, size))
        squeezed = isinstance(output, Tensor) and output.shape[:1] != (size,)
        return not squeezed and read_scores(output, size).shape[1:] == shape
    return False


def _is_differentiable(wrapper: Wrapper, sample: Tensor) -> bool:
    """A model that goes through numpy, for one, fails on images that require a gradient."""
    with suppress(RuntimeError), torch.enable_grad():
        probe = sample.clone().requires_grad_()
        torch.autograd.grad(wrapper(probe).sum(), probe)
        return True
    return False


def _check_repeatability(wrapper: Wrapper, sample: Tensor, scores: Tensor) -> list[str]:
    """Score a few of the images again, twice, beside other images."""
    few = sample[: min(_CHECKED_IMAGES, max(1, len(sample) // 2))]
    first, second = (wrapper(torch.cat([few, few / 2]))[: len(few)] for _ in range(2))
    rounding = 8 * torch.finfo(scores.dtype).eps if scores.dtype in _HALF else 1e-3
    tolerance = rounding * float(first.nan_to_num(0, 0, 0).abs().max())
    if ((first - second).abs() > tolerance / 10).any():
        return [
            "The model gives random scores, so each verdict rests on single draws. "
            "Put it in eval mode, or fix its noise."
        ]
    if ((first - scores[: len(few)].to(first)).abs() > tolerance).any():
        return [
            "The model's scores depend on the other images in the batch, so verdicts do too. "
            "Batch normalisation outside eval mode does that."
        ]
    return []


def _check_probabilities(wrapper: Wrapper, sample: Tensor, scores: Tensor) -> list[str]:
    """Have the wrapper undo a final sigmoid or softmax."""
    if scores.min() < 0 or scores.max() > 1:
        return []
    if scores.ndim == 2:
        wrapper.probabilities = bool(((scores.sum(1) - 1).abs() < 1e-2).all())
        return []
    with LogitRecorder() as recorder:
        output = wrapper.output(sample)
    if recorder.logits(read_scores(output, len(sample))) is not None:
        wrapper.probabilities = True
        return []
    # A score that merely happens to be small leaves [0, 1] far from the images.
    noise = torch.randn(sample.shape, generator=torch.Generator().manual_seed(0)).to(sample)
    with suppress(Exception):
        scores = torch.cat([scores.to(sample), wrapper(1e3 * noise), wrapper(-1e3 * noise)])
    scores = scores[~scores.isnan()]
    if not len(scores) or scores.min() < 0 or scores.max() > 1:
        return []
    wrapper.probabilities = bool(scores.min() < 0.5 < scores.max())
    reading = "a probability, split at one half" if wrapper.probabilities else "a signed score"
    return [f"The model's one output stays between zero and one, and was read as {reading}."]


def _repeat(images: Tensor, count: int) -> Tensor:
    """Return `count` of the images, going round again if there are too few."""
    return images[torch.arange(count, device=images.device) % len(images)]
