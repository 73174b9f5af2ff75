"""Train an RBF classifier with learned centres."""

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.training.prototypes import train_prototypes


def train(task: TorchJob) -> Storable:
    return train_prototypes(task.train, task.settings, task.checkpoint)


if __name__ == "__main__":
    run_training(train)
