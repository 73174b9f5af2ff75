"""Examples from a DataLoader or a Dataset, a block at a time."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import ConcatDataset, DataLoader, Dataset, Subset

from advsimple.arguments import as_array
from advsimple.errors import InputError
from advsimple.runtime.block_sizes import sizes_on

_LABEL_KEYS = {"y", "label", "labels", "target"}


def require_labels_once(x: Any, y: Any) -> None:
    """Refuse an array `x` without `y`, and refuse a stream `x` with `y`."""
    is_array = hasattr(x, "shape") or not isinstance(x, Iterable | Dataset)
    if is_array if y is None else isinstance(x, DataLoader | Dataset | Iterator):
        raise InputError("give examples x and their labels y, or a DataLoader or Dataset and no y")


def length_of(x: Any) -> int | None:
    """Return the number of examples, if it is known without reading them."""
    if isinstance(x, DataLoader):
        x = getattr(x.batch_sampler, "sampler", None)
    if hasattr(x, "shape"):
        return next(iter(x.shape), None)
    return len(x) if hasattr(x, "__len__") else None


def class_names(stream: Any) -> list[str]:
    """Return the names that a data set's labels 0, 1, ... stand for, as in an ImageFolder."""
    if isinstance(stream, DataLoader | Subset):
        return class_names(stream.dataset)
    if isinstance(stream, ConcatDataset):
        first, *others = map(class_names, stream.datasets)
        if any(first and names and names != first for names in others):
            raise InputError("the ConcatDataset's parts have different classes, so labels clash")
        return first
    names = getattr(stream, "classes", None)
    is_relabelled = getattr(stream, "target_transform", None) is not None
    return list(map(str, names)) if isinstance(names, list) and not is_relabelled else []


def blocks_of(stream: Any, device: torch.device) -> Iterator[tuple[Tensor, np.ndarray]]:
    """Yield examples and labels in the blocks that one array would be cut into."""
    images: list[Tensor] = []
    labels: list[np.ndarray] = []
    for x, y in _batches(stream):
        if images and (x.shape[1:], y.shape[1:]) != (images[0].shape[1:], labels[0].shape[1:]):
            raise InputError(
                f"all examples must have one shape, but there are {tuple(images[0].shape[1:])} "
                f"and {tuple(x.shape[1:])}. Resize them in the data set's transform."
            )
        images.append(x)
        labels.append(y)
        size = sizes_on(device, x.shape[1:].numel()).block
        if (count := sum(map(len, images))) >= size:
            x, y, full = torch.cat(images), np.concatenate(labels), count // size * size
            yield from ((x[i : i + size], y[i : i + size]) for i in range(0, full, size))
            images, labels = [x[full:]], [y[full:]]
    if not images:
        raise InputError("the loader or data set holds no examples")
    if sum(map(len, images)):
        yield torch.cat(images), np.concatenate(labels)


def _batches(stream: Any) -> Iterator[tuple[Tensor, np.ndarray]]:
    items: Iterable[Any] = stream
    if isinstance(stream, Dataset):
        items = DataLoader(stream, batch_size=None, collate_fn=lambda item: item)
    for item in items:
        if isinstance(item, Mapping) and len(item) == 2 and len(item.keys() & _LABEL_KEYS) == 1:
            item = [item[key] for key in sorted(item, key=_LABEL_KEYS.__contains__)]
        if not (isinstance(item, tuple | list) and len(item) >= 2):
            raise InputError(
                f"a loader or a data set must give pairs (x, y), not a {type(item).__name__}"
            )
        x, y = item[0], as_array(item[1], "y")
        if not isinstance(x, Tensor | np.ndarray):
            raise InputError(
                f"examples must be tensors or arrays, not {type(x).__name__}. Convert images in "
                "the data set's transform, as torchvision's ToTensor does."
            )
        # A copy, since a loader may reuse its buffer.
        x = x.detach().clone() if isinstance(x, Tensor) else torch.from_numpy(x.copy())
        is_single = isinstance(stream, Dataset) or y.ndim == 0
        x, y = (x[None], y[None]) if is_single else (x, y)
        if y.shape[:1] != x.shape[:1]:
            raise InputError(f"a batch has {len(x)} examples, but labels shaped {y.shape}")
        yield x, y.copy()
