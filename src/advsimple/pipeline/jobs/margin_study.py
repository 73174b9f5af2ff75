"""Geometric and data margins, for section 4.5's open questions."""

import math
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import torch
from torch import nn

from advsimple.attacks.evaluate import evaluate
from advsimple.attacks.victim import Victim
from advsimple.data.dataset import Examples
from advsimple.kernels import RBF, Kernel, Laplace, Linear, Polynomial
from advsimple.margins.margins import functional_margin, weight_norms
from advsimple.pipeline.config.job_options import SeededMarginStudy
from advsimple.pipeline.jobs.torch_job import TorchJob
from advsimple.pipeline.plan.context import JobContext
from advsimple.runtime.progress import Progress
from advsimple.storage.frames import write_frame
from advsimple.svm.fit import fit_svm
from advsimple.svm.selection import scaled_grid


def measure(
    context: JobContext,
    options: SeededMarginStudy,
    data: Path,
    models: dict[str, Path],
    study: Path,
) -> None:
    """Measure SVMs of every kernel, across bandwidths, and then the trained `models`."""
    job = TorchJob(context, options, data)
    train, test = job.drawn, job.test(options.size)
    points, frames, progress = train.images().flatten(1), [], Progress("margins")
    for kernel, bandwidth in _kernels(points.shape[1], options.bandwidths):
        (C,) = scaled_grid([options.C], kernel, points)
        svm = fit_svm(points, train.signs(), kernel, C, device=points.device)
        frames.append(_margins(svm, test).assign(family=f"{kernel.name} svm", bandwidth=bandwidth))
        progress.report(f"done with {kernel}")
    for name, path in models.items():
        frames.append(_margins(job.load(path), test).assign(family=name, bandwidth=math.nan))
    write_frame(study, pd.concat(frames), job.provenance | {"training_images": len(train)})


def _kernels(pixels: int, bandwidths: tuple[float, ...]) -> Iterator[tuple[Kernel, float]]:
    yield from ((Linear(), math.nan), (Polynomial(2), math.nan))
    for kind in (RBF, Laplace):
        yield from ((kind(share * math.sqrt(pixels)), share) for share in bandwidths)


def _margins(model: nn.Module, test: Examples) -> pd.DataFrame:
    x, y = test.images(), test.signs()
    functional = functional_margin(model, x, y)
    predicted = torch.where(functional > 0, y, -y)
    _, _, direction, scale = Victim(model, x.shape[1:]).descent(x.flatten(1), y, "margin")
    columns = {
        "functional": functional,
        "weight_norm": weight_norms(model, x),
        "gradient_norm": scale * direction.norm(dim=1),
    }
    for name, box in (("data_box", True), ("data_free", False)):
        # Radius 0 leaves only the minimal-norm search to do.
        found = evaluate(model, x, predicted, eps=0.0, steps=50, restarts=1, box=box)
        columns[name] = found.distance * predicted * y
    return pd.DataFrame({name: values.cpu().numpy() for name, values in columns.items()})
