"""What the jobs that train or attack share: their device, data, provenance and saved progress."""

import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.attacks.victim import is_analytic
from advsimple.data.dataset import Examples, in_thesis_order, load_dataset
from advsimple.methods.training import Draw
from advsimple.models.base import Storable
from advsimple.models.files import load_model
from advsimple.options import Options
from advsimple.pipeline.jobs.gpu import claim_device
from advsimple.pipeline.plan.job import JobContext
from advsimple.runtime.block_sizes import OPERATIONS_PER_SECOND, gradient_operations, sizes_for
from advsimple.runtime.progress import Progress
from advsimple.storage.arrays import read_header
from advsimple.storage.checkpoint import Checkpoint
from advsimple.threat import Threat
from advsimple.training.data import TrainingData

# A job can save its progress after each piece of its images. A piece's size comes from counted
# operations, so that runs repeat exactly. Only a piece that takes far too long shortens the next.
_PLANNED_SECONDS, _MOST_SECONDS = 180, 400
Columns = dict[str, np.ndarray]


class TorchJob(TrainingData):
    def __init__(self, context: JobContext, options: Options, data: Path) -> None:
        super().__init__(
            load_dataset(data),
            Draw.gather(options),
            claim_device(context.execution),
            context.execution.memory_gb,
            Checkpoint(
                context.folder / ".checkpoint", context.inputs, context.execution.checkpoint_seconds
            ),
            context.execution.checkpoint_dir,
        )
        self._context, self._options, self._data = context, options, data
        if eps := getattr(options, "eps", None):
            threat = Threat(getattr(options, "norm", "l2"))
            threat.require_radius(eps, self.dataset.test.pixels[0].numel())
        torch.manual_seed(self.draw.seed)
        logging.getLogger("advsimple").debug(
            "Running on %s, threads: %d", self.device.type, torch.get_num_threads()
        )

    @property
    def provenance(self) -> dict[str, Any]:
        return self._context.provenance(self._options) | {
            "data_checksum": read_header(self._data)["checksum"],
            "device": self.device.type,
            "threads": torch.get_num_threads(),
        }

    def test(self, size: int | None) -> Examples:
        """Return a random sample of the test images. A larger sample extends a smaller one."""
        return in_thesis_order(self.dataset.test, size).to(self.device)

    def load(self, model: Path) -> Storable:
        return load_model(model, run_factory=True).to(self.device)


def piece_size(model: nn.Module, images: Tensor, gradients: int, blocks: int = 4) -> int:
    """Return how many images like these fit in a piece, if each image takes `gradients`.

    A piece holds at most `blocks` blocks. Pass 1 if the work does not split a piece by itself.
    """
    operations = max(1, gradients * gradient_operations(model, images[:1]))
    affordable = int(_PLANNED_SECONDS * OPERATIONS_PER_SECOND[images.device.type] / operations)
    block = sizes_for(images).block
    # Each step on a kernel model reads all its centres, which only a full block repays.
    return min(max(affordable, block if is_analytic(model) else 1), blocks * block)


class Pieces:
    """The results so far of each stage of a job."""

    def __init__(self, checkpoint: Checkpoint | None = None) -> None:
        self._checkpoint, self._saved = checkpoint, (checkpoint and checkpoint.load()) or {}

    def run(
        self,
        stage: str,
        rows: np.ndarray,
        size: int,
        work: Callable[[np.ndarray], Mapping[str, Tensor | np.ndarray]],
    ) -> Columns:
        """Return the arrays that `work` gives for pieces of `rows`, joined end to end."""
        saved, prefix, progress = self._saved, f"{stage}:", Progress(stage)
        while (done := int(saved.get(stage, 0))) < len(rows):
            started, piece = time.monotonic(), rows[done : done + size]
            for name, values in work(piece).items():
                new = values.cpu().numpy() if isinstance(values, Tensor) else values
                saved[prefix + name] = np.concatenate([saved.get(prefix + name, new[:0]), new])
            saved[stage] = np.array(done + len(piece))
            if (seconds := time.monotonic() - started) > _MOST_SECONDS:
                size = max(1, int(len(piece) * _PLANNED_SECONDS / seconds))
            progress.report(f"image {saved[stage]} of {len(rows)}")
            if self._checkpoint and self._checkpoint.due():
                self._checkpoint.save(saved)
        return {key.removeprefix(prefix): saved[key] for key in saved if key.startswith(prefix)}
