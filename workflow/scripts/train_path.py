"""Minimise the margin-bound or the regularised loss (sections 4.6.2 and 4.6.3)."""

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.training.path import train_on_path


def train(task: TorchJob) -> Storable:
    return train_on_path(task.train, task.validation, task.settings, task.memory_gb)


if __name__ == "__main__":
    run_training(train)
