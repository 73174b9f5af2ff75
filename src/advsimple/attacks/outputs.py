"""Scores from whatever a model returns: containers, arrays and probabilities."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from advsimple.errors import InputError
from advsimple.models.user.adapter import scores_in


def read_scores(output: Any, count: int) -> Tensor:
    """Return scores shaped (N,) or (N, K), for a batch of `count` images."""
    output = torch.as_tensor(output) if isinstance(output, np.ndarray) else output
    if isinstance(output, Tensor) and output.shape[2:].numel() > 1:
        raise ValueError(f"it must return scores shaped (N,) or (N, K), not {tuple(output.shape)}")
    scores = scores_in(output, count).squeeze(1)
    if len(scores) != count:
        raise ValueError(f"it returned scores for {len(scores)} images")
    if scores.ndim == 1 and not scores.is_floating_point():
        raise InputError(
            "the model returns labels, which give an attack nothing to follow. "
            "Return the scores or logits that they come from."
        )
    return scores


def is_ambiguous(output: Any) -> bool:
    """Say whether `output` is a tuple in which more than one part could be the scores."""
    if not isinstance(output, tuple | list) or hasattr(output, "logits"):
        return False
    return any(isinstance(part, Tensor) and 1 <= part.ndim <= 2 for part in output[1:])


class LogitRecorder(TorchFunctionMode):
    """Records the input of a model's last sigmoid or softmax, which has not saturated yet."""

    last: tuple[Tensor, Tensor] | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        if args and getattr(func, "__name__", "").split(".")[0] in ("sigmoid", "softmax"):
            self.last = args[0], result
        return result

    def logits(self, probabilities: Tensor) -> Tensor | None:
        """Return the logits behind `probabilities`, if they came straight from that function."""
        if self.last and torch.equal(self.last[1].flatten(), probabilities.flatten()):
            return self.last[0].reshape(probabilities.shape)
        return None


def log_odds(probabilities: Tensor) -> Tensor:
    """Undo a sigmoid or a softmax, as far as rounding has left that possible."""
    limits = torch.finfo(probabilities.dtype)
    if probabilities.ndim == 1:
        return probabilities.logit(limits.eps)
    return probabilities.clamp(min=limits.tiny).log()
