"""A user's own network as a classifier of a data set."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.data.classes import are_numbers
from advsimple.data.dataset import Dataset, Examples
from advsimple.errors import InputError
from advsimple.models.network import NetworkClassifier
from advsimple.models.user.adapter import Adapter
from advsimple.models.user.factory import build_custom
from advsimple.models.weights import load_weights

_PROBE_IMAGES, _PROBE_BATCH = 128, 16
Channels = float | Sequence[float] | None


def wrap_module(
    factory: str,
    arguments: dict[str, Any] | None,
    weights: str | Path | None,
    dataset: Dataset,
    mean: Channels = None,
    std: Channels = None,
) -> NetworkClassifier:
    """Build a user's network, load its weights, and check it on some training images.

    Args:
        factory: What builds the module, as `file.py:name` or `package.module:name`.
        arguments: The factory's keyword arguments.
        weights: A checkpoint for `load_weights`, or None if the factory loads its own.
        dataset: From `prepare_dataset`. It fixes the classes and the task.
        mean: Subtracted from the pixels first: one number, or one for each channel.
        std: The pixels are then divided by this.

    Returns:
        The classifier that the workflow would attack, in eval mode. Its `report["warnings"]` lists
        whatever may make its numbers misleading.
    """
    probe, count = dataset.draw(_PROBE_IMAGES, seed=0), len(dataset.class_names)
    adapter = _normalisation(mean, std, channels=probe.pixels.shape[1])
    network = build_custom(factory, arguments or {}).eval()
    logged = load_weights(network, weights) if weights else []
    scores = _scores(Adapter(network, **adapter), probe, factory)
    outputs, sides = scores.shape[1], (probe.positive, probe.negative)
    if outputs != count and not (probe.positive and outputs in (1, 2)):
        allowed = f"1, 2 or {count}" if probe.positive and count > 2 else count
        raise InputError(
            f"{factory} gives {outputs} scores an image, not {allowed}. Build it for the data "
            f"set's classes, for example with `arguments: {{num_classes: {count}}}`."
        )
    if outputs > 1 and scores.min() >= 0 and (scores.sum(1) - 1).abs().max() < 1e-4:
        adapter["softmax"] = True
    origin = {"architecture": "custom", "factory": factory, "arguments": arguments or {}}
    model = NetworkClassifier(
        {**origin, "adapter": adapter},
        Adapter(network, **adapter),
        *(sides if outputs == count else ([1], None)),
    )
    doubts = _class_order_doubts(factory, scores, probe, dataset.class_names)
    if not weights and list(network.parameters()):
        doubts.append(f"{factory} has no `weights`, so it is untrained unless it loads its own.")
    for sentence in doubts:
        logging.getLogger("advsimple").warning("%s", sentence)
    model.report["warnings"] = [*logged, *doubts]
    return model.eval()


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


@torch.no_grad()
def _scores(network: nn.Module, probe: Examples, factory: str) -> Tensor:
    images = probe.images()
    try:
        batches = [network(batch) for batch in images.split(_PROBE_BATCH)]
    except InputError:
        raise
    except Exception as error:  # A user's code can raise anything.
        shape = tuple(images.shape[1:])
        raise InputError(f"{factory} cannot take images of shape {shape}: {error}") from error
    return torch.cat(batches)


def _class_order_doubts(
    factory: str, scores: Tensor, probe: Examples, names: tuple[str, ...]
) -> list[str]:
    """We sort numbered classes by value, but torchvision's ImageFolder sorts them as text."""
    if scores.shape[1] != len(names) or not are_numbers(names):
        return []
    order = [sorted(names).index(name) for name in names]
    theirs, predicted = torch.tensor(order)[probe.classes], scores.argmax(1)
    differ = theirs != probe.classes
    as_numbers, as_text = (int((predicted == c)[differ].sum()) for c in (probe.classes, theirs))
    total = int(differ.sum())
    if not total or as_numbers > max(total / 2, as_text):
        return []
    return [
        f"The class order of {factory} may be ImageFolder's ({', '.join(sorted(names)[:12])}), "
        f"but its logits are read in numerical order. Of {total} training images on which the "
        f"orders differ, it gets {as_text} right in that order and {as_numbers} in ours. If so, "
        f"make it return logits[:, {order}]."
    ]
