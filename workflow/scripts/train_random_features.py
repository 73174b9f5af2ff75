"""Train an SVM on random Fourier features, with C chosen on validation."""

from torch_job import TorchJob, run_training

from advsimple.models.base import Storable
from advsimple.training.features import select_feature_svm


def train(task: TorchJob) -> Storable:
    points, y = task.drawn.images().flatten(1), task.drawn.signs()
    return select_feature_svm(points, y, task.settings, task.held_out, task.memory_gb)


if __name__ == "__main__":
    run_training(train)
