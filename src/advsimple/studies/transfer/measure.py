"""Each model under the attack on each other model, and how well their gradients align."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from advsimple.attacks.ledger import fingerprints, normal
from advsimple.attacks.pgd import THESIS_STEPS, thesis_examples
from advsimple.attacks.victim import Victim, margin_of
from advsimple.data.dataset import thesis_order
from advsimple.pipeline.jobs.torch_job import Pieces, TorchJob, piece_size
from advsimple.pipeline.plan.job import JobContext
from advsimple.runtime.devices import full_precision
from advsimple.storage.frames import write_frame
from advsimple.studies.transfer.study import TransferRun
from advsimple.threat import Threat


def measure(
    context: JobContext, options: TransferRun, data: Path, models: dict[str, Path], transfer: Path
) -> None:
    """Models are loaded one at a time, since together they might not fit on the device."""
    job, threat = TorchJob(context, options, data), Threat(options.norm)
    test, pieces = job.test(options.size), Pieces(job.checkpoint)
    x, y, shape = test.images().flatten(1), test.labels(), test.pixels.shape[1:]
    noise = normal(fingerprints(x), x.shape[1], options.seed, "transfer").to(x)
    # For each source of an attack: the attacked images, and the direction of the first step.
    sources = {
        "clean": (x, torch.full_like(x, torch.nan)),
        "noise": (threat.furthest(x, noise, options.eps), noise),
    }

    def attack(victim: Victim, rows: np.ndarray) -> dict[str, Tensor]:
        problem = x[rows[0] : rows[-1] + 1], y[rows[0] : rows[-1] + 1]
        return {
            "images": thesis_examples(victim, threat, *problem, options.eps),
            "descent": victim.descent(*problem, "cross_entropy")[2],
        }

    frames, index = [], thesis_order(len(job.dataset.test))[: len(test)]
    with full_precision(job.device), torch.no_grad():
        for name, path in models.items():
            victim = Victim(job.load(path), shape)
            size = piece_size(victim.model, test[:1].images(), THESIS_STEPS, blocks=1)
            found = pieces.run(name, np.arange(len(x)), size, partial(attack, victim))
            sources[name] = x.new_tensor(found["images"]), x.new_tensor(found["descent"])
        for target, path in models.items():
            victim = Victim(job.load(path), shape)
            for source, (images, descent) in sources.items():
                columns = {
                    "index": index,
                    "correct": (margin_of(victim.scores(images), y) > 0).cpu(),
                    "cosine": F.cosine_similarity(descent, sources[target][1]).float().cpu(),
                }
                frames.append(pd.DataFrame(columns).assign(source=source, target=target))
    write_frame(transfer, pd.concat(frames), job.provenance)
    job.checkpoint.discard()
