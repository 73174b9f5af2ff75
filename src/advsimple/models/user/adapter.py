"""Convert our images for a user's own network, and its outputs to scores."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from advsimple.models.scores import scores_in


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
