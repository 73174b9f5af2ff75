"""A model measured as the thesis measured its own, for Table 4.2."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from advsimple.attacks.pgd import plain_pgd
from advsimple.attacks.threat import Threat
from advsimple.attacks.victim import Victim, margin_of
from advsimple.data.thesis_order import in_thesis_order
from advsimple.kernels.base import tiles
from advsimple.pipeline.config.replication import ReplicationRun
from advsimple.pipeline.jobs.torch_job import TorchJob
from advsimple.pipeline.plan.context import JobContext
from advsimple.runtime.block_sizes import sizes_for
from advsimple.runtime.devices import full_precision
from advsimple.runtime.progress import Progress
from advsimple.storage.frames import write_frame

_STEPS, _STEPS_PER_RADIUS = 20, 10


def replicate(
    context: JobContext, options: ReplicationRun, data: Path, model: Path, verdicts: Path
) -> None:
    """Only PGD's last iterate counts, even for an image that an earlier one had broken."""
    job = TorchJob(context, options, data)
    source = job.dataset.test if options.split == "test" else job.dataset.train
    examples = in_thesis_order(source, options.natural_size, options.split).to(job.device)
    victim, threat = Victim(job.load(model), examples.pixels.shape[1:]), Threat(options.norm)
    labels, attacked = examples.labels(), len(examples[: options.robust_size])
    correct, robust = np.zeros((2, len(examples)), dtype=bool)
    progress, step = Progress("the thesis's attack"), options.eps / _STEPS_PER_RADIUS
    size = sizes_for(examples.pixels).rows
    with full_precision(job.device), torch.no_grad():
        for rows in tiles(0, attacked, size) + tiles(attacked, len(examples), size):
            x, y = examples[rows].images().flatten(1), labels[rows]
            correct[rows] = (margin_of(victim.scores(x), y) > 0).cpu()
            if rows.stop <= attacked:
                last = plain_pgd(victim, threat, x, y, options.eps, _STEPS, step)
                robust[rows] = (margin_of(victim.scores(last), y) > 0).cpu()
            progress.report(f"image {rows.stop} of {len(examples)}")
    columns = {
        "label": labels.cpu(),
        "correct": correct,
        "attacked": np.arange(len(examples)) < attacked,
        "robust": robust,
    }
    write_frame(verdicts, pd.DataFrame(columns), job.provenance)
