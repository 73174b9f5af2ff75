"""Find the better constant classifier on the training set."""

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.models.linear import majority_classifier


def train(task: TorchJob) -> Storable:
    return majority_classifier(task.drawn.signs(), task.drawn.pixels[0].numel())


if __name__ == "__main__":
    run_training(train)
