"""Train logistic regression, with C chosen on validation."""

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.training.classical import select_logistic


def train(task: TorchJob) -> Storable:
    images, y = task.drawn.images(), task.drawn.signs()
    return select_logistic(images, y, task.settings["C"], task.held_out)


if __name__ == "__main__":
    run_training(train)
