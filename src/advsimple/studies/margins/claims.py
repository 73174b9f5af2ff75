"""How closely the data margin follows the geometric margin, and the verdicts on that."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import NormalDist

import numpy as np
import pandas as pd

from advsimple.pipeline.plan.study import DatasetsView
from advsimple.reporting.accuracy import wilson
from advsimple.reporting.verdicts import (
    UNDECIDED,
    Claim,
    Finding,
    Measured,
    Topic,
    Verdict,
    data_obstacles,
)
from advsimple.storage.frames import read_frame
from advsimple.storage.header import Header

_KERNELS = {
    "linear svm": "Linear",
    "polynomial svm": "Polynomial",
    "rbf svm": "RBF",
    "laplace svm": "Laplace",
}
# With no exception among this many images, fewer than 1% are exceptions, at 95% confidence.
_FEWEST_IMAGES = math.ceil(math.log(0.05) / math.log(0.99))
_LOOSE_RATIO, _CORRELATION = 0.9, 0.99
_MARGINS = Topic(
    "figure_4_5_1",
    "An RBF SVM's own margin closely predicts how far an image is from an error",
    "An RBF SVM's margin does not follow the distance to an error as the thesis reports",
    "Does an RBF SVM's margin predict the distance to an error",
    rank=9,
)
BOUND = Finding(
    _MARGINS,
    "Theorem 4.4.4",
    "An image's geometric margin gives a lower bound on its data margin",
    f"the attack finds no error inside the bound, on at least {_FEWEST_IMAGES} images",
    Verdict.REFUTED,
)
LOOSE = Finding(
    _MARGINS,
    "Section 4.5: the bound is not tight",
    "RBF classifiers are more robust than Theorem 4.4.4 shows",
    f"the bound is below {_LOOSE_RATIO} of the data margin for most images, at 95% confidence and "
    f"on at least {_FEWEST_IMAGES}",
)
LINEAR = Finding(
    _MARGINS,
    "Section 4.5: the margins are proportional",
    "“Data-margin is close to a perfect linear function of geometric-margin”",
    f"their correlation's 95% interval lies above {_CORRELATION}, on at least "
    f"{_FEWEST_IMAGES} images whose pixels may leave their range",
)


@dataclass(frozen=True)
class Margins:
    dataset: str
    label: str
    eps: float
    # The label of each kernel family and model in the margin study.
    families: dict[str, str]
    frame: pd.DataFrame
    header: Header


def read_margins(view: DatasetsView, paths: dict[str, Path]) -> list[Margins]:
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


def section_4_5_claims(measured: Measured) -> Iterator[Claim]:
    for margins in read_margins(measured.view, measured.files["margins"]):
        yield from margin_claims(margins, data_obstacles(measured.view.datasets[margins.dataset]))


def margin_claims(margins: Margins, obstacles: Sequence[str]) -> Iterator[Claim]:
    """The theorem holds for any radial kernel on any data; section 4.5 is about two RBF SVMs."""
    frame = margins.frame[np.isfinite(margins.frame["data_free"])]
    found, count = frame["data_free"].abs(), len(frame)
    few = [f"Only {count} images have a data margin."] * (count < _FEWEST_IMAGES)
    if margins.header["settings"]["model"] != "rbf" or "sigma" not in margins.header:
        obstacles = [*obstacles, "the model is not the thesis's RBF SVM"]

    if (bound := frame.get("theorem_4_4_4")) is not None:
        beaten = int((found + margins.header["bisection_error"] < bound).sum())
        ours = f"The attack finds an error inside the bound for {beaten} of {count:,} images"
        yield BOUND.judge(margins.dataset, not beaten, ours, doubts=[] if beaten else few)

        loose = 100 * (bound < _LOOSE_RATIO * found).mean()
        low, high = wilson(loose, count) if count else (0, 100)
        ours = (
            f"For the median image, the bound is {(bound / found).median():.2f} of the data margin"
        )
        doubts = few or [UNDECIDED] * (low <= 50 <= high)
        yield LOOSE.judge(margins.dataset, low > 50, ours, obstacles, doubts)

    _, correlation = proportionality(frame["geometric"], frame["data_free"])
    low, high = _fisher(correlation, count)
    ours = f"The correlation is {correlation:.4f} [{low:.4f}, {high:.4f}]"
    doubts = few or [UNDECIDED] * (low <= _CORRELATION <= high)
    yield LINEAR.judge(margins.dataset, low > _CORRELATION, ours, obstacles, doubts)


def _fisher(correlation: float, count: int) -> tuple[float, float]:
    """Return Fisher's 95% interval, by the addition formula for tanh."""
    if count < 4 or math.isnan(correlation):
        return -1, 1
    half = math.tanh(NormalDist().inv_cdf(0.975) / math.sqrt(count - 3))
    low, high = ((correlation + step) / (1 + correlation * step) for step in (-half, half))
    return low, high
