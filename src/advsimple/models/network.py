"""A network of any origin as a storable classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from advsimple.models.architectures import ARCHITECTURES
from advsimple.models.base import Storable
from advsimple.models.custom import build_custom


class NetworkClassifier(Storable):
    """With `positive`, the score is those classes' largest logit minus the others' largest.

    `origin` says how to build `network` again: ours, RobustBench's or a user's.
    """

    kind = "network"

    def __init__(
        self, origin: dict[str, Any], network: nn.Module, positive: Sequence[int] | None
    ) -> None:
        super().__init__()
        self.origin, self.network = origin, network
        self.positive = None if positive is None else list(positive)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.network(x)
        if self.positive is None:
            return logits
        if logits.ndim == 1 or logits.shape[1] == 1:
            return logits.flatten()
        winners = self.winners(logits)
        return (logits.gather(1, winners[:, :1]) - logits.gather(1, winners[:, 1:]))[:, 0]

    def winners(self, logits: Tensor) -> Tensor:
        """Return the leading positive class and the leading negative one, (N, 2)."""
        positive = self._positive_mask(logits)
        sides = (logits.masked_fill(other, -torch.inf) for other in (~positive, positive))
        return torch.stack([side.argmax(1) for side in sides], 1)

    def leads(self, x: Tensor, y: Tensor) -> Tensor | None:
        """Return how far label `y` leads each class, (N, K); inf for the classes on its side.

        That is None unless the classes are binarized.
        """
        if self.positive is None:
            return None
        logits = self.network(x)
        if logits.ndim == 1 or logits.shape[1] == 1:
            return None
        own = self._positive_mask(logits) == (y > 0)[:, None]
        leader = logits.masked_fill(~own, -torch.inf).amax(1, keepdim=True)
        return (leader - logits).masked_fill(own, torch.inf)

    def _positive_mask(self, logits: Tensor) -> Tensor:
        positive = torch.zeros_like(logits[0], dtype=torch.bool)
        positive[self.positive] = True
        return positive

    def describe(self) -> dict[str, Any]:
        return {"origin": self.origin, "positive": self.positive}

    @classmethod
    def restore(cls, description: dict[str, Any], state: dict[str, Tensor]) -> "NetworkClassifier":
        origin = description["origin"]
        model = cls(origin, build_network(origin), description["positive"])
        model.load_state_dict(state)
        if origin["architecture"] in ARCHITECTURES:
            model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return model


def build_network(origin: dict[str, Any]) -> nn.Module:
    if origin["architecture"] == "zoo":
        from advsimple.models.zoo import zoo_architecture

        return zoo_architecture(origin["name"], origin["norm"])
    if origin["architecture"] == "custom":
        return build_custom(origin["factory"], origin["arguments"])
    kind = ARCHITECTURES[origin["architecture"]]
    return kind(origin["shape"], origin["classes"], origin["widths"])


def last_layer(network: nn.Module) -> nn.Linear:
    return [module for module in network.modules() if isinstance(module, nn.Linear)][-1]
