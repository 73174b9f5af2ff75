"""A network that comes trained, from a checkpoint on disk or at an address."""

from pathlib import Path

from advsimple.methods.module import Module
from advsimple.models.custom import wrap_module
from advsimple.models.network import NetworkClassifier
from advsimple.models.published.checksum import require_checkpoint
from advsimple.training.data import TrainingData


def fit(data: TrainingData, options: Module) -> NetworkClassifier:
    weights: str | Path | None = options.weights
    if published := options.published:
        path = Path(data.checkpoint_dir, published.file).expanduser()
        weights = require_checkpoint(path, published.urls[0], published.sha256)
    return wrap_module(
        options.factory,
        options.arguments,
        weights,
        data.dataset,
        options.mean,
        options.std,
        options.class_order,
    )
