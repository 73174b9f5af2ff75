"""The minibatch loop of gradient descent, and its random changes to the training images."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from advsimple.data.dataset import Examples
from advsimple.errors import InputError
from advsimple.methods.training import Descent
from advsimple.runtime.memory import halvings
from advsimple.runtime.progress import Progress
from advsimple.storage.checkpoint import Checkpoint

# A warp's limits: its angle, the change in each entry of its matrix, and two distances in pixels.
_TURN, _STRAIN, _SHIFT, _BEND = math.radians(4), 0.05, 0.4, 0.5
# The bend is smooth, between this many knots on each side.
_KNOTS = 5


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
                raise InputError(f"training diverged by step {step}. Lower this model's `rate`.")
            status = f", last epoch's loss {last:.4f}"
        progress.report(f"step {step + 1} of {steps}{status}")
        after_step(step + 1)
        if checkpoint is not None and checkpoint.due():
            checkpoint.save(_snapshot(module, optimizers, step + 1))


def _batches_per_epoch(examples: int, options: Descent) -> int:
    return max(1, examples // options.batch_size)


def _global_generator(device: torch.device) -> torch.Generator:
    """Return this device's generator. `torch.manual_seed` would reseed every other GPU too."""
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


def augment(images: Tensor, options: Descent, generator: torch.Generator) -> Tensor:
    if warped := round(options.warp * len(images)):
        images = torch.cat([warp(images[:warped], generator), images[warped:]])
    if options.shift or options.flip:
        images = shift_and_flip(images, options.shift, options.flip, generator)
    return images


def shift_and_flip(images: Tensor, shift: int, flip: bool, generator: torch.Generator) -> Tensor:
    """Shift each image by up to `shift` pixels, repeating its edge, and mirror half of them."""
    (count, _, height, width), device = images.shape, images.device
    offsets = torch.randint(-shift, shift + 1, (2, count, 1), generator=generator, device=device)
    rows = (torch.arange(height, device=device) + offsets[0]).clamp(0, height - 1)
    columns = (torch.arange(width, device=device) + offsets[1]).clamp(0, width - 1)
    if flip:
        mirrored = torch.rand(count, 1, generator=generator, device=device) < 0.5
        columns = torch.where(mirrored, columns.flip(1), columns)
    source = (rows[:, :, None] * width + columns[:, None, :]).view(count, 1, -1)
    return images.flatten(2).gather(2, source.expand(-1, images.shape[1], -1)).view(images.shape)


def warp(images: Tensor, generator: torch.Generator) -> Tensor:
    """Turn, strain, shift and bend each image slightly. Bicubic sampling keeps strokes sharp."""
    count, _, height, width = images.shape

    def uniform(limit: float, *shape: int) -> Tensor:
        return images.new_empty(count, *shape).uniform_(-limit, limit, generator=generator)

    def spread(side: int) -> Tensor:
        knots = torch.eye(_KNOTS, dtype=images.dtype, device=images.device)
        return F.interpolate(knots[None], side, mode="linear", align_corners=True)[0]

    turn = uniform(_TURN)
    linear = torch.stack([turn.cos(), -turn.sin(), turn.sin(), turn.cos()], 1).view(count, 2, 2)
    maps = F.pad(linear + uniform(_STRAIN, 2, 2), (0, 1))
    knots = uniform(_BEND, 2, _KNOTS, _KNOTS) + uniform(_SHIFT, 2, 1, 1)
    # The grid runs from -1 to 1.
    moves = spread(height).T @ knots @ spread(width) * (2 / max(height, width))
    grid = F.affine_grid(maps, list(images.shape), align_corners=False) + moves.permute(0, 2, 3, 1)
    return F.grid_sample(images, grid, "bicubic", "border", align_corners=False).clamp_(0, 1)
