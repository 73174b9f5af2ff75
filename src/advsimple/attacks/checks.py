"""Try a user's model, and wrap it so that it takes any batch and returns logits."""

import copy
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.arguments import as_array, find_classes
from advsimple.attacks.eot import MOST_DRAWS
from advsimple.attacks.gradients import Differentiate, by_autograd, find_way
from advsimple.errors import InputError
from advsimple.models.network import NetworkClassifier
from advsimple.models.outputs import (
    Reading,
    Values,
    choose_part,
    in_unit_range,
    label_set,
    logits_of,
    one_hot,
    parts_of,
    with_logits,
)
from advsimple.runtime.memory import is_out_of_memory, suppress_unless_memory

_HALF = (torch.float16, torch.bfloat16)
# Tried in turn on a model that rejects the batch size that was asked for.
_USUAL_BATCHES = (64, 32, 16, 10, 8, 5, 4, 3, 2, 1, 100, 128, 256)
_CHECKED_IMAGES = 8
# The length of the random search that tells a single probability from a score.
_SEARCH_ROUNDS, _SEARCH_POINTS = 40, 32
# Infinite scores are cut to this, so that their differences are numbers.
_LARGEST_SCORE = 1e30


class Wrapper(nn.Module):
    """Calls `model` in the way that it accepts, and returns scores."""

    def __init__(self, model: Callable[[Tensor], Any], dtype: torch.dtype, batch: int) -> None:
        super().__init__()
        self.model, self.dtype = model, dtype
        self.smallest = self.largest = batch
        self.part: Any = None
        self.kind, self.labels = "scores", list[Any]()
        # A float32 copy of a half-precision model, which gives the gradients.
        self.wide: nn.Module | None = None
        self.training = False

    def forward(self, x: Tensor) -> Tensor:
        blocks = []
        for batch in x.split(self.largest):
            padded = _repeat(batch, max(len(batch), self.smallest))
            if self.wide is None or not x.requires_grad:
                scores = self._scores(padded)
            else:
                wide = self._scores(padded, self.wide)
                scores = self._scores(padded.detach()).detach() + (wide - wide.detach())
            blocks.append(scores[: len(batch)])
        return torch.cat(blocks)

    def output(self, x: Tensor, model: Any = None) -> Any:
        # A copy, because some models normalise their input in place.
        dtype = self.dtype if model is None and self.dtype in _HALF else x.dtype
        return (self.model if model is None else model)(x.to(dtype, copy=True))

    def values(self, x: Tensor, model: Any = None) -> Values:
        """Return the chosen part of the output, as the model gives it."""
        return next(iter(parts_of(self.output(x, model), len(x), self.part).values()))

    def _scores(self, x: Tensor, model: Any = None) -> Tensor:
        run = partial(self.values, x, model)
        scores = logits_of(run, x.dtype) if self.kind == "probabilities" else run()
        scores = one_hot(scores, self.labels) if self.kind == "labels" else scores
        # A float64 score keeps its type, since float32 might round it to a tie.
        scores = scores.to(x.device, torch.promote_types(scores.dtype, x.dtype))
        return scores.where(~scores.isinf(), scores.sign() * _LARGEST_SCORE)


@dataclass
class Adapted:
    """A model that is ready to be attacked, and what trying it has shown."""

    model: nn.Module
    input_dtype: torch.dtype
    differentiate: Differentiate | None = by_autograd
    random: bool = False
    # If the model returns labels: the label of each score. One more score stands for any other.
    labels: list[Any] | None = None
    warnings: list[str] = field(default_factory=list)


def require_model(model: Any) -> None:
    if not callable(model) or isinstance(model, type):
        raise InputError(
            "model must be a torch module, a function from examples to scores, or a fitted "
            f"scikit-learn classifier, not {model!r:.80}. advsimple.load_model opens a saved model."
        )


