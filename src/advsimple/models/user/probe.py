"""Try a user's network on some images, to learn what it returns and whether it can be stored."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.data.dataset import Examples
from advsimple.errors import InputError
from advsimple.models.network import NetworkClassifier
from advsimple.models.scores import scores_in
from advsimple.models.user.adapter import Adapter
from advsimple.models.user.class_order import clearly_better

_BATCH = 16


@torch.no_grad()
def run_on(network: Callable[[Tensor], Any], images: Tensor, factory: str) -> Any:
    """Run the network under a fixed seed, so that a random one can be compared with its copy."""
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            return network(images)
    except InputError:
        raise
    except Exception as error:  # A user's code can raise anything.
        shape = tuple(images.shape[1:])
        raise InputError(f"{factory} cannot take images of shape {shape}: {error}") from error


def find_scores(
    adapter: Adapter, probe: Examples, classes: int, factory: str
) -> tuple[dict[str, Any], Tensor]:
    """Return the adapter's settings that say where and what the scores are, and those scores."""
    batches = probe.images().split(_BATCH)
    outputs = [_parts(run_on(adapter.output, x, factory), len(x)) for x in batches]
    parts = {index: torch.cat([output[index] for output in outputs]) for index in outputs[0]}
    widths = sorted({classes, *((1, 2) if probe.positive else ())})
    fitting = [index for index, scores in parts.items() if scores.shape[1] in widths]
    if not fitting:
        allowed = ", ".join(map(str, widths[:-1])) + " or " * (len(widths) > 1) + str(classes)
        raise InputError(
            f"{factory} gives {next(iter(parts.values())).shape[1]} scores an image, not "
            f"{allowed}. Build it for the data set's classes, for example with "
            f"`arguments: {{num_classes: {classes}}}`."
        )
    # Features can be as many as the classes, so the labels have to tell them from the scores.
    part, right = fitting[0], {index: _right(parts[index], probe, classes) for index in fitting}
    for index in fitting[1:]:
        part = index if clearly_better(right[index], right[part]) else part
    scores, settings = parts[part], {"part": part}
    if scores.shape[1] > 1:
        settings["softmax"] = bool(scores.min() >= 0 and (scores.sum(1) - 1).abs().max() < 1e-4)
    elif _in_unit_interval(scores):
        # A logit may stay in [0, 1] on real images, but not on ones far outside the pixel range.
        noise = torch.randn(batches[0].shape, generator=torch.Generator().manual_seed(0))
        wild = _parts(run_on(adapter.output, 1000 * noise, factory), len(noise))[part]
        settings["sigmoid"] = _in_unit_interval(wild)
    return {name: value for name, value in settings.items() if value}, scores


def make_storable(model: NetworkClassifier, images: Tensor, factory: str) -> None:
    """Choose the mode to save `model` in, such that it gives the same scores once reopened.

    Every attack runs on a reopened copy, and some layers change their weights with their mode.
    """
    expected, again = (run_on(model.network, images, factory) for _ in range(2))
    if not torch.allclose(expected, again, equal_nan=True):
        return  # Its noise does not come from torch, so no copy can be compared with it.
    cause, tolerance = "its scores change", 1e-4 * float(expected.nan_to_num(0, 0, 0).abs().max())
    for in_training_mode in (False, True):
        model.origin["saved_in_training_mode"] = in_training_mode
        try:
            state = {name: tensor.clone() for name, tensor in model.eval().state_dict().items()}
            reopened = NetworkClassifier.restore(model.describe(), state).eval()
            # An attack asks for eval mode once more.
            found = (run_on(each.eval().network, images, factory) for each in (model, reopened))
            if all(torch.allclose(each, expected, 0, tolerance, equal_nan=True) for each in found):
                return
        except Exception as error:  # A user's code can raise anything.
            cause = f"{error!r:.200}"
    raise InputError(
        f"{factory} is another network once it is saved and built again ({cause}). Keep all that "
        "it depends on in its state_dict, and let train() undo eval()."
    )


def seems_swapped(scores: Tensor, probe: Examples, classes: int) -> bool:
    """Say whether one or two scores clearly favour the wrong answer."""
    right = _right(scores, probe, classes)
    return scores.shape[1] <= 2 and clearly_better(~right, right)


def _parts(output: Any, count: int) -> dict[int, Tensor]:
    """Return whatever may be the scores, by its index in a tuple."""
    if isinstance(output, tuple | list) and not hasattr(output, "logits"):
        parts = {
            index: scores_in(part, count)
            for index, part in enumerate(output)
            if isinstance(part, Tensor) and part.is_floating_point()
            if part.shape[2:].numel() == 1 and part.numel() % count == 0
        }
        if parts:
            return parts
    return {0: scores_in(output, count)}


def _right(scores: Tensor, probe: Examples, classes: int) -> np.ndarray:
    if scores.shape[1] == classes:
        return (scores.argmax(1) == probe.classes).numpy()
    threshold = 0.5 * _in_unit_interval(scores) if scores.shape[1] == 1 else scores[:, 0]
    return ((scores[:, -1] > threshold) == (probe.signs() > 0)).numpy()


def _in_unit_interval(scores: Tensor) -> bool:
    return not ((scores < 0) | (scores > 1)).any()
