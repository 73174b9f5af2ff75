"""The order in which the thesis's notebooks saw the images.

It is a random order, so any first part is a fair sample. The files' own order is none: MNIST's
test images get easier towards the end.
"""

import hashlib

import torch
from torch import Tensor

from advsimple.data.dataset import Examples


def thesis_order(count: int, split: str = "test") -> Tensor:
    """Return the indices as TensorFlow Datasets shuffles them, by a hash of each."""

    def digest(index: int) -> bytes:
        return hashlib.md5(f"{split}{index}".encode(), usedforsecurity=False).digest()

    return torch.tensor(sorted(range(count), key=digest), dtype=torch.long)


def in_thesis_order(examples: Examples, size: int | None = None, split: str = "test") -> Examples:
    return examples[thesis_order(len(examples), split)[:size]]
