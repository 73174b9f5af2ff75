"""Recover the logits behind a model's probabilities."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode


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
