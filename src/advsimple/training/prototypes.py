"""RBF classifiers with learned centres, trained against an attack or on their certificate."""

import math
from typing import Any

import torch
from torch import Tensor

from advsimple.arguments import as_examples, as_norm, as_radius, find_classes
from advsimple.data.dataset import Examples, stratified_order
from advsimple.errors import InputError
from advsimple.methods.robust_kernels import Prototypes
from advsimple.models.base import ClosedForm
from advsimple.runtime.devices import pick_device, seeded
from advsimple.storage.checkpoint import Checkpoint
from advsimple.threat import Threat
from advsimple.training.adversarial import warmed_radius, worst_points
from advsimple.training.centres import NEGLIGIBLE, Centres, bandwidth, class_centres
from advsimple.training.certified_loss import certified_loss
from advsimple.training.data import TrainingData
from advsimple.training.loop import Batch, descend, step_count

# During this part of training, idle centres are moved next to busy ones. The gap between an idle
# and a busy centre is then this share of the images' standard deviation.
_RECYCLING, _JITTER = (0.1, 0.75), 0.08
# Between two such moves, training sees this many images per centre, to find the idle centres.
_IMAGES_PER_MOVE = 20
# MNIST's settings, relative to a pixel's standard deviation and to the total variance.
_RATE, _TEMPERATURE = 0.04, 0.025
_EXAMPLES_PER_CENTRE, _MOST_CENTRES, _CENTRES_PER_CLASS = 20, 3000, 4
_EPOCHS, _FEWEST_STEPS, _BATCH = 15, 600, 256
_VARIANCE_EXAMPLES = 2000
# Fewer examples need a softer loss, or the centres fit each one.
_MANY_EXAMPLES = 50_000
# Behind the curve, these scale the centres' first distance from their mean, the offsets' learning
# rate, and the squared bandwidth once training ends. They were chosen on MNIST's validation images.
_CURVED_START, _CURVED_OFFSETS, _CURVED_WIDTH = 0.6, 3.0, 1 / 3


def fit(data: TrainingData, options: Prototypes) -> ClosedForm:
    return train_prototypes(data.train, options, data.checkpoint)


