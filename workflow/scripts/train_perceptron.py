"""Train a perceptron."""

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.training.classical import fit_perceptron


def train(task: TorchJob) -> Storable:
    epochs, seed = max(1, round(task.settings["epochs"])), task.settings["seed"]
    return fit_perceptron(task.drawn.images(), task.drawn.signs(), epochs, seed)


if __name__ == "__main__":
    run_training(train)
