"""What the scripts that train or attack share: their device, data, checkpoint and provenance."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from gpu import claim_device
from job import Job, run

from advsimple.data.dataset import Dataset, Examples, load_dataset
from advsimple.models.base import Storable
from advsimple.models.save import save_model
from advsimple.storage.arrays import read_header
from advsimple.storage.checkpoint import Checkpoint

# Validation never takes more than this share of the training images.
_LARGEST_VALIDATION_SHARE = 0.2


class TorchJob:
    """A job whose first input is a data set."""

    def __init__(self, job: Job) -> None:
        self.job, self.settings = job, job.settings
        self.device = claim_device(job.site.get("device", "auto"))
        self.memory_gb: float = job.site.get("memory_gb", 8.0)
        self.dataset: Dataset = load_dataset(job.inputs[0])
        torch.manual_seed(self.settings.get("seed", 0))
        torch.backends.cudnn.benchmark = True
        threads = torch.get_num_threads()
        logging.getLogger("advsimple").info("Running on %s, threads: %d", self.device, threads)

    @cached_property
    def drawn(self) -> Examples:
        """The seed's training images, on the device. The validation images come first."""
        size, seed = self.settings["train_size"], self.settings["seed"]
        return self.dataset.draw(size, seed).to(self.device)

    @property
    def held_out(self) -> int:
        largest = max(2, int(_LARGEST_VALIDATION_SHARE * len(self.drawn)))
        return min(self.settings["validation_size"], largest)

    @property
    def train(self) -> Examples:
        return self.drawn[self.held_out :]

    @property
    def validation(self) -> Examples:
        return self.drawn[: self.held_out]

    def test(self, size: int | None) -> Examples:
        return self.dataset.test[:size].to(self.device)

    @cached_property
    def checkpoint(self) -> Checkpoint:
        output = self.job.outputs[0]
        interval = self.job.site.get("checkpoint_seconds", 30)
        return Checkpoint(output.with_name(f".{output.name}.checkpoint"), self.job.key, interval)

    @property
    def provenance(self) -> dict[str, Any]:
        return self.job.provenance | {
            "data_checksum": read_header(self.job.inputs[0])["checksum"],
            "device": self.device.type,
            "threads": torch.get_num_threads(),
        }


def run_training(train: Callable[[TorchJob], Storable]) -> None:
    def main(job: Job) -> None:
        task = TorchJob(job)
        model = train(task)
        if "train_size" in task.settings:
            model.report["training_images"] = len(task.drawn)
        save_model(model, job.outputs[0], task.provenance)
        task.checkpoint.discard()

    run(main)