def train_prototypes(
    examples: Examples, options: Prototypes, checkpoint: Checkpoint | None = None
) -> ClosedForm:
    model = Centres(*class_centres(examples, options.centres, options.curve))
    spread, speed, narrowing = bandwidth(examples, 1), 1.0, 1.0
    if options.curve:
        model.centres.data.mul_(_CURVED_START)
        speed, narrowing = _CURVED_OFFSETS, _CURVED_WIDTH**0.5
    first_sigma, last_sigma = (
        spread * width**0.5 for width in (options.first_width, options.width)
    )
    # Offsets are squared distances.
    rates = (model.centres, options.rate), (model.offsets, options.rate * spread / 2 * speed)
    groups = [{"params": [parameter], "lr": rate} for parameter, rate in rates]
    adam = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    steps = step_count(len(examples), options)
    period = max(2, _IMAGES_PER_MOVE * len(model.labels) // options.batch_size)

    def loss(batch: Batch) -> Tensor:
        x, y, step = batch.images.flatten(1), batch.labels, int(batch.progress * steps)
        if options.sharpen != 1:
            warped = x[: round(options.warp * len(x))]
            warped.sub_(0.5).mul_(options.sharpen).add_(0.5).clamp_(0, 1)
        sigma = first_sigma * (last_sigma / first_sigma) ** batch.progress
        eps = warmed_radius(options.radius, batch.progress * 0.1 / options.warm_up)
        if options.objective == "attack":
            return _attacked_loss(model, x, y, sigma, eps, options)
        due = step % period == period - 1 and _RECYCLING[0] < batch.progress < _RECYCLING[1]
        if options.recycle and due:
            model.recycle(adam, _JITTER * spread, batch.generator)
        return certified_loss(model, x, y, sigma, eps, options) / len(x)

    descend(model, [adam], loss, examples, options, checkpoint)
    return model.classifier(last_sigma * narrowing, options.bits, options.curve)


def _attacked_loss(
    model: Centres, x: Tensor, y: Tensor, sigma: float, eps: float, options: Prototypes
) -> Tensor:
    attacked = worst_points(
        lambda z: model.log_odds(z, y, sigma), x, torch.ones_like(y), eps, options
    )
    margin = model.log_odds(attacked, y, sigma) * sigma**2 / 4 / options.temperature
    return torch.sigmoid(-margin.clamp(-NEGLIGIBLE, NEGLIGIBLE)).mean()


def fit_robust(
    x: Any,
    y: Any,
    eps: Any,
    *,
    norm: Any = "l2",
    box: Any = True,
    seed: int = 0,
    curve: bool = False,
    device: str | torch.device = "auto",
    **keys: Any,
) -> ClosedForm:
    """Fit an RBF classifier that `certify` can prove robust within `eps`.

    Its centres are trained on its certificate. docs/method.md describes the method, which goes
    beyond the thesis.

    Args:
        x: Examples (N, ...).
        y: Their labels. Scores follow the classes' sorted order.
        eps: The radius to train for.
        norm: "l2" or "linf".
        box: The bounds on the inputs, as in `certify`. Training makes use only of [0, 1].
        seed: The seed of all random draws. The caller's generators are left as they were.
        curve: First pass each value through a curve that is flat at 0 and at 1. This helps if most
            values lie at those ends, as in handwriting.
        device: Where to fit: "auto", "cpu" or "cuda".
        **keys: Config keys of the method `prototypes`, such as `centres` and `epochs`.

    Returns:
        A torch model on the device of `x`, with one score for two classes, and otherwise a score
        for each. Its `report` holds the settings used.
    """
    eps, norm = as_radius(eps, positive=True), as_norm(norm)
    points, bounds = as_examples(x, box)
    Threat(norm, bounds or False).require_radius(eps, points[0].numel())
    points, box = points.float(), bounds is not None and bounds.is_unit
    classes, labels = find_classes(y, len(points))
    if len(classes) < 2:
        raise InputError(f"labels must be of two or more classes, not only {classes[0]!r}")
    # Shuffled, since the first examples set the scale and the centres.
    order = stratified_order(labels, seed)
    examples = Examples(points.cpu()[order], labels[order], (1,) if len(classes) == 2 else ())
    count, pixels = len(examples), points[0].numel()
    variance = float(examples.pixels[:_VARIANCE_EXAMPLES].var(0).sum())
    if not 0 < variance < math.inf:
        raise InputError("the examples in x must differ, and their variance must fit in float32")
    fewest, batch = _CENTRES_PER_CLASS * len(examples.classes.unique()), min(_BATCH, count)
    defaults = {
        "centres": max(min(count // _EXAMPLES_PER_CENTRE, _MOST_CENTRES), fewest),
        "batch_size": batch,
        "epochs": max(_EPOCHS, _FEWEST_STEPS / (count // batch)),
        "rate": _RATE * math.sqrt(variance / pixels),
        "temperature": _TEMPERATURE * variance * max(1, _MANY_EXAMPLES / count) ** 0.25,
        **{"tail": 0.05, "recycle": True, "warm_up": 0.3},
    }
    given = {"eps": eps, "norm": norm, "box": box, "seed": seed, "curve": curve}
    options = Prototypes.read(defaults | keys | given, "fit_robust")
    if unused := keys.keys() & {"train_size", "validation_size"}:
        raise InputError(f"fit_robust trains on all of x, and takes no {min(unused)}")
    if (options.warp or options.shift or options.flip) and not (points.ndim == 4 and box):
        raise InputError("warp, shift and flip need images in [0, 1], shaped (N, C, H, W)")
    if options.curve and not (points.min() >= 0 and points.max() <= 1):
        raise InputError("curve needs values in [0, 1], since it is flat outside. Rescale x.")
    device = pick_device(device)
    # Training reseeds torch's global generators, and `seeded` restores them afterwards.
    with torch.inference_mode(False), torch.enable_grad(), seeded(seed, device):
        model = train_prototypes(examples.to(device), options)
    model.remember(x, classes, bounds)
    model.report["settings"] = options.model_dump(mode="json")
    return model.to(points.device).eval()
