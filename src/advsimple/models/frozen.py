"""An SVM on the features of a frozen network, as one model of the pixels (thesis chapter 5)."""

import copy
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

import torch
from torch import Tensor, nn

from advsimple.arguments import as_points
from advsimple.errors import InputError
from advsimple.models.base import Storable, with_pullback
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import OneVsRest
from advsimple.models.network import NetworkClassifier, logit_layer
from advsimple.runtime.block_sizes import sizes_for
from advsimple.runtime.devices import full_precision
from advsimple.runtime.memory import is_out_of_memory, shrinking

_HEADS: Any = {head.kind: head for head in (LinearClassifier, KernelClassifier, OneVsRest)}
_PROBE_IMAGES = 16


class FrozenNetwork(nn.Module):
    """Turns examples of this `shape` into rows of features, always in eval mode.

    The features are the input of the submodule named `layer`, or else the network's output.
    """

    def __init__(self, network: nn.Module, shape: Sequence[int], layer: str | None = None) -> None:
        super().__init__()
        # An exported module has its mode built in.
        with suppress(NotImplementedError):
            network.eval()
        self.network, self.shape, self.layer = network.requires_grad_(False), list(shape), layer
        self.training = False

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, x: Tensor) -> Tensor:
        own = (weight.dtype for weight in self.parameters() if weight.is_floating_point())
        # A copy, because some networks normalise their input in place.
        images = x.reshape(len(x), *self.shape).to(next(own, x.dtype), copy=True)
        if self.layer is None:
            features = self.network(images)
        else:
            inputs: list[Tensor] = []
            layer = self.network.get_submodule(self.layer)
            with layer.register_forward_pre_hook(lambda _, given: inputs.append(given[0])):
                self.network(images)
            features = inputs[-1]
        if not (isinstance(features, Tensor) and features.shape[:1] == x.shape[:1]):
            found = tuple(features.shape) if isinstance(features, Tensor) else type(features)
            raise InputError(f"features must return one tensor, shaped (N, ...), not {found}")
        dtype = torch.promote_types(x.dtype, torch.float32)
        return features.reshape(len(x), features.shape[1:].numel()).to(dtype)


@torch.inference_mode(False)
def freeze(network: Any, x: Tensor, device: torch.device) -> tuple[FrozenNetwork, Tensor]:
    """Return a frozen copy of `network` and its features of the examples `x`, on `device`."""
    is_ours = isinstance(network, NetworkClassifier)
    if not isinstance(network, nn.Module) or (isinstance(network, Storable) and not is_ours):
        raise InputError(f"features must be a network, as a torch module, not {network!r:.80}")
    # Pruning and weight normalisation keep computed weights, which `deepcopy` would refuse.
    held = (value for module in network.modules() for value in vars(module).values())
    computed = {id(w): w.detach() for w in held if isinstance(w, Tensor) and not w.is_leaf}
    frozen = FrozenNetwork(copy.deepcopy(network, computed).to(device), x.shape[1:])

    def features() -> Tensor:
        return torch.cat([frozen(batch.to(device)) for batch in x.split(sizes_for(x).batch)])

    try:
        with torch.no_grad(), full_precision(device):
            if isinstance(ours := frozen.network, NetworkClassifier):
                probe = x[:_PROBE_IMAGES].to(next(ours.parameters()))
                head, _ = logit_layer(ours.network, probe)
                frozen.layer = next(name for name, layer in ours.named_modules() if layer is head)
            rows = shrinking(features)
    except Exception as error:  # A user's code can raise anything.
        if isinstance(error, InputError) or is_out_of_memory(error):
            raise
        raise InputError(f"features fails on examples shaped {frozen.shape}: {error}") from error
    if not (rows.isfinite().all() and (rows != rows[0]).any()):
        raise InputError("the network's features must be finite, and differ between the examples")
    return frozen, rows


class FrozenNetworkSVM(Storable):
    """Scores examples by `head(features(x))`. `head` is the SVM, whose report is copied."""

    kind = "frozen_network_svm"

    def __init__(self, features: FrozenNetwork, head: Any) -> None:
        super().__init__()
        self.features, self.head, self.report = features, head, dict(head.report)
        self.eval()

    def forward(self, x: Any) -> Tensor:
        x = self.check_layout(x)
        if not (isinstance(x, Tensor) and x.is_floating_point()):
            x = as_points(x).to(next(self.head.buffers()).device)
        return self.head(self.features(x))

    def surrogate_scores(self, x: Tensor) -> Tensor:
        """Return scores that are easier to attack, and that predict the same classes."""
        rows = self.features(x).double()
        if isinstance(self.head, OneVsRest):
            return self.head.surrogate_scores(rows)
        if not (isinstance(self.head, KernelClassifier) and self.head.kernel.is_radial):
            return self.head(rows)
        scores, gradients = self.head.surrogate_and_gradient(rows)
        return with_pullback(rows, scores, lambda upstream: upstream[:, None] * gradients)

    def weight_norm(self) -> float:
        return self.head.weight_norm()

    def describe(self) -> dict[str, Any]:
        network = self.features.network
        if not isinstance(network, NetworkClassifier):
            raise InputError(
                f"a model on the features of a {type(network).__name__} cannot be saved, since a "
                "model file holds no code. Fit it to a network from advsimple.wrap_module, which "
                "names the code that builds it, or store the model with torch.save."
            )
        return {
            "network": network.describe(),
            "features": {"shape": self.features.shape, "layer": self.features.layer},
            "head": {"kind": self.head.kind, **self.head.describe()},
        }

    @classmethod
    def restore(cls, description: dict[str, Any], state: dict[str, Tensor]) -> Storable:
        def under(prefix: str) -> dict[str, Tensor]:
            return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}

        network = NetworkClassifier.restore(description["network"], under("features.network."))
        head = _HEADS[description["head"]["kind"]].restore(description["head"], under("head."))
        return cls(FrozenNetwork(network, **description["features"]), head)
