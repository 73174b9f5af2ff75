"""Natural and adversarial training of networks on all their classes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from advsimple.attacks.ddn import ddn
from advsimple.attacks.threat import Threat
from advsimple.data.dataset import Examples
from advsimple.devices import mixed_precision
from advsimple.models.architectures import ResNet
from advsimple.models.network import last_layer
from advsimple.storage.checkpoint import Checkpoint
from advsimple.training.loop import Batch, descend
from advsimple.training.muon import Muon

CLEAN_SHARE = 0.1
_WHITENING_IMAGES = 2000


def train_network(
    network: nn.Module,
    examples: Examples,
    settings: dict[str, Any],
    checkpoint: Checkpoint | None = None,
) -> None:
    fit_first_layer(network, examples, settings)
    loss = network_loss(network, settings, frozen_statistics=False, clean_share=CLEAN_SHARE)
    descend(network, network_optimizers(network, settings), loss, examples, settings, checkpoint)
    network.eval()


def fit_first_layer(network: nn.Module, examples: Examples, settings: dict[str, Any]) -> None:
    if isinstance(network, ResNet):
        # Full whitening amplifies the faint directions that an adversary can flip.
        floor = 5e-4 if settings["adversary"] == "none" else 2e-2
        network.whiten_patches(examples[:_WHITENING_IMAGES].images(), floor)


def network_optimizers(network: nn.Module, settings: dict[str, Any]) -> list[torch.optim.Optimizer]:
    """Return Muon for the hidden weights and Adam for the rest, both scaled by `rate`."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    head = last_layer(network).weight
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    hidden = [p for p in trained if p.ndim > 1 and p is not head]
    rest = [p for p in trained if p.ndim == 1 or p is head]
    adam = torch.optim.Adam(rest, lr=settings["rate"] / 4)
    return [adam, Muon(hidden, settings["rate"], decay=0.03)] if hidden else [adam]


def network_loss(
    network: nn.Module, settings: dict[str, Any], *, frozen_statistics: bool, clean_share: float
) -> Callable[[Batch], Tensor]:
    """Return the cross-entropy on images that the configured adversary has perturbed."""

    def loss(batch: Batch) -> Tensor:
        images = batch.images
        with mixed_precision(images.device):
            if settings["adversary"] != "none" and batch.progress > clean_share:
                images = _perturb(network.eval(), batch, settings)
            logits = network.train(not frozen_statistics)(images)
            return F.cross_entropy(logits, batch.classes, label_smoothing=settings["smoothing"])

    return loss


def _perturb(network: nn.Module, batch: Batch, settings: dict[str, Any]) -> Tensor:
    eps, steps = settings["eps"], settings["steps"]
    if settings["adversary"] == "ddn":
        return ddn(network, batch.images, batch.classes, eps, steps)
    threat, x = Threat(settings["norm"]), batch.images.flatten(1)
    current = threat.random_point(x, eps / 2, batch.generator)
    stride = eps * min(1.25, 2.5 / steps)
    for _ in range(steps):
        probe = current.view(batch.images.shape).detach().requires_grad_()
        loss = F.cross_entropy(network(probe), batch.classes, reduction="sum")
        (gradient,) = torch.autograd.grad(loss, probe)
        moved = current + stride * threat.unit_step(current, gradient.flatten(1))
        current = threat.project(x, moved, eps)
    return current.view(batch.images.shape)