def adapt(
    model: Any, images: Tensor, y: Any, batch: int, reading: Reading, device: torch.device
) -> Adapted:
    """Try an eval-mode `model` on some of the `images`, and wrap the model if needed."""
    if isinstance(model, NetworkClassifier):
        inner = adapt(model.network, images, None, batch, reading, device)
        if inner.model is not model.network:
            model = NetworkClassifier(model.origin, inner.model, model.positive, model.negative)
        return replace(inner, model=model)

    # Spread out, in case the images are sorted by class.
    rows = np.linspace(0, len(images) - 1, min(batch, len(images))).round().astype(int)
    wrapper, sample, output = _first_call(model, images[rows].to(device), batch, reading.part)
    parts, known = parts_of(output, len(sample), reading.part), list[Any]()
    if y is None:
        wrapper.part = next(iter(parts))
    else:
        labels = as_array(y.toarray() if hasattr(y, "toarray") else y, "y")
        known = find_classes(labels, len(images))[0]
        wrapper.part = choose_part(parts, labels[rows[: len(sample)]], reading)
    values = parts[wrapper.part]
    sizes = (n for n in (1, 2) if _accepts(wrapper, sample, n, values.shape[1:]))
    wrapper.smallest = next(sizes, wrapper.largest)

    squashed = in_unit_range(values) and with_logits(partial(wrapper.values, sample))[1] is not None
    if y is not None and reading.kind in (None, "labels") and not squashed:
        wrapper.labels = _labels_returned(wrapper, sample, values, known, reading)
    if wrapper.labels:
        wrapper.kind, values = "labels", one_hot(values, wrapper.labels).to(sample)
    elif not isinstance(values, Tensor) or reading.kind == "labels":
        raise InputError(f"the model's output cannot be read as {reading.kind or 'scores'}")
    random = _is_random(wrapper, sample, values)
    if not wrapper.labels:
        kind = reading.kind or ("probabilities" if squashed else None)
        wrapper.kind = kind or _kind_of(wrapper, sample, values, y is not None)

    warnings = []
    if random:
        warnings.append(
            f"The model gives random scores. Each verdict is the majority of up to {MOST_DRAWS} "
            "draws, so a single draw can be less accurate."
        )
    if wrapper.dtype in _HALF or values.dtype in _HALF:
        warnings.append("The model computes in half precision, whose rounding can stall attacks.")
        if isinstance(model, nn.Module) and any(w.dtype in _HALF for w in model.parameters()):
            wrapper.wide = copy.deepcopy(model).float()
    differentiate = find_way(wrapper, sample[:1])

    flexible = (wrapper.smallest, wrapper.largest) == (1, batch) and wrapper.kind == "scores"
    plain = isinstance(output, Tensor) and output.ndim <= 2 and output.dtype == sample.dtype
    # TorchScript takes no hooks, which count the passes of a user's attack.
    module = isinstance(model, nn.Module) and not isinstance(model, torch.jit.ScriptModule)
    needless = flexible and plain and module and wrapper.dtype not in _HALF and wrapper.wide is None
    chosen = model if needless and not output.isinf().any() else wrapper
    return Adapted(chosen, sample.dtype, differentiate, random, wrapper.labels or None, warnings)


def _first_call(model: Any, images: Tensor, batch: int, part: Any) -> tuple[Wrapper, Tensor, Any]:
    """Find a precision and batch size that work. Return the wrapper, its input and its output."""
    weights = model.parameters() if isinstance(model, nn.Module) else ()
    own = [weight.dtype for weight in weights if weight.is_floating_point()]
    dtypes = dict.fromkeys([*own[:1], images.dtype, torch.float32, torch.float64, *_HALF])
    errors = []
    for size, dtype in itertools.product((batch, *_USUAL_BATCHES), dtypes):
        wrapper = Wrapper(model, dtype, size)
        sample = _repeat(images, size).to(torch.promote_types(dtype, torch.float32))
        try:
            output = wrapper.output(sample)
            parts_of(output, size, part)
        except Exception as error:
            if isinstance(error, InputError) or is_out_of_memory(error):
                raise
            errors.append(error)
        else:
            return wrapper, sample, output
    raise InputError(
        f"the model failed on a batch shaped {(batch, *images.shape[1:])}: {errors[0]}. "
        "Check the shape of x. If the model takes one batch size only, give that as batch_size."
    ) from errors[0]


def _accepts(wrapper: Wrapper, sample: Tensor, size: int, shape: tuple[int, ...]) -> bool:
    """Say whether batches of this size give scores shaped like the first batch's."""
    with suppress_unless_memory():
        output = wrapper.output(_repeat(sample, size))
        squeezed = isinstance(output, Tensor) and output.shape[:1] != (size,)
        (values,) = parts_of(output, size, wrapper.part).values()
        return not squeezed and values.shape[1:] == shape
    return False


