"""Certified radii, held against what the attacks found."""

from pathlib import Path

import numpy as np
import pandas as pd
from torch import nn

from advsimple.data.dataset import Examples
from advsimple.margins.certify import certificates
from advsimple.pipeline.config.attack import Shard
from advsimple.pipeline.jobs.robustness import attack
from advsimple.pipeline.plan.context import JobContext


class BeatenCertificate(RuntimeError):
    """An attack found an error inside a certified radius, so one of the two is wrong."""


def require_unbeaten(radius: np.ndarray, distance: np.ndarray) -> None:
    beaten = np.flatnonzero(distance < radius)
    if len(beaten):
        first = beaten[0]
        raise BeatenCertificate(
            f"{len(beaten)} certificates are beaten: row {first} is certified to "
            f"{radius[first]:.6g}, but has an error at {distance[first]:.6g}. Please report this."
        )


def add_certificates(
    model: nn.Module, test: Examples, attacks: pd.DataFrame, norm: str = "l2"
) -> pd.DataFrame:
    """Add the column `certified`, the best radius, and one for each certificate that applies."""
    if attacks.empty:
        return attacks
    rows = test.classes.new_tensor(attacks["index"].to_numpy())
    radii = certificates(model, test[rows].images(), norm)
    if not radii:
        return attacks
    columns = {f"certified_{name}": radius.cpu().numpy() for name, radius in radii.items()}
    best = np.max(list(columns.values()), axis=0)
    require_unbeaten(np.where(attacks["correct"], best, 0), attacks["distance"].to_numpy())
    return attacks.assign(certified=best, **columns)


def attack_and_certify(
    context: JobContext, options: Shard, data: Path, model: Path, attacks: Path
) -> None:
    attack(context, options, data, model, attacks, add_certificates)
