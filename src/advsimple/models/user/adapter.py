"""What stands between our images and scores and those of a user's own network."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from advsimple.errors import InputError


class Adapter(nn.Module):
    """Normalises the images, takes the scores out of a tuple or a dict, and undoes a softmax."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        mean: Sequence[float] = (0,),
        std: Sequence[float] = (1,),
        softmax: bool = False,
    ) -> None:
        super().__init__()
        self.inner, self.softmax = network, softmax
        for name, values in (("mean", mean), ("std", std)):
            shape = (-1, 1, 1) if len(values) > 1 else ()
            self.register_buffer(name, torch.tensor(values).float().view(shape), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        scores = scores_in(self.inner((images - self.mean) / self.std), len(images))
        # Differences of probabilities flatten out, and would starve an attack of gradients.
        return scores.clamp(min=torch.finfo(scores.dtype).tiny).log() if self.softmax else scores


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