def _blends(sample: Tensor) -> Tensor:
    """Return points between the images, and between each and its mirror image."""
    mirrored = sample.flatten(1).flip(1).view(sample.shape)
    ends = sample.roll(1, 0), mirrored
    return torch.cat([sample.lerp(end, share) for end in ends for share in (0.47, 0.61)])


def _labels_returned(
    wrapper: Wrapper, sample: Tensor, values: Values, known: list[Any], reading: Reading
) -> list[Any]:
    """Return the classes of a model whose output is a predicted label, or else an empty list."""
    if values.ndim == 2 or (isinstance(values, Tensor) and (values.double() % 1).any()):
        return []
    # A score may sit on a plateau at a whole number, but a label has no gradient.
    could_be_score = len(known) <= 2 and isinstance(values, Tensor) and not reading.kind
    if could_be_score and find_way(wrapper, sample[:1]):
        return []
    batches = _blends(sample).split(len(sample))
    nearby = [as_array(wrapper.values(x), "the output") for x in batches]
    return label_set(values, np.concatenate(nearby), known, reading)


def _is_random(wrapper: Wrapper, sample: Tensor, scores: Tensor) -> bool:
    """Score some images twice, and refuse a model whose scores change with the rest of a batch."""
    few = sample[: min(_CHECKED_IMAGES, max(1, len(sample) // 2))]
    # Decisions show their randomness only near a boundary.
    others = few / 2 if (scores.double() % 1).any() else _blends(sample)
    first, second = (wrapper(torch.cat([few, others])) for _ in range(2))
    half = wrapper.dtype in _HALF or scores.dtype in _HALF
    rounding = 8 * torch.finfo(scores.dtype if scores.dtype in _HALF else wrapper.dtype).eps
    scores = scores[: len(few)].to(first)
    tolerance = (rounding if half else 1e-3) * float(scores.nan_to_num(0, 0, 0).abs().max())
    if ((first - second).abs() > tolerance / 10).any():
        return True
    if ((first[: len(few)] - scores).nan_to_num(0, 0, 0).abs() > tolerance).any():
        raise InputError(
            "the model's scores depend on the other images in the batch, as with batch "
            "normalisation in training mode. Call eval() on any network inside a function, or "
            "pass batch_size=1 if the model is meant for one image at a time."
        )
    return False


def _kind_of(wrapper: Wrapper, sample: Tensor, values: Tensor, may_refuse: bool) -> str:
    """Tell probabilities from scores. A single probability has its boundary at 1/2, not at 0."""
    if not in_unit_range(values) or values.isnan().any():
        return "scores"
    if values.ndim == 2:
        return "probabilities" if ((values.sum(1) - 1).abs() < 1e-2).all() else "scores"
    lowest, highest = _extreme(wrapper, sample, -1), _extreme(wrapper, sample, 1)
    if lowest < 0 or highest > 1:
        return "scores"
    if lowest < 0.5 < highest or lowest == highest > 0.5:
        return "probabilities"
    if not may_refuse:
        return "scores"
    raise InputError(
        f"the model's one output stays between {lowest:.3g} and {highest:.3g}, so it could be a "
        'probability or a signed score. Pass output_kind="probabilities" or output_kind="scores".'
    )


def _extreme(wrapper: Wrapper, sample: Tensor, sign: int) -> float:
    """Search at random for the lowest or highest output. Only a probability stays in [0, 1]."""
    generator, values = torch.Generator().manual_seed(0), sign * wrapper(sample)
    best, point = values.max(), sample[values.argmax()]
    spread = float(sample.std(correction=0)) or 1.0
    low, high = float(sample.min()) - spread, float(sample.max()) + spread
    for number in range(_SEARCH_ROUNDS):
        noise = torch.randn(min(_SEARCH_POINTS, wrapper.largest), *point.shape, generator=generator)
        # The last round is far from all data.
        tried = 1e3 * noise.to(point)
        if number + 1 < _SEARCH_ROUNDS:
            tried = (point + spread / 2 ** (number % 4) * noise.to(point)).clamp(low, high)
        with suppress_unless_memory():
            values = (sign * wrapper(tried)).nan_to_num(-torch.inf)
            if values.max() > best:
                best, point = values.max(), tried[values.argmax()]
        if not 0 <= sign * best <= 1:
            break
    return sign * float(best)


def _repeat(images: Tensor, count: int) -> Tensor:
    """Return `count` of the images, going round again if there are too few."""
    return images[torch.arange(count, device=images.device) % len(images)]
