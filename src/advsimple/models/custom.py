"""A user's own network as a classifier of a data set."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from advsimple.data.dataset import Dataset
from advsimple.errors import InputError
from advsimple.models.network import NetworkClassifier
from advsimple.models.user.adapter import Adapter
from advsimple.models.user.class_order import evident_order, stated_order
from advsimple.models.user.factory import build_custom
from advsimple.models.user.probe import find_scores, make_storable, seems_swapped
from advsimple.models.weights import load_checkpoint, load_weights

__all__ = ["load_weights", "wrap_module"]

_FEWEST_PROBES, _PROBES_PER_CLASS, _MOST_PROBES = 256, 8, 2048
_CHECKED_IMAGES = 16
Channels = float | Sequence[float] | None


def wrap_module(
    factory: str,
    arguments: dict[str, Any] | None,
    weights: str | Path | None,
    dataset: Dataset,
    mean: Channels = None,
    std: Channels = None,
    class_order: Sequence[int | str] | None = None,
) -> NetworkClassifier:
    """Build a user's network, load its weights, and try it on some images.

    Args:
        factory: What builds the module, as `file.py:name` or `package.module:name`.
        arguments: The factory's keyword arguments.
        weights: A checkpoint for `load_weights`, or None if the factory loads its own.
        dataset: From `prepare_dataset`. It fixes the classes and the task.
        mean: Subtracted from the pixels first: one number, or one for each channel.
        std: The pixels are then divided by this.
        class_order: The data set's classes in the order of the network's logits.

    Returns:
        The classifier that the workflow would attack, in eval mode. Its `report["warnings"]` lists
        whatever may make its numbers misleading.
    """
    names = dataset.class_names
    size = min(max(_FEWEST_PROBES, _PROBES_PER_CLASS * len(names)), _MOST_PROBES)
    probe = dataset.draw(size, seed=0) if len(dataset.train) else dataset.test[:size]
    settings = _normalisation(mean, std, channels=probe.pixels.shape[1])
    network = build_custom(factory, arguments or {})
    doubts = []
    logged, unused = load_checkpoint(network, weights) if weights else ([], {})
    if not settings:
        _refuse_lost_normalisation(unused, weights)
    if not weights and list(network.parameters()):
        doubts.append(f"{factory} has no `weights`, so it is untrained unless it loads its own.")
    network.eval()

    found, scores = find_scores(Adapter(network, **settings), probe, len(names), factory)
    settings |= found
    sides = (probe.positive, probe.negative) if scores.shape[1] == len(names) else ([1], None)
    if scores.shape[1] == len(names):
        order = (
            stated_order(class_order, names)
            if class_order
            else evident_order(scores.argmax(1).numpy(), probe.classes.numpy(), names, factory)
        )
        settings |= {"order": order} if order != sorted(order) else {}
    elif class_order:
        raise InputError(f"class_order needs a logit for each class, which {factory} lacks.")
    if not (class_order or "order" in settings) and seems_swapped(scores, probe, len(names)):
        doubts.append(
            f"{factory} is wrong on most images, so its two classes may be swapped. If so, set its "
            "`class_order`, or the data set's `positive`."
        )

    origin = {"architecture": "custom", "factory": factory, "arguments": arguments or {}}
    model = NetworkClassifier(origin | {"adapter": settings}, Adapter(network, **settings), *sides)
    make_storable(model, probe[:_CHECKED_IMAGES].images(), factory)
    for sentence in doubts:
        logging.getLogger("advsimple").warning("%s", sentence)
    model.report["warnings"] = [*logged, *doubts]
    return model.eval()


def _refuse_lost_normalisation(unused: dict[str, Tensor], weights: object) -> None:
    for name, tensor in unused.items():
        if re.search(r"(?<![a-z])(?<!running_)(mean|std)$", name) and tensor.numel() in (1, 3):
            values = ", ".join(f"{value:.4g}" for value in tensor.flatten().tolist())
            raise InputError(
                f"{weights} holds {name} ({values}) outside the network, which was probably "
                "trained on normalised images. Set `mean` and `std`; 0 and 1 change nothing."
            )


def _normalisation(mean: Channels, std: Channels, channels: int) -> dict[str, Any]:
    settings = {}
    for name, given, least in (("mean", mean, -np.inf), ("std", std, 0)):
        if given is None:
            continue
        values = np.atleast_1d(given)
        is_sound = values.dtype.kind in "iuf" and np.all((least < values) & (values < np.inf))
        if not is_sound or values.shape not in ((1,), (channels,)):
            raise InputError(
                f"{name} must be one {'positive ' * (least == 0)}number, or one for each channel "
                f"(the images have {channels}), not {given!r}."
            )
        if values.min() > 10:
            raise InputError(f"{name} is for pixels in [0, 1], so divide {given!r} by 255.")
        settings[name] = values.tolist()
    return settings
