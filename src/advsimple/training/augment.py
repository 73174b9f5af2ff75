"""Random changes to training images, drawn on their device."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.methods.training import Descent

# A warp's largest turn, change in each entry of its linear map, and shift and bend in pixels.
_TURN, _STRAIN, _SHIFT, _BEND = math.radians(4), 0.05, 0.4, 0.5
# The bend is smooth, between this many knots on each side.
_KNOTS = 5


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
