"""Learned centres, trained on their certificate, for the library."""

import math
from typing import Any

import torch

from advsimple.arguments import as_classes, as_images, as_points, require_positive
from advsimple.data.dataset import Examples, stratified_order
from advsimple.errors import InputError
from advsimple.methods.prototypes import Prototypes
from advsimple.models.kernel import KernelClassifier
from advsimple.models.multiclass import OneVsRest
from advsimple.runtime.devices import pick_device
from advsimple.training.prototypes import train_prototypes

# MNIST's settings, relative to a pixel's standard deviation and to the total variance.
_RATE, _TEMPERATURE = 0.04, 0.025
_EXAMPLES_PER_CENTRE, _MOST_CENTRES, _CENTRES_PER_CLASS = 20, 3000, 4
_EPOCHS, _FEWEST_STEPS, _BATCH = 15, 600, 256
_VARIANCE_EXAMPLES = 2000
# Fewer examples need a softer loss, or the centres fit each one.
_MANY_EXAMPLES = 50_000


def fit_robust(
    x: Any,
    y: Any,
    eps: float,
    *,
    norm: str = "l2",
    box: bool = True,
    seed: int = 0,
    device: str | torch.device = "auto",
    **keys: Any,
) -> KernelClassifier | OneVsRest:
    """Fit an RBF classifier that `certify` can prove robust within `eps`.

    Its centres are trained on its certificate. docs/method.md describes the method, which goes
    beyond the thesis.

    Args:
        x: Examples (N, ...).
        y: Their labels.
        eps: The radius to train for.
        norm: "l2" or "linf".
        box: Whether inputs and their perturbations lie in [0, 1].
        seed: It decides all randomness. The caller's generators are left as they were.
        device: Where to fit: "auto", "cpu" or "cuda".
        **keys: Those of the method `prototypes`, such as `centres` and `epochs`.

    Returns:
        A torch model on the device of `x`, with one score for two classes, and otherwise a score
        for each. Its `report` holds the settings used.
    """
    require_positive(eps=eps)
    points = (as_images(x) if box else as_points(x)).float()
    examples = _examples(points.cpu(), as_classes(y, len(points)).cpu(), seed)
    count, pixels = len(examples), points[0].numel()
    variance = float(examples.pixels[:_VARIANCE_EXAMPLES].var(0).sum())
    if not 0 < variance < math.inf:
        raise InputError("the examples must differ, and by less than float32 can square")
    fewest, batch = _CENTRES_PER_CLASS * len(examples.classes.unique()), min(_BATCH, count)
    defaults = {
        "centres": max(min(count // _EXAMPLES_PER_CENTRE, _MOST_CENTRES), fewest),
        "batch_size": batch,
        "epochs": max(_EPOCHS, _FEWEST_STEPS / (count // batch)),
        "rate": _RATE * math.sqrt(variance / pixels),
        "temperature": _TEMPERATURE * variance * max(1, _MANY_EXAMPLES / count) ** 0.25,
        **{"tail": 0.05, "recycle": True, "warm_up": 0.3},
    }
    given = {"eps": float(eps), "norm": norm, "box": box, "seed": seed}
    options = Prototypes.read(defaults | keys | given, "fit_robust")
    if unused := keys.keys() & {"train_size", "validation_size"}:
        raise InputError(f"fit_robust trains on all of x, and takes no {min(unused)}")
    if (options.warp or options.shift or options.flip) and not (points.ndim == 4 and box):
        raise InputError("warp, shift and flip need images in [0, 1], shaped (N, C, H, W)")
    # Training seeds the global generators.
    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng([]):
        model = train_prototypes(examples.to(pick_device(device)), options)
    model.report["settings"] = options.model_dump(mode="json")
    return model.to(points.device).eval()


def _examples(points: torch.Tensor, labels: torch.Tensor, seed: int) -> Examples:
    """Shuffle, since the first examples set the scale and the centres."""
    found = labels.unique().tolist()
    if found != [-1, 1] and (len(found) < 2 or found != list(range(len(found)))):
        raise InputError(
            f"labels must be -1 and +1, or all of 0 to K - 1 for K >= 2 classes, not {found[:10]}"
        )
    order = stratified_order(labels, seed)
    return Examples(points[order], labels[order], (1,) if len(found) == 2 else ())
