"""The reader of a model's output: which part holds the scores, and what kind of scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from advsimple.arguments import as_array, as_labels, class_indices, find_classes, usual_classes
from advsimple.errors import InputError, require_choice

KINDS = ("scores", "probabilities", "labels")
# If several parts of an output could be the scores, one must stand out by predicting most labels.
# It must lead each rival by this many examples, and no rival may exceed this share of its hits.
_LEAST_LEAD, _MOST_SHARE = 5, 0.75
# Numbers shaped (N,) or (N, K), or text shaped (N,).
Values = Any


@dataclass(frozen=True)
class Reading:
    """What the user has said about the output. A field left as None is found by trial."""

    part: int | str | None = None
    kind: str | None = None
    classes: Sequence[Any] | None = None

    def __post_init__(self) -> None:
        if self.kind is not None:
            require_choice("output_kind", self.kind, KINDS)

    def classes_of(self, scores: Tensor, y: Any, count: int) -> list[Any]:
        """Return the label that each of the scores stands for. A lone score has two labels."""
        size = 2 if scores.ndim == 1 else scores.shape[1]
        if self.classes is None:
            classes = usual_classes(y, count, size)
            signed = classes == [0, 1] and 0 not in as_labels(y, count)
            return (
                [-1, 1] if signed and (scores.ndim == 1 or -1 in as_labels(y, count)) else classes
            )
        classes = as_array(self.classes, "classes").tolist()
        if not len(classes) == len(set(classes)) == size:
            raise InputError(f"classes must name the model's {size} classes, not {classes!r:.200}")
        return classes


def _split(output: Any, count: int, chosen: int | str | None) -> dict[Any, Any]:
    """Return the output's parts by key: the `chosen` part, or else `logits`, or else all."""
    is_sequence = isinstance(output, tuple | list)
    if isinstance(output, Mapping):
        parts = dict(output)
    elif hasattr(output, "_asdict"):
        parts = output._asdict()
    elif hasattr(output, "logits"):
        parts = {"logits": output.logits}
    elif is_sequence and any(hasattr(p, "shape") and (p.shape or count == 1) for p in output):
        parts = dict(enumerate(output))
    else:
        parts = {0: output}
    if isinstance(chosen, int) and chosen not in parts and -len(parts) <= chosen < len(parts):
        chosen = list(parts)[chosen]
    if chosen is None:
        return {"logits": parts["logits"]} if "logits" in parts else parts
    if chosen not in parts:
        raise InputError(f"output is {chosen!r}, but the model's output has the parts {[*parts]}")
    return {chosen: parts[chosen]}


def parts_of(output: Any, count: int, chosen: int | str | None = None) -> dict[Any, Values]:
    """Return the parts of `output` that could be the scores of `count` examples, by their keys."""
    parts = _split(output, count, chosen)
    found = {key: _values(part, count) for key, part in parts.items()}
    found = {key: values for key, values in found.items() if values is not None}
    if not found:
        shapes = [tuple(p.shape) if hasattr(p, "shape") else type(p) for p in parts.values()]
        raise ValueError(f"it must return logits or scores shaped (N,) or (N, K), not {shapes}")
    return {key: values for key, values in found.items() if _is_real(values)} or found


def scores_in(output: Any, count: int, chosen: int | str | None = None) -> Tensor:
    """Return a network's scores, (count, K): the `chosen` part, the `logits`, or the first part."""
    key, scores = next(iter(_split(output, count, chosen).items()))
    if not isinstance(scores, Tensor) or (isinstance(output, Mapping) and key != "logits"):
        raise InputError(
            f"The network returns {type(output).__name__}. It must return a tensor of scores, a "
            "tuple that starts with one, or something with `logits`."
        )
    return scores if scores.ndim == 2 else scores.reshape(count, -1 if count else 1)


def _values(part: Any, count: int) -> Values | None:
    if not isinstance(part, Tensor):
        if not (hasattr(part, "__array__") or isinstance(part, tuple | list)):
            return None
        try:
            part = as_array(part, "the output")
        except InputError:
            return None
        part = torch.tensor(part.copy()) if part.dtype.kind in "biuf" else part
    if count == 1 and part.ndim < 2:
        # This restores the axes that squeeze() drops from a batch of one.
        part = part.reshape(1, -1)
    if part.shape[:1] != (count,) or any(side != 1 for side in part.shape[2:]):
        return None
    part = part.reshape(count, -1)
    return part[:, 0] if part.shape[1] == 1 else part


def _is_real(values: Values) -> bool:
    return isinstance(values, Tensor) and values.is_floating_point()


def in_unit_range(values: Values) -> bool:
    return isinstance(values, Tensor) and not ((values < 0) | (values > 1)).any()


def predictions(scores: Tensor) -> Tensor:
    """Return the class that each row of scores or probabilities favours, from 0 to K - 1."""
    scores = scores.reshape(len(scores), -1)
    if scores.shape[1] > 1:
        return scores.argmax(1)
    return (scores[:, 0] > (0.5 if in_unit_range(scores) else 0)).long()


