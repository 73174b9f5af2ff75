"""Train adversarially on fixed features (section 4.6.1)."""

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.training.adversarial import train_adversarially


def train(task: TorchJob) -> Storable:
    return train_adversarially(task.train, task.settings, task.checkpoint)


if __name__ == "__main__":
    run_training(train)
