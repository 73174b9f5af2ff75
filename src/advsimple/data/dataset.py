"""A prepared data set: its classes and task, its file, and the seeded orders of its images."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from advsimple.errors import InputError, nearest
from advsimple.storage.arrays import read_arrays, write_arrays
from advsimple.storage.header import Header

# Classes as a user names them: by label or by position, one or several.
Chosen = Sequence[int | str] | int | str | None


@dataclass(frozen=True)
class Examples:
    """Images (N, C, H, W), as uint8 or as float32 in [0, 1], with class indices (N,).

    A binary task has two sides. `positive` holds the classes labelled +1, and is empty if the task
    is not binary. `negative` holds the classes labelled -1, or is None for all the other classes.
    """

    pixels: Tensor
    classes: Tensor
    positive: tuple[int, ...]
    negative: tuple[int, ...] | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, rows: slice | Tensor) -> "Examples":
        return replace(self, pixels=self.pixels[rows], classes=self.classes[rows])

    def to(self, device: torch.device) -> "Examples":
        return replace(self, pixels=self.pixels.to(device), classes=self.classes.to(device))

    def images(self) -> Tensor:
        """Return the images (N, C, H, W), as float32 in [0, 1]."""
        return self.pixels.float().div_(255) if self.pixels.dtype == torch.uint8 else self.pixels

    def signs(self) -> Tensor:
        """Return the binary labels, -1 and +1."""
        if not self.positive:
            raise InputError("This needs binary labels. Remove `classes: all` from the data set.")
        positive = torch.tensor(self.positive, device=self.classes.device)
        return torch.where(torch.isin(self.classes, positive), 1, -1)

    def labels(self) -> Tensor:
        """Return what a model must predict: the signs, or with no sides the class indices."""
        return self.signs() if self.positive else self.classes


@dataclass(frozen=True)
class Dataset:
    """Training and test images, with the name of each class index.

    `notes` are sentences on what was left out or assumed in reading the images. Tables show them.
    """

    train: Examples
    test: Examples
    class_names: tuple[str, ...]
    notes: list[str] = field(default_factory=list)

    def draw(self, size: int | None, seed: int) -> Examples:
        """Return `size` training images (None: all) in seeded order.

        Any run of consecutive images holds the classes in proportion, so the first images can
        serve as the validation split.
        """
        if not len(self.train):
            raise InputError(
                "This needs training images, but the data set has only test images. Set its "
                "`test_fraction` to 1 to measure only networks that come trained, or below 1 to "
                "train on the rest."
            )
        return self.train[stratified_order(self.train.classes, seed)[:size]]


def stratified_order(classes: Tensor, seed: int, kept: Tensor | None = None) -> Tensor:
    """Return a random order of the `kept` rows, with the classes in proportion throughout.

    Leaving some rows out does not reshuffle the others.
    """
    kept = torch.ones_like(classes, dtype=torch.bool) if kept is None else kept
    generator = torch.Generator().manual_seed(seed)
    position = torch.full(classes.shape, torch.inf, dtype=torch.float64)
    for label in classes.unique():
        members = classes == label
        count, staying = int(members.sum()), kept[members]
        rank = torch.randperm(count, generator=generator)[staying].argsort().argsort()
        jitter = torch.rand(count, generator=generator)[staying].double()
        position[members & kept] = (rank + jitter) / len(rank)
    return position.argsort(stable=True)[: int(kept.sum())]


def save_dataset(path: str | Path, dataset: Dataset, provenance: Header) -> None:
    arrays: dict[str, np.ndarray] = {}
    for name, examples in (("train", dataset.train), ("test", dataset.test)):
        arrays[f"{name}_pixels"] = examples.pixels.numpy()
        arrays[f"{name}_classes"] = examples.classes.numpy()
    sides = {"positive": dataset.train.positive, "negative": dataset.train.negative}
    facts = {"class_names": dataset.class_names, "notes": dataset.notes}
    write_arrays(path, arrays, {**provenance, **sides, **facts})


def load_dataset(path: str | Path) -> Dataset:
    arrays, header = read_arrays(path)
    train, test = (
        Examples(
            torch.from_numpy(arrays[f"{name}_pixels"]),
            torch.from_numpy(arrays[f"{name}_classes"]),
            tuple(header["positive"]),
            tuple(header.get("negative") or ()) or None,
        )
        for name in ("train", "test")
    )
    return Dataset(train, test, tuple(header["class_names"]), header.get("notes", []))


def thesis_order(count: int, split: str = "test") -> Tensor:
    """Return the indices as TensorFlow Datasets shuffles them, by a hash of each index.

    The first n images in this order are a fair sample. The first n in the files are not: MNIST's
    test images get easier towards the end.
    """

    def digest(index: int) -> bytes:
        return hashlib.md5(f"{split}{index}".encode(), usedforsecurity=False).digest()

    return torch.tensor(sorted(range(count), key=digest), dtype=torch.long)


def in_thesis_order(examples: Examples, size: int | None = None, split: str = "test") -> Examples:
    return examples[thesis_order(len(examples), split)[:size]]


def _is_number(name: str) -> bool:
    return re.fullmatch(r"[+-]?\d+", name) is not None


def are_numbers(names: Sequence[str]) -> bool:
    return all(map(_is_number, names))


def sorted_classes(labels: np.ndarray) -> tuple[str, ...]:
    names = np.unique(labels).tolist()
    if len(names) == 1:
        raise InputError(f"The data have only one class, {names[0]!r}. They need at least two.")
    return tuple(sorted(names, key=int) if are_numbers(names) else names)


def choose_sides(
    names: tuple[str, ...], positive: Chosen, negative: Chosen, classes: str | None
) -> tuple[tuple[int, ...], tuple[int, ...] | None]:
    """Return the class indices labelled +1 and -1, in the form that `Examples` keeps them."""
    if classes not in (None, "all"):
        raise InputError(
            f"classes can only be 'all', not {classes!r}. Use positive and negative to pick some."
        )
    if classes:
        if positive is not None or negative is not None:
            raise InputError("classes: all has no sides. Remove positive and negative, or classes.")
        return (), None
    if negative is None:
        upper_half = tuple(range(len(names) // 2, len(names)))
        return upper_half if positive is None else _indices("positive", positive, names), None
    below = _indices("negative", negative, names)
    rest = tuple(index for index in range(len(names)) if index not in below)
    above = rest if positive is None else _indices("positive", positive, names)
    if both := set(above) & set(below):
        raise InputError(f"The class {names[min(both)]!r} is in both positive and negative.")
    return above, None if above == rest else below


def _indices(key: str, chosen: Chosen, names: tuple[str, ...]) -> tuple[int, ...]:
    entries = [str(entry) for entry in np.array(chosen, dtype=object, ndmin=1)]
    # Where any label is a number itself, a number always means a label, never a position.
    index_of = {str(int(name)): index for index, name in enumerate(names) if _is_number(name)}
    index_of = index_of or {str(index): index for index in range(len(names))}
    # macOS spells accented folder names with other code points than a keyboard does.
    index_of |= {unicodedata.normalize("NFC", name): index for index, name in enumerate(names)}
    index_of |= {name: index for index, name in enumerate(names)}
    for entry in entries:
        if entry not in index_of:
            raise InputError(
                f"{key} names {entry!r}, which is not one of the classes ({', '.join(names)}). "
                f"Did you mean {nearest(entry, names)!r}?"
            )
    indices = tuple(sorted({index_of[entry] for entry in entries}))
    if len(indices) in (0, len(names)):
        raise InputError(
            f"{key} leaves one side of the split empty: it must name some of the classes "
            f"({', '.join(names)}), but not all."
        )
    return indices
