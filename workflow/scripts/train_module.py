"""Store a user's own network as one of our models."""

from torch_job import TorchJob, run_training

from advsimple.errors import InputError
from advsimple.models.base import Storable
from advsimple.models.custom import load_weights
from advsimple.models.network import NetworkClassifier, build_network


def train(task: TorchJob) -> Storable:
    factory, classes = task.settings["factory"], len(task.dataset.class_names)
    origin = {"architecture": "custom", "factory": factory, "arguments": task.settings["arguments"]}
    network = build_network(origin).eval()
    if task.settings["weights"]:
        load_weights(network, task.settings["weights"])
    images = task.dataset.train[:2].images()
    try:
        outputs = network(images).shape[1:].numel()
    except RuntimeError as error:
        shape = tuple(images.shape[1:])
        raise InputError(f"{factory} cannot take images of shape {shape}: {error}") from error
    if outputs not in (1, 2, classes):
        raise InputError(f"{factory} gives {outputs} scores an image, not 1, 2 or {classes}")
    positive = task.dataset.train.positive if outputs == classes else [1]
    return NetworkClassifier(origin, network, positive)


if __name__ == "__main__":
    run_training(train)
