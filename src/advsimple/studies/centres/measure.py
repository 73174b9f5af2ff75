"""Learned centres in the limit of a narrow kernel, where the nearest centre alone decides."""

from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from advsimple.data.dataset import thesis_order
from advsimple.kernels import RBF
from advsimple.kernels.curve import Moves, curve
from advsimple.margins.certify import certify
from advsimple.models.curved import CurvedClassifier
from advsimple.models.expansions import KernelExpansion
from advsimple.models.kernel import KernelClassifier
from advsimple.models.multiclass import OneVsRest
from advsimple.pipeline.jobs.torch_job import TorchJob
from advsimple.pipeline.plan.job import JobContext
from advsimple.storage.arrays import write_arrays
from advsimple.storage.frames import write_frame
from advsimple.studies.centres.study import NearestCentresRun
from advsimple.threat import Threat

# With equal weights and a bandwidth so much smaller, a second centre counts only in a near tie.
_NARROWER = 30
_PICTURES, _HALVINGS = 10, 12
Learned = KernelClassifier | OneVsRest | CurvedClassifier


def measure(
    context: JobContext,
    options: NearestCentresRun,
    data: Path,
    model: Path,
    verdicts: Path,
    pictures: Path,
) -> None:
    job = TorchJob(context, options, data)
    trained, test = job.load(model), job.test(options.test_size)
    assert isinstance(trained, Learned)
    limit, x = narrow_limit(trained), test.images()
    predicted = _predicted(limit(x))
    columns = {
        "index": thesis_order(len(job.dataset.test))[: len(test)],
        "correct": (predicted == test.labels()).cpu(),
        "agrees": (predicted == _predicted(trained(x))).cpu(),
        "certified": certify(limit, x, options.norm).cpu(),
    }
    write_frame(verdicts, pd.DataFrame(columns), job.provenance | {"narrower": _NARROWER})
    # The first image of each class.
    classes = test.classes.unique()[:_PICTURES]
    shown, centres = x[(test.classes == classes[:, None]).byte().argmax(1)], _terms(trained).centres
    points, drawn = shown.flatten(1), {"images": shown}
    if isinstance(trained, CurvedClassifier):
        points = curve(points)
        drawn |= worst_changes(trained, shown[0], Threat(options.norm), options.eps)
    drawn["centres"] = centres[torch.cdist(points, centres).argmin(1)].view(shown.shape)
    arrays = {name: values.cpu().numpy() for name, values in drawn.items()}
    write_arrays(pictures, arrays, job.provenance | {"centres": len(centres)})


def worst_changes(
    model: CurvedClassifier, image: Tensor, threat: Threat, eps: float
) -> dict[str, Tensor]:
    """Move `image` from its winning centre towards the nearest rival, without the curve and with.

    `gains` says how much each change shrinks the gap between the two centres' squared distances.
    """
    x = image.view(1, -1)
    logits = model.logits(x)[0]
    own = logits.argmax()
    rival = logits.masked_fill(model.labels == model.labels[own], -torch.inf).argmax()
    direction = (model.centres[rival] - model.centres[own])[None]
    moves = Moves(x, direction)
    curved = moves.sign * moves.furthest(threat.norm, eps, _HALVINGS)[0]
    plain = threat.furthest(x, direction, eps) - x
    return {
        "changes": torch.cat([plain, curved]).view(2, *image.shape),
        "gains": 2 * torch.cat([plain, curve(x + curved) - curve(x)]) @ direction[0],
        "curve": curve(torch.linspace(0, 1, 101)),
    }


def narrow_limit(model: Learned) -> Learned:
    if isinstance(model, CurvedClassifier):
        kernel, weights = RBF(model.kernel.sigma / _NARROWER), torch.ones_like(model.weights)
        return CurvedClassifier(kernel, model.centres, weights, model.labels)
    terms = _terms(model)
    assert isinstance(terms.kernel, RBF)
    parts = (
        RBF(terms.kernel.sigma / _NARROWER),
        terms.centres,
        terms.coefficients.sign(),
        terms.bias,
    )
    return KernelClassifier(*parts) if terms is model else OneVsRest(KernelExpansion(*parts))


def _terms(model: Learned) -> Any:
    return model.expansion if isinstance(model, OneVsRest) else model


def _predicted(scores: Tensor) -> Tensor:
    return scores.argmax(1) if scores.ndim == 2 else scores.sign().long()
