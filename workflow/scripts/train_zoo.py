"""Store a published RobustBench network as one of our models."""

from pathlib import Path

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.models.network import NetworkClassifier
from advsimple.models.zoo import load_zoo_model


def train(task: TorchJob) -> Storable:
    name, norm = task.settings["name"], task.settings["norm"]
    network = load_zoo_model(name, norm, Path(task.job.site["checkpoint_dir"]))
    origin = {"architecture": "zoo", "name": name, "norm": norm}
    return NetworkClassifier(origin, network, task.dataset.train.positive)


if __name__ == "__main__":
    run_training(train)
