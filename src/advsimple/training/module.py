"""A user's own network, which comes trained."""

from advsimple.methods.module import Module
from advsimple.models.custom import wrap_module
from advsimple.models.network import NetworkClassifier
from advsimple.training.data import TrainingData


def fit(data: TrainingData, options: Module) -> NetworkClassifier:
    return wrap_module(
        options.factory,
        options.arguments,
        options.weights,
        data.dataset,
        options.mean,
        options.std,
        options.class_order,
    )
