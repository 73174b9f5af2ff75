"""How closely data margin follows geometric margin (section 4.5)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from advsimple.pipeline.config.views import MarginsView
from advsimple.storage.frames import read_frame
from advsimple.storage.header import Header

_KERNELS = {
    "linear svm": "Linear",
    "polynomial svm": "Polynomial",
    "rbf svm": "RBF",
    "laplace svm": "Laplace",
}


@dataclass(frozen=True)
class Margins:
    dataset: str
    label: str
    eps: float
    # The label of each kernel family and model in the margin study.
    families: dict[str, str]
    frame: pd.DataFrame
    header: Header


def read_margins(view: MarginsView, paths: dict[str, Path]) -> list[Margins]:
    return [
        Margins(
            name,
            entry.label,
            entry.eps,
            _KERNELS | view.models.get(name, {}),
            *read_frame(paths[name]),
        )
        for name, entry in view.datasets.items()
        if name in paths
    ]


def proportionality(geometric: pd.Series, data: pd.Series) -> tuple[float, float]:
    """Return the least-squares slope through the origin, and the correlation.

    Images with no error found have no data margin, and are left out.
    """
    found = np.isfinite(data) & np.isfinite(geometric)
    x, y = geometric[found], data[found]
    if x.nunique() < 2 or y.nunique() < 2:
        return np.nan, np.nan
    return float(x @ y / (x @ x)), float(x.corr(y))


def geometric_margins(frame: pd.DataFrame) -> pd.Series:
    return frame["functional"] / frame["weight_norm"]


def predicted_slope(frame: pd.DataFrame) -> float:
    """Return |w| / mean |grad f|: the slope if f were linear between image and boundary."""
    return float(frame["weight_norm"].mean() / frame["gradient_norm"].mean())


def study_models(frame: pd.DataFrame) -> list[pd.DataFrame]:
    return [part for _, part in frame.groupby(["family", "bandwidth"], dropna=False, sort=False)]
