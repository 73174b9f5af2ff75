"""A user's own network as a classifier of a data set.

An `order` is a list that holds, for each class, the index of its logit.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn

from advsimple.data.dataset import Dataset, Examples, are_numbers
from advsimple.errors import InputError
from advsimple.models.network import NetworkClassifier, Snapshot, index_on
from advsimple.models.outputs import in_unit_range, logits_of, parts_of, predictions, scores_in
from advsimple.models.weights import load_state, load_weights
from advsimple.runtime.user_code import load_callable

__all__ = ["load_weights", "wrap_module"]
_FEWEST_PROBES, _PROBES_PER_CLASS, _MOST_PROBES = 256, 8, 2048
_BATCH = 16
Channels = float | Sequence[float] | None


class Adapter(nn.Module):
    """Normalises the images, and returns logits in the data set's order of classes.

    The scores are the output's `part`. `softmax` and `sigmoid` say that they are probabilities.
    Class k's score is in column `order[k]`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        network: nn.Module,
        mean: Sequence[float] = (0,),
        std: Sequence[float] = (1,),
        part: int | str | None = None,
        softmax: bool = False,
        sigmoid: bool = False,
        order: list[int] | None = None,
    ) -> None:
        super().__init__()
        self.inner, self.part, self.order = network, part, order
        self.gives_probabilities = softmax or sigmoid
        for name, values in (("mean", mean), ("std", std)):
            shape = (-1, 1, 1) if len(values) > 1 else ()
            self.register_buffer(name, torch.tensor(values).float().view(shape), persistent=False)

    def output(self, images: Tensor) -> Any:
        return self.inner((images - self.mean) / self.std)

    def forward(self, images: Tensor) -> Tensor:
        def run() -> Tensor:
            return scores_in(self.output(images), len(images), self.part)

        scores = logits_of(run, images.dtype) if self.gives_probabilities else run()
        return scores if self.order is None else scores[:, index_on(scores.device, *self.order)]

    # A parent module skips its children's own `eval` and `load_state_dict`, so call those here.

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        (self.inner.train if mode else self.inner.eval)()
        return self

    def load_state_dict(self, state: Mapping[str, Tensor]) -> None:  # type: ignore[override]
        load_state(self.inner, {key.removeprefix("inner."): value for key, value in state.items()})


def build_custom(factory: str, arguments: dict[str, Any]) -> nn.Module:
    build = load_callable(factory)
    try:
        network = build(**arguments)
    except Exception as error:
        raise InputError(f"{factory} fails with the arguments {arguments} ({error!r}).") from error
    if not isinstance(network, nn.Module):
        raise InputError(f"{factory} returned {type(network).__name__}, not a torch.nn.Module")
    return network


def rebuild(origin: dict[str, Any]) -> nn.Module:
    network = build_custom(origin["factory"], origin["arguments"])
    return Adapter(network, **origin["adapter"]) if "adapter" in origin else network


