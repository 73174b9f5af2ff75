"""The minibatch loop behind every model that is trained by gradient descent."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.data.dataset import Examples
from advsimple.errors import InputError
from advsimple.methods.training import Descent
from advsimple.runtime.memory import halvings
from advsimple.runtime.progress import Progress
from advsimple.storage.checkpoint import Checkpoint
from advsimple.training.augment import augment


@dataclass(frozen=True)
class Batch:
    images: Tensor
    classes: Tensor
    # Signs for a binary task, and otherwise the classes again.
    labels: Tensor
    # The share of training that is done, from 0 to 1.
    progress: float
    generator: torch.Generator


def step_count(examples: int, options: Descent) -> int:
    return max(1, round(options.epochs * _batches_per_epoch(examples, options)))


def descend(
    module: nn.Module,
    optimizers: Sequence[torch.optim.Optimizer],
    loss: Callable[[Batch], Tensor],
    examples: Examples,
    options: Descent,
    checkpoint: Checkpoint | None = None,
    after_step: Callable[[int], None] = lambda steps_done: None,
) -> None:
    """Minimise `loss`.

    All randomness derives from the seed and the step, so a resumed run equals an unbroken one.
    """
    steps = step_count(len(examples), options)
    per_epoch, size = _batches_per_epoch(len(examples), options), options.batch_size
    groups = [(group, group["lr"]) for optimizer in optimizers for group in optimizer.param_groups]
    first = _resume(module, optimizers, checkpoint)
    progress, labels, device = Progress("training"), examples.labels(), examples.classes.device
    generator, status = torch.Generator(device), ""
    # Smaller batches would train another model, so a full GPU keeps its activations on the host.
    saving = (
        torch.autograd.graph.save_on_cpu if device.type == "cuda" and halvings() else nullcontext
    )
    for step in range(first, steps):
        epoch, position = divmod(step, per_epoch)
        if position == 0 or step == first:
            generator.manual_seed(_seed(options.seed, 0, epoch))
            order = torch.randperm(len(examples), generator=generator, device=device)
        rows = order[position * size : (position + 1) * size]
        chosen = examples[rows]
        generator.manual_seed(_seed(options.seed, 1, step))
        # Dropout draws from the device's global generator.
        _global_generator(device).manual_seed(generator.initial_seed() + 1)
        images = augment(chosen.images(), options, generator)
        done = (step + 0.5) / steps
        for group, peak in groups:
            group["lr"] = peak * options.rate_factor(done)
        with saving():
            value = loss(Batch(images, chosen.classes, labels[rows], done, generator))
        # A loss may set the gradients itself.
        if value.requires_grad:
            value.backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
        # Reading the loss waits for the device, so it is read once an epoch.
        if position == per_epoch - 1 or step == steps - 1:
            if not math.isfinite(last := value.item()):
                raise InputError(f"training diverged by step {step}. Lower this model's rate.")
            status = f", last epoch's loss {last:.4f}"
        progress.report(f"step {step + 1} of {steps}{status}")
        after_step(step + 1)
        if checkpoint is not None and checkpoint.due():
            checkpoint.save(_snapshot(module, optimizers, step + 1))


def _batches_per_epoch(examples: int, options: Descent) -> int:
    return max(1, examples // options.batch_size)


def _global_generator(device: torch.device) -> torch.Generator:
    """`torch.manual_seed` would reseed those of all the caller's other GPUs too."""
    if device.type == "cuda":
        return torch.cuda.default_generators[device.index]
    return torch.default_generator


def _seed(*entropy: int) -> int:
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


def _snapshot(
    module: nn.Module, optimizers: Sequence[torch.optim.Optimizer], step: int
) -> dict[str, np.ndarray]:
    tensors = {f"module/{name}": value for name, value in module.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for parameter, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{parameter}/{name}": value for name, value in state.items()}
    return {"step": np.array(step)} | {name: t.cpu().numpy() for name, t in tensors.items()}


def _resume(
    module: nn.Module, optimizers: Sequence[torch.optim.Optimizer], checkpoint: Checkpoint | None
) -> int:
    arrays = checkpoint.load() if checkpoint is not None else None
    if arrays is None:
        return 0

    def under(prefix: str) -> dict[str, Tensor]:
        names = [name for name in arrays if name.startswith(prefix)]
        return {name.removeprefix(prefix): torch.from_numpy(arrays[name]) for name in names}

    module.load_state_dict(under("module/"))
    for number, optimizer in enumerate(optimizers):
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        for index, parameter in enumerate(parameters):
            # Fused optimizers need their state laid out in memory as the parameter is.
            optimizer.state[parameter] = {
                name: (
                    torch.empty_like(parameter).copy_(value)
                    if value.shape == parameter.shape
                    else value.to(parameter.device)
                )
                for name, value in under(f"{number}/{index}/").items()
            }
    return int(arrays["step"])
