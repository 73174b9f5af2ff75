"""Train a small network on all the classes of a data set."""

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.models.network import NetworkClassifier, build_network
from advsimple.training.network import train_network


def train(task: TorchJob) -> Storable:
    origin = {
        "architecture": task.settings["architecture"],
        "widths": task.settings["widths"],
        "shape": list(task.train.pixels.shape[1:]),
        "classes": len(task.dataset.class_names),
    }
    network = build_network(origin).to(task.device)
    train_network(network, task.train, task.settings, task.checkpoint)
    return NetworkClassifier(origin, network, task.train.positive)


if __name__ == "__main__":
    run_training(train)