def choose_part(parts: dict[Any, Values], y: np.ndarray, reading: Reading) -> Any:
    """Return the key of the part that clearly predicts best. `y` labels the first examples."""
    if len(parts) == 1:
        return next(iter(parts))
    right, count, seen = {}, len(y), list[Tensor]()
    for key, values in parts.items():
        if not _is_real(values) or any(_is_squashed(values, earlier) for earlier in seen):
            continue
        seen.append(values)
        try:
            truth = class_indices(y, count, reading.classes_of(values, y, count))
            right[key] = int((predictions(values[:count]).cpu() == truth).sum())
        except InputError:
            right[key] = 0
    best, *others = sorted(right, key=right.__getitem__, reverse=True) or [None]
    if len(right) == 1:
        return best
    if others and 2 * right[best] > count:
        bar = min(right[best] - _LEAST_LEAD, _MOST_SHARE * right[best])
        if all(right[key] <= bar for key in others):
            return best
    raise InputError(
        "the model returns several tensors, and the labels do not show which holds the scores. "
        f"Say which with output=, one of {[*parts]}."
    )


def _is_squashed(first: Tensor, second: Tensor) -> bool:
    """Say whether two parts are equal, or one is the sigmoid or softmax of the other."""
    if first.shape != second.shape:
        return False
    forms = [
        (values, values.sigmoid() if values.ndim == 1 else values.softmax(1))
        for values in (first.double(), second.double())
    ]
    return any(torch.allclose(a, b, atol=1e-5) for a in forms[0] for b in forms[1])


def label_set(predicted: Values, nearby: Values, known: list[Any], reading: Reading) -> list[Any]:
    """Return the classes of a model that outputs labels, or an empty list for any other model.

    `predicted` is the output for examples whose true labels are among `known`. `nearby` is the
    output for other points.
    """
    found = as_array(predicted, "the output").tolist()
    others = as_array(nearby, "the output").tolist()
    seen = {*found, *others}
    if reading.classes is not None:
        known = as_labels(reading.classes, len(reading.classes)).tolist()
    if reading.kind != "labels":
        if any(isinstance(value, float) and not value.is_integer() for value in seen):
            return []
        # Decisions as -1 and 1, or 0 and 1, can be read as scores or probabilities instead.
        if len(known) == 2 and not seen <= {*known} and (seen <= {-1, 1} or seen <= {0, 1}):
            return []
        # If the true labels are signs, many different whole numbers could be counts of votes.
        counting = {*known} <= {-1, 0, 1} and len(known) == 2 < len(seen)
        if counting or 2 * sum(value in known for value in found) < len(found):
            raise InputError(
                f"the model returns values such as {sorted(seen)[:5]}, and y holds {known[:5]}. "
                'Pass output_kind="labels" if these are its predictions, or output_kind="scores".'
            )
    extra = [] if reading.classes is not None else find_classes([*seen], len(seen))[0]
    return [*dict.fromkeys(known + extra)]


def one_hot(labels: Values, classes: list[Any]) -> Tensor:
    """Return a score for each class, and a last one for any label that is not among them."""
    try:
        found, places = find_classes(labels, len(labels))
    except InputError as error:
        raise InputError(
            "the model seemed to return labels, but now gives other numbers. Say what they are "
            'with output_kind="scores" or output_kind="probabilities".'
        ) from error
    columns = [classes.index(label) if label in classes else -1 for label in found]
    scores = torch.zeros(len(labels), len(classes) + 1)
    scores[torch.arange(len(labels)), torch.tensor(columns)[places]] = 1
    return scores


class _LastSquash(TorchFunctionMode):
    """Records the input and the output of a model's last sigmoid or softmax."""

    call: tuple[Tensor, Tensor] | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if args and getattr(func, "__name__", "").split(".")[0] in ("sigmoid", "softmax"):
            self.call = args[0], result
        return result


def with_logits(run: Callable[[], Tensor]) -> tuple[Tensor, Tensor | None]:
    """Return the result of `run`, and the logits if a sigmoid or softmax gave that result."""
    with _LastSquash() as last:
        values = run()
    if last.call and torch.equal(last.call[1].flatten(), values.flatten()):
        return values, last.call[0].reshape(values.shape)
    return values, None


def logits_of(run: Callable[[], Tensor], dtype: torch.dtype) -> Tensor:
    """Return the logits behind the probabilities that `run` gives, in `dtype` or a wider one.

    Probabilities flatten out near 0 and 1, and would leave an attack without gradients.
    """
    chances, logits = with_logits(run)
    chances = chances.to(dtype := torch.promote_types(chances.dtype, dtype))
    if logits is not None:
        return logits.to(dtype)
    limits = torch.finfo(dtype)
    is_single = chances.shape[1:].numel() == 1
    return chances.logit(limits.eps) if is_single else chances.clamp(min=limits.tiny).log()
