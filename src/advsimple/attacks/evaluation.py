"""What `evaluate` returns."""

import warnings
from collections import Counter
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from advsimple.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

_NOT_SEARCHED = (
    "nearest errors were not searched for, so accuracy at other radii would be overstated. "
    "Evaluate with attack='strongest' and distances=True."
)


class SuspectEvaluation(UserWarning):
    """The attack may have been too weak, so robust accuracy may be overstated."""


@dataclass(repr=False)
class Evaluation:
    """Per-image results, each (N,) except `adversarial`, which is shaped like the images."""

    correct: Tensor
    # On the clean image: y f(x), or the true class's lead over the runner-up.
    margin: Tensor
    robust: Tensor
    # For a broken image, a verified example within the radius; otherwise the lowest margin found.
    adversarial: Tensor
    # To the nearest verified error, at any radius: 0 if misclassified, inf if none was found.
    found_distance: Tensor
    # Counted robust although the gradient vanished, or although the attack was still gaining.
    stalled: Tensor
    unfinished: Tensor
    # The first attack to break each image; None if it is robust, or wrong to begin with.
    broken_by: list[str | None]
    # For each attack, how many images it sent through the model.
    passes: dict[str, int]
    # Doubts about the model as a whole.
    warnings: list[str]
    norm: str
    eps: float
    # Whether the search went on to each image's nearest error.
    searched: bool = False

    @classmethod
    def join(cls, blocks: list["Evaluation"], device: torch.device) -> "Evaluation":
        whole: dict[str, Any] = {}
        for field in fields(cls):
            parts = [getattr(block, field.name) for block in blocks]
            if isinstance(parts[0], Tensor):
                whole[field.name] = torch.cat(parts).to(device)
            elif isinstance(parts[0], list):
                whole[field.name] = [entry for part in parts for entry in part]
            elif isinstance(parts[0], dict):
                whole[field.name] = {key: sum(part[key] for part in parts) for key in parts[0]}
            else:
                whole[field.name] = parts[0]
        return cls(**whole)

    @property
    def natural_accuracy(self) -> float:
        return float(self.correct.double().mean())

    @property
    def robust_accuracy(self) -> float:
        return float(self.robust.double().mean())

    @property
    def distance(self) -> Tensor:
        """`found_distance`, with a warning unless it is fit to draw a curve from."""
        if not self.searched:
            message = f"distance is only a loose upper bound: {_NOT_SEARCHED}"
            warnings.warn(message, SuspectEvaluation, stacklevel=2)
        return self.found_distance

    @property
    def flags(self) -> list[str]:
        causes = {
            "vanishing gradients": self.stalled,
            "the attack was still making progress when it stopped": self.unfinished,
        }
        return self.warnings + [
            f"{cause} on {int(images.sum())} of {len(images)} images"
            for cause, images in causes.items()
            if images.any()
        ]

    def __repr__(self) -> str:
        broken = Counter(name for name in self.broken_by if name).most_common()
        lines = [
            f"{len(self.correct)} images, {self.norm} radius {self.eps:g}",
            f"natural accuracy {_with_interval(self.correct)}",
            f"robust accuracy  {_with_interval(self.robust)}",
            f"broken by: {', '.join(f'{name} {count}' for name, count in broken) or 'none'}",
        ]
        return "\n".join(lines + [f"warning: {flag}" for flag in self.flags])

    def to_frame(self) -> "DataFrame":
        """Return a row for each image. It has a `distance` only if that was searched for."""
        import pandas as pd

        names = ["correct", "robust", "margin", *["distance"] * self.searched]
        columns = {name: getattr(self, name).cpu() for name in (*names, "stalled", "unfinished")}
        return pd.DataFrame(columns).assign(broken_by=pd.Series(self.broken_by, dtype="string"))

    def plot(self, certified: Any = None, ax: "Axes | None" = None) -> "Axes":
        """Draw accuracy against radius on `ax`, or on a new figure, and return the axes.

        `certified` holds `certify`'s radii for the same images, and adds their lower bound.
        """
        import matplotlib.pyplot as plt

        if not self.searched:
            raise InputError(f"there is no curve to plot: {_NOT_SEARCHED}")
        curves = {"Attacked (upper bound)": self.found_distance.cpu()}
        if certified is not None:
            radii = torch.as_tensor(certified).cpu().double()
            if radii.shape != self.correct.shape:
                raise InputError(f"certified must hold {len(self.correct)} radii, one an image")
            curves["Certified (lower bound)"] = radii.where(self.correct.cpu(), 0)
        ax = ax or plt.subplots()[1]
        end = 1.05 * max(self.eps, float(self.found_distance.nan_to_num(0, 0).max())) or 1.0
        for label, radii in curves.items():
            edges = torch.cat([radii, radii.new_tensor([0, end])]).clamp(max=end).unique()
            lost = torch.searchsorted(radii.sort().values, edges, right=True)
            ax.step(edges, 100 * (1 - lost / len(radii)), where="post", label=label)
        ax.axvline(self.eps, color="grey", linestyle=":")
        ax.set(xlabel=f"Radius ({self.norm})", ylabel="Accuracy (%)", xlim=(0, end), ylim=(0, 101))
        ax.legend(title="Suspect evaluation: see its flags" if self.flags else None)
        return ax


def _with_interval(verdicts: Tensor) -> str:
    from scipy.stats import binomtest

    test = binomtest(int(verdicts.sum()), len(verdicts))
    low, high = test.proportion_ci(method="wilson")
    return f"{test.statistic:.1%} (95% interval {low:.1%} to {high:.1%})"
