"""A network of any origin as a storable classifier, and a copy of a network's state."""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from operator import attrgetter
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parameter import is_lazy

from advsimple.errors import InputError
from advsimple.models.architectures import ARCHITECTURES
from advsimple.models.base import Storable
from advsimple.models.outputs import scores_in

# These are named as text, so that a job's key covers only the builder that the job uses.
_BUILDERS = {
    "zoo": "advsimple.models.published.zoo:rebuild",
    "custom": "advsimple.models.custom:rebuild",
}


class NetworkClassifier(Storable):
    """Scores an image by the largest `positive` logit minus the largest `negative` logit.

    `negative` is by default all the other classes. With no `positive`, the scores are the logits.
    `origin` says how to build `network` again: ours, RobustBench's or a user's.
    """

    kind = "network"

    def __init__(
        self,
        origin: dict[str, Any],
        network: nn.Module,
        positive: Sequence[int] | None,
        negative: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.origin, self.network = origin, network
        self.positive = list(positive) if positive else None
        self.negative = list(negative) if negative else None

    def forward(self, x: Tensor) -> Tensor:
        logits = scores_in(self.network(x), len(x))
        if logits.shape[1] == 1:
            return logits.flatten()
        if self.positive is None:
            return logits
        winners = self.winners(logits)
        return (logits.gather(1, winners[:, :1]) - logits.gather(1, winners[:, 1:]))[:, 0]

    def winners(self, logits: Tensor) -> Tensor:
        """Return the leading positive class and the leading negative one, (N, 2)."""
        sides = (logits.masked_fill(~side, -torch.inf) for side in self._sides(logits))
        return torch.stack([side.argmax(1) for side in sides], 1)

    def leads(self, x: Tensor, y: Tensor) -> Tensor | None:
        """Return the best logit on `y`'s side minus the logit of each class on the other, (N, K).

        Other classes get inf. The result is None unless several classes are pooled into two sides.
        """
        if self.positive is None:
            return None
        logits = scores_in(self.network(x), len(x))
        if logits.shape[1] == 1:
            return None
        positive, negative = self._sides(logits)
        own = torch.where((y > 0)[:, None], positive, negative)
        leader = logits.masked_fill(~own, -torch.inf).amax(1, keepdim=True)
        return (leader - logits).masked_fill(own | ~(positive | negative), torch.inf)

    def _sides(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        positive, negative = logits.new_zeros((2, logits.shape[1]), dtype=torch.bool)
        positive.index_fill_(0, index_on(logits.device, *self.positive or ()), True)
        if self.negative is None:
            return positive, ~positive
        negative.index_fill_(0, index_on(logits.device, *self.negative), True)
        return positive, negative

    def describe(self) -> dict[str, Any]:
        return {"origin": self.origin, "positive": self.positive, "negative": self.negative}

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        if self.training or not self.origin.get("saved_in_training_mode"):
            return super().state_dict(*args, **kwargs)
        self.train()
        state = super().state_dict(*args, **kwargs)
        state.update({name: tensor.clone() for name, tensor in state.items()})
        self.eval()
        return state

    @classmethod
    def restore(cls, description: dict[str, Any], state: dict[str, Tensor]) -> "NetworkClassifier":
        origin = description["origin"]
        model = cls(origin, build_network(origin), description["positive"], description["negative"])
        # Some layers fold their weights for evaluation, so load them in the mode they were saved.
        model.train(origin.get("saved_in_training_mode", False))
        model.network.load_state_dict({k.removeprefix("network."): v for k, v in state.items()})
        if origin["architecture"] in ARCHITECTURES:
            model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return model


@functools.lru_cache
@torch.inference_mode(False)
def index_on(device: torch.device, *places: int) -> Tensor:
    """Return `places` as a cached tensor, since each copy to a GPU makes the host wait."""
    return torch.tensor(places, device=device)


class Snapshot:
    """A copy, on the CPU, of the parameters and buffers of `model`, if that is a module."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._saved = {
            name: (tensor, tensor.detach().to("cpu", copy=True))
            for name, tensor in self._tensors().items()
            if not is_lazy(tensor)
        }

    def _tensors(self) -> dict[str, Tensor]:
        if not isinstance(self._model, nn.Module):
            return {}
        return dict([*self._model.named_parameters(), *self._model.named_buffers()])

    def changed(self) -> list[str]:
        now = self._tensors()
        return [
            name
            for name, (tensor, values) in self._saved.items()
            if now.get(name) is not tensor or not tensor.cpu().to_dense().equal(values.to_dense())
        ]

    def restore(self) -> None:
        for name in self.changed():
            (tensor, values), (path, _, leaf) = self._saved[name], name.rpartition(".")
            tensor.data = values.to(tensor.device, copy=True)
            setattr(attrgetter(path)(self._model) if path else self._model, leaf, tensor)

    def require_steady(self, scores: Callable[[], Tensor]) -> None:
        """Restore the saved state. Refuse the model if restoring changes its `scores`."""
        if changed := self.changed():
            drifted = scores()
            self.restore()
            if not torch.equal(drifted, scores()):
                raise InputError(
                    f"the model changes its state as it runs, even in eval mode ({changed[0]}), "
                    "so its scores drift. Freeze the state. After quantisation-aware training, use "
                    "model.apply(torch.ao.quantization.disable_observer)."
                )
            self.restore()


def build_network(origin: dict[str, Any]) -> nn.Module:
    """Return the untrained network that `origin` describes."""
    if origin["architecture"] in _BUILDERS:
        return resolve_name(_BUILDERS[origin["architecture"]])(origin)
    kind = ARCHITECTURES[origin["architecture"]]
    return kind(origin["shape"], origin["classes"], origin["widths"])


def last_layer(network: nn.Module) -> nn.Linear:
    return [module for module in network.modules() if isinstance(module, nn.Linear)][-1]


@torch.no_grad()
def logit_layer(network: nn.Module, images: Tensor) -> tuple[nn.Linear, Tensor]:
    """Return the linear layer that gives the logits, and each logit's row in its weight.

    In a network from elsewhere, this layer need not be the one that was defined last.
    """
    calls: list[tuple[nn.Linear, Tensor]] = []
    with ExitStack() as hooks:
        for layer in (each for each in network.modules() if isinstance(each, nn.Linear)):
            hook = layer.register_forward_hook(lambda own, _, out: calls.append((own, out)))
            hooks.callback(hook.remove)
        logits = scores_in(network(images), len(images))
    for layer, output in reversed(calls):
        if output.shape == logits.shape:
            # A log-softmax only shifts each image's logits.
            ours, theirs = (z - z.mean(1, keepdim=True) for z in (logits, output))
            gaps, rows = torch.cdist(ours.T, theirs.T, p=math.inf).min(1)
            if gaps.max() <= 1e-3 * output.abs().max():
                return layer, rows
    raise InputError("Using the last layer needs a network whose logits come from torch.nn.Linear.")