def wrap_module(
    factory: str,
    arguments: dict[str, Any] | None,
    weights: str | Path | None,
    dataset: Dataset,
    mean: Channels = None,
    std: Channels = None,
    class_order: Sequence[int | str] | None = None,
    weights_key: str | None = None,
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
        weights_key: Where in the checkpoint the weights are, as `key` of `load_weights`.

    Returns:
        The classifier that the workflow would attack, in eval mode. Its `report["warnings"]` says
        whether the network got no weights.
    """
    names = dataset.class_names
    size = min(max(_FEWEST_PROBES, _PROBES_PER_CLASS * len(names)), _MOST_PROBES)
    probe = dataset.draw(size, seed=0) if len(dataset.train) else dataset.test[:size]
    settings = _normalisation(mean, std, channels=probe.pixels.shape[1])
    network = build_custom(factory, arguments or {})
    if weights:
        load_weights(network, weights, weights_key, is_normalised=bool(settings))
    network.eval()

    state = Snapshot(network)
    found, scores = find_scores(Adapter(network, **settings), probe, len(names), factory)
    settings |= found
    adapter, images = Adapter(network, **settings), probe[:_BATCH].images()
    state.require_steady(lambda: run_on(adapter, images, factory))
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
    right, is_ordered = _right(scores, probe, len(names)), class_order or "order" in settings
    if scores.shape[1] <= 2 and not is_ordered and clearly_better(~right, right):
        raise InputError(
            f"{factory} gets {right.sum()} of {len(right)} images right, so its two classes seem "
            "swapped. Set its `class_order`, or the data set's `positive`."
        )

    origin = {"architecture": "custom", "factory": factory, "arguments": arguments or {}}
    model = NetworkClassifier(origin | {"adapter": settings}, Adapter(network, **settings), *sides)
    make_storable(model, images, factory)
    model.report["warnings"] = []
    if not weights and list(network.parameters()):
        note = f"{factory} has no `weights`, so it is untrained unless it loads its own."
        logging.getLogger("advsimple").warning("%s", note)
        model.report["warnings"] = [note]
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

    def parts_on(images: Tensor) -> dict[Any, Tensor]:
        output, count = adapter.output(images), len(images)
        keys = parts_of(output, count) if isinstance(output, tuple | list) else [None]
        return {key: scores_in(output, count, key) for key in keys}

    batches = probe.images().split(_BATCH)
    outputs = [run_on(parts_on, images, factory) for images in batches]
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
    elif in_unit_range(scores):
        # A logit may stay in [0, 1] on real images, but not on ones far outside the pixel range.
        noise = torch.randn(batches[0].shape, generator=torch.Generator().manual_seed(0))
        wild = run_on(parts_on, 1000 * noise, factory)[part]
        settings["sigmoid"] = in_unit_range(wild)
    return {name: value for name, value in settings.items() if value}, scores


def make_storable(model: NetworkClassifier, images: Tensor, factory: str) -> None:
    """Choose whether to save `model` in eval or training mode, so that its scores survive.

    Every attack runs on a reopened copy, and some layers change their weights with their mode.
    """
    expected, again = (run_on(model.network, images, factory) for _ in range(2))
    if not torch.allclose(expected, again, equal_nan=True):
        return  # The network draws noise from outside torch, so no copy can be compared with it.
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
        f"{factory} is another network once it is saved and built again ({cause}). Keep every "
        "tensor that the network uses in its state_dict, and let train() undo eval()."
    )


def _right(scores: Tensor, probe: Examples, classes: int) -> np.ndarray:
    """Say which images the scores get right. One or two scores are judged on the binary task."""
    truth = probe.classes if scores.shape[1] == classes else probe.signs() > 0
    return (predictions(scores) == truth).numpy()


def stated_order(class_order: Sequence[int | str], names: Sequence[str]) -> list[int]:
    stated = [str(name) for name in class_order]
    if sorted(stated) != sorted(names):
        raise InputError(
            f"class_order must name each of the data set's classes once ({', '.join(names)}), "
            f"not {', '.join(stated)}."
        )
    return [stated.index(name) for name in names]


def evident_order(
    predicted: np.ndarray, classes: np.ndarray, names: Sequence[str], factory: str
) -> list[int]:
    """Return the data set's order, or another common order that the predictions clearly follow.

    Predictions that clearly follow any other order are refused.
    """
    order = list(range(len(names)))
    for reason, usual in _usual_orders(names).items():
        if clearly_better(predicted == np.take(usual, classes), predicted == classes):
            logging.getLogger("advsimple").warning("%s's logits are read %s.", factory, reason)
            order = usual
    # With two classes, a network that swaps them looks just like a bad network.
    if len(names) > 2:
        # The best order is fitted to half of the images, and judged on the other half.
        half, counts = len(classes) // 2, np.zeros((len(names), len(names)))
        np.add.at(counts, (classes[:half], predicted[:half]), 1)
        counts[range(len(names)), order] += 0.5
        fitted = linear_sum_assignment(counts, maximize=True)[1]
        theirs, ours = ((predicted == np.take(each, classes))[half:] for each in (fitted, order))
        if clearly_better(theirs, ours):
            raise InputError(
                f"{factory} seems to order its classes unlike the data set: of {len(ours)} "
                f"images it gets {ours.sum()} right, but {theirs.sum()} with `class_order: "
                f"[{', '.join(names[k] for k in fitted.argsort())}]`. Set `class_order` to the "
                "order of the classes in the network's training."
            )
    return order


def clearly_better(right: np.ndarray, rival: np.ndarray) -> bool:
    """Say whether `right` is mostly true, and beats `rival` by 3 deviations in a sign test."""
    wins, losses = (right & ~rival).sum(), (rival & ~right).sum()
    return bool(right.mean() > 0.5 and wins - losses > 3 * np.sqrt(wins + losses))


def _usual_orders(names: Sequence[str]) -> dict[str, list[int]]:
    if not are_numbers(names):
        return {}
    orders = {"with the classes sorted as text, as by ImageFolder": sorted(names)}
    if list(map(int, names)) == list(range(1, 11)):
        orders["with the class 10 first, as SVHN's zero"] = [names[-1], *names[:-1]]
    return {reason: stated_order(theirs, names) for reason, theirs in orders.items()}
