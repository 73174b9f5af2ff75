"""Find the scores in whatever a network returns."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from advsimple.errors import InputError


def scores_in(output: Any, count: int) -> Tensor:
    """Return the scores, (count, K): the output itself, its `logits`, or its first item."""
    if isinstance(output, Mapping):
        scores = output.get("logits")
    elif isinstance(output, tuple | list) and output and not hasattr(output, "logits"):
        scores = output[0]
    else:
        scores = getattr(output, "logits", output)
    if not isinstance(scores, Tensor):
        raise InputError(
            f"The network returns {type(output).__name__}. It must return a tensor of scores, a "
            "tuple that starts with one, or something with `logits`."
        )
    # This also restores the axes that squeeze() drops from a batch of one.
    return scores if scores.ndim == 2 else scores.reshape(count, -1 if count else 1)
