"""Accuracies in percent, with their intervals and their spread over seeds."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd


def wilson(percent: float, count: int, confidence: float = 0.95) -> tuple[float, float]:
    """Return Wilson's score interval, which stays valid at 0% and 100%."""
    z, share = NormalDist().inv_cdf((1 + confidence) / 2), percent / 100
    centre = share + z**2 / (2 * count)
    half = z * np.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2)
    low, high = (100 * (centre + side * half) / (1 + z**2 / count) for side in (-1, 1))
    return min(max(float(low), 0.0), percent), max(min(float(high), 100.0), percent)


def accuracy(name: str, outcomes: Sequence[pd.Series]) -> dict[str, float]:
    """Return the columns for one accuracy, given each seed's verdicts on the same images.

    The interval covers the choice of test images; `_std` is the spread over seeds.
    """
    percents = [100 * float(verdicts.mean()) for verdicts in outcomes]
    mean = float(np.mean(percents))
    low, high = wilson(mean, len(outcomes[0]))
    columns = {name: mean, f"{name}_low": low, f"{name}_high": high}
    if len(percents) > 1:
        columns[f"{name}_std"] = float(np.std(percents, ddof=1))
    return columns


def trivial_accuracy(labels: pd.Series) -> float:
    """Return the accuracy of the constant classifier that is best on these very labels."""
    return 100 * float(labels.value_counts(normalize=True).max())


def accuracy_beyond(images: pd.DataFrame, column: str, radii: np.ndarray) -> np.ndarray:
    """Return the percentage of images that are correct, with `column` above each radius."""
    distances = np.sort(images[column].where(images["correct"], 0).to_numpy())
    return 100 * (1 - distances.searchsorted(radii, side="right") / len(distances))
