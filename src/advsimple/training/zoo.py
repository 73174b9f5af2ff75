"""A network of RobustBench, which comes trained."""

from advsimple.methods.zoo import Zoo
from advsimple.models.network import NetworkClassifier
from advsimple.models.published.zoo import load_zoo_model
from advsimple.training.data import TrainingData


def fit(data: TrainingData, options: Zoo) -> NetworkClassifier:
    network = load_zoo_model(options.name, options.norm, data.checkpoint_dir)
    origin = {"architecture": "zoo", "name": options.name, "norm": options.norm}
    train = data.dataset.train
    return NetworkClassifier(origin, network, train.positive, train.negative)
