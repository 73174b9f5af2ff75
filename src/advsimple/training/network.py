"""Natural and adversarial training of networks."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from advsimple.attacks.ddn import ddn
from advsimple.data.dataset import Examples
from advsimple.methods.networks import Network
from advsimple.methods.training import NetworkDescent
from advsimple.models.architectures import Perceptron, ResNet
from advsimple.models.network import NetworkClassifier, build_network, last_layer
from advsimple.runtime.devices import mixed_precision
from advsimple.storage.checkpoint import Checkpoint
from advsimple.threat import Threat
from advsimple.training.data import TrainingData
from advsimple.training.loop import Batch, descend

_WHITENING_IMAGES = 2000
_MOMENTUM = 0.8
_QUINTIC = (3.4445, -4.7750, 2.0315)


class _Sides(nn.Module):
    """A network with two logits: its largest for a negative class, and for a positive class."""

    def __init__(self, network: nn.Module, examples: Examples) -> None:
        super().__init__()
        self.network, device = network, examples.classes.device
        others = [k for k in range(last_layer(network).out_features) if k not in examples.positive]
        sides = examples.negative or others, examples.positive
        self._sides = [torch.tensor(side, device=device) for side in sides]

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(self.network(x))

    def pool(self, logits: Tensor) -> Tensor:
        return torch.stack([logits[:, side].float().amax(1) for side in self._sides], 1)


def fit(data: TrainingData, options: Network) -> NetworkClassifier:
    examples = data.train if options.hold_out else data.drawn
    classes = len(data.dataset.class_names)
    if options.two_classes and examples.positive:
        examples, classes = Examples(examples.pixels, (examples.signs() > 0).long(), (1,)), 2
    origin = {
        "architecture": options.architecture,
        "widths": list(options.widths),
        "shape": list(data.train.pixels.shape[1:]),
        "classes": classes,
    }
    network = build_network(origin).to(data.device)
    if options.standardise and isinstance(network, Perceptron):
        network.standardise(*options.standardise)
    train_network(network, examples, options, data.checkpoint)
    if options.fed_raw and isinstance(network, Perceptron):
        network.standardise(0, 1)
    return NetworkClassifier(origin, network, examples.positive, examples.negative)


def train_network(
    network: nn.Module,
    examples: Examples,
    options: Network,
    checkpoint: Checkpoint | None = None,
) -> None:
    fit_first_layer(network, examples, options)
    sides = _Sides(network, examples) if options.binary_adversary and examples.positive else None
    loss = network_loss(network, options, sides, frozen_statistics=False)
    if options.epochs:
        descend(network, network_optimizers(network, options), loss, examples, options, checkpoint)
    network.eval()


def fit_first_layer(network: nn.Module, examples: Examples, options: NetworkDescent) -> None:
    if isinstance(network, ResNet):
        # Full whitening amplifies the faint directions that an adversary can flip.
        floor = 5e-4 if options.adversary == "none" else 2e-2
        network.whiten_patches(examples[:_WHITENING_IMAGES].images(), floor)


def network_optimizers(network: nn.Module, options: NetworkDescent) -> list[torch.optim.Optimizer]:
    """Return SGD, or Muon for the hidden weights and Adam for the rest, both scaled by `rate`."""
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    head = last_layer(network).weight
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    if options.optimizer == "sgd":
        return [
            torch.optim.SGD(trained, options.rate, momentum=0.9, weight_decay=options.weight_decay)
        ]
    hidden = [p for p in trained if p.ndim > 1 and p is not head]
    rest = [p for p in trained if p.ndim == 1 or p is head]
    adam = torch.optim.Adam(rest, lr=options.rate / 4, fused=True)
    return [adam, Muon(hidden, options.rate, decay=0.03)] if hidden else [adam]


def network_loss(
    network: nn.Module,
    options: NetworkDescent,
    sides: _Sides | None = None,
    *,
    frozen_statistics: bool,
) -> Callable[[Batch], Tensor]:
    """Return the cross-entropy on images that the configured adversary has perturbed.

    With `sides`, the adversary attacks the binary task, which then makes up half of the loss.
    """

    def loss(batch: Batch) -> Tensor:
        images, side = batch.images, (batch.labels > 0).long()
        attacked, labels = (network, batch.classes) if sides is None else (sides, side)
        with mixed_precision(images.device):
            if options.adversary != "none" and batch.progress > options.clean_share:
                images = _perturb(attacked.eval(), batch, labels, options)
            logits = network.train(not frozen_statistics)(images)
            value = F.cross_entropy(logits, batch.classes, label_smoothing=options.smoothing)
            return (
                value if sides is None else (value + F.cross_entropy(sides.pool(logits), side)) / 2
            )

    return loss


def _perturb(network: nn.Module, batch: Batch, labels: Tensor, options: NetworkDescent) -> Tensor:
    eps, steps = options.radius, options.steps
    threat, x = Threat(options.norm), batch.images.flatten(1)
    current = x
    if options.random_start:
        current = threat.furthest(
            x, torch.empty_like(x).normal_(generator=batch.generator), eps / 2
        )
    if options.adversary == "ddn":
        return ddn(
            network, batch.images, labels, eps, steps, current, eps if options.random_start else 1.0
        )
    stride = options.step_size or eps * min(1.25, 2.5 / steps)
    for _ in range(steps):
        probe = current.view(batch.images.shape).detach().requires_grad_()
        loss = F.cross_entropy(network(probe), labels, reduction="sum")
        (gradient,) = torch.autograd.grad(loss, probe)
        moved = current + stride * threat.unit_step(current, gradient.flatten(1))
        current = threat.project(x, moved, eps)
    return current.view(batch.images.shape)


class Muon(torch.optim.Optimizer):
    """torch's own Muon takes only matrices, and needs bfloat16, which most processors emulate."""

    def __init__(self, weights: Iterable[Tensor], lr: float, decay: float) -> None:
        super().__init__(weights, {"lr": lr, "decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                # Some published networks have parameters that they never use.
                if weight.grad is None:
                    continue
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.mul_(_MOMENTUM).add_(weight.grad)
                update = _orthogonalise(weight.grad.add(velocity, alpha=_MOMENTUM).flatten(1))
                weight.mul_(1 - group["lr"] * group["decay"])
                weight.sub_(update.view(weight.shape), alpha=group["lr"])


def _orthogonalise(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _orthogonalise(matrix.T).T.contiguous()
    a, b, c = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(3):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, b * gram + c * gram @ gram, matrix, beta=a)
    return matrix
