"""RBF classifiers with learned centres, trained against an attack or on their certificate."""

import torch
from torch import Tensor

from advsimple.data.dataset import Examples
from advsimple.methods.prototypes import Prototypes
from advsimple.models.kernel import KernelClassifier
from advsimple.models.multiclass import OneVsRest
from advsimple.storage.checkpoint import Checkpoint
from advsimple.training.centre_model import NEGLIGIBLE, Centres
from advsimple.training.centres import bandwidth, class_centres
from advsimple.training.certified_loss import certified_loss
from advsimple.training.data import TrainingData
from advsimple.training.loop import Batch, descend, step_count
from advsimple.training.robust_loss import warmed_radius, worst_points

# Unused centres are moved next to busy ones during this part of training. The gap between the two
# is this share of the images' standard deviation.
_RECYCLING, _JITTER = (0.1, 0.75), 0.08
# Training images for each centre between two such moves: enough to tell which are unused.
_IMAGES_PER_MOVE = 20


def fit(data: TrainingData, options: Prototypes) -> KernelClassifier | OneVsRest:
    return train_prototypes(data.train, options, data.checkpoint)


def train_prototypes(
    examples: Examples, options: Prototypes, checkpoint: Checkpoint | None = None
) -> KernelClassifier | OneVsRest:
    model, spread = Centres(*class_centres(examples, options.centres)), bandwidth(examples, 1)
    first_sigma, last_sigma = (
        spread * width**0.5 for width in (options.first_width, options.width)
    )
    # Offsets are squared distances.
    rates = (model.centres, options.rate), (model.offsets, options.rate * spread / 2)
    groups = [{"params": [parameter], "lr": rate} for parameter, rate in rates]
    adam = torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
    steps = step_count(len(examples), options)
    period = max(2, _IMAGES_PER_MOVE * len(model.labels) // options.batch_size)

    def loss(batch: Batch) -> Tensor:
        x, y, step = batch.images.flatten(1), batch.labels, int(batch.progress * steps)
        sigma = first_sigma * (last_sigma / first_sigma) ** batch.progress
        eps = warmed_radius(options.radius, batch.progress * 0.1 / options.warm_up)
        if options.objective == "attack":
            return _attacked_loss(model, x, y, sigma, eps, options)
        due = step % period == period - 1 and _RECYCLING[0] < batch.progress < _RECYCLING[1]
        if options.recycle and due:
            model.recycle(adam, _JITTER * spread, batch.generator)
        return certified_loss(model, x, y, sigma, eps, options) / len(x)

    descend(model, [adam], loss, examples, options, checkpoint)
    return model.classifier(last_sigma, examples, options.bits)


def _attacked_loss(
    model: Centres, x: Tensor, y: Tensor, sigma: float, eps: float, options: Prototypes
) -> Tensor:
    attacked = worst_points(
        lambda z: model.log_odds(z, y, sigma), x, torch.ones_like(y), eps, options
    )
    margin = model.log_odds(attacked, y, sigma) * sigma**2 / 4 / options.temperature
    return torch.sigmoid(-margin.clamp(-NEGLIGIBLE, NEGLIGIBLE)).mean()
