"""What `evaluate` returns: the results for each image, and their tables and plots."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.threat import Threat

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

_NOT_SEARCHED = (
    "nearest errors were not searched for, so accuracy at other radii would be overstated. "
    "Evaluate with attack='strongest' and distances=True."
)
_ROWS = ("Original", "Adversarial", "Change")
_INCHES = 1.2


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
    # Indices into `classes`: the true label, and the predictions before and after the attack.
    label_index: Tensor
    prediction_index: Tensor
    adversarial_index: Tensor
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
    classes: list[Any] = field(default_factory=list)
    # The clean examples. Of a long stream, only the first are kept.
    original: Tensor = field(default_factory=lambda: torch.empty(0))
    # The index of the data frame that held the examples, if there was one.
    index: Any = None

    @classmethod
    def join(cls, blocks: list["Evaluation"]) -> "Evaluation":
        if len(blocks) == 1:
            return blocks[0]
        parts = {part.name: [getattr(block, part.name) for block in blocks] for part in fields(cls)}
        whole: dict[str, Any] = {
            name: torch.cat(found) for name, found in parts.items() if torch.is_tensor(found[0])
        }
        return replace(
            blocks[0],
            **whole,
            broken_by=[name for names in parts["broken_by"] for name in names],
            passes={name: sum(p[name] for p in parts["passes"]) for name in blocks[0].passes},
            warnings=list(dict.fromkeys(text for texts in parts["warnings"] for text in texts)),
        )

    def like(self, images: Tensor) -> "Evaluation":
        """Move to the device of `images`, and give `adversarial` their shape and type."""
        self.adversarial = self.adversarial.view(-1, *images.shape[1:]).to(images)
        for name, value in vars(self).items():
            if torch.is_tensor(value):
                setattr(self, name, value.to(images.device))
        return self

    @property
    def natural_accuracy(self) -> float:
        return float(self.correct.double().mean())

    @property
    def robust_accuracy(self) -> float:
        return float(self.robust.double().mean())

    @property
    def distance(self) -> Tensor:
        """`found_distance`, with a warning if nearest errors were not searched for."""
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
        """Return a row for each image, with the index of `x` or `y` if that was a data frame.

        `label` is the true one, `prediction` the model's on the clean image, and
        `adversarial_label` the model's on `adversarial`. `distance` is there if it was searched.
        """
        import pandas as pd

        names = ["correct", "robust", "margin", *["distance"] * self.searched]
        columns = {name: getattr(self, name).cpu() for name in (*names, "stalled", "unfinished")}
        frame = pd.DataFrame(columns).assign(
            broken_by=pd.Series(self.broken_by, dtype="string"),
            label=self._names(self.label_index),
            prediction=self._names(self.prediction_index),
            adversarial_label=self._names(self.adversarial_index),
        )
        return frame if self.index is None else frame.set_axis(self.index)

    def _names(self, places: Tensor) -> list[Any]:
        # A model that returns labels may give one that is not among the known classes.
        classes = [*self.classes, None]
        return [classes[place] for place in places.tolist()]

    def plot_examples(
        self, rows: int | Sequence[int] = 8, shape: Sequence[int] | None = None
    ) -> "Figure":
        """Draw images above their adversarial examples and the changes, and return the figure.

        Args:
            rows: The positions of the images, or how many of the first broken ones to draw.
            shape: Of one image, (H, W), (C, H, W) or (H, W, C). Flat examples need it, unless they
                are square and grey.
        """
        kept = len(self.original)
        if isinstance(rows, Integral):
            broken = (self.correct & ~self.robust)[:kept].nonzero()[:, 0]
            chosen = broken[: int(rows)].tolist()
        else:
            chosen = torch.as_tensor(rows).tolist()
        if not chosen:
            raise InputError("there is no broken image to draw. Choose images with rows=[...].")
        if not all(type(row) is int and 0 <= row < kept for row in chosen):
            raise InputError(f"rows must be positions from 0 to {kept - 1}, not {chosen!r:.80}")
        clean, adversarial = self.original[chosen], self.adversarial[chosen]
        sizes = Threat(self.norm).size((adversarial - clean).flatten(1)).tolist()
        titles = [
            self._names(self.prediction_index[chosen]),
            self._names(self.adversarial_index[chosen]),
            [f"{self.norm} {size:.3g}" for size in sizes],
        ]
        return draw_examples(clean.numpy(force=True), adversarial.numpy(force=True), titles, shape)

    def plot(self, certified: Any = None, ax: "Axes | None" = None, label: str = "") -> "Axes":
        """Draw accuracy against radius on `ax`, or on a new figure, and return the axes.

        `certified` holds `certify`'s radii for the same images, and adds their lower bound.
        `label` names the curves in the legend, which helps when several calls share `ax`.
        """
        import matplotlib.pyplot as plt

        if not self.searched:
            raise InputError(f"there is no curve to plot: {_NOT_SEARCHED}")
        curves = {"Attacked (upper bound)": self.found_distance.cpu()}
        if certified is not None:
            radii = torch.as_tensor(certified).cpu().double()
            if radii.shape != self.correct.shape:
                raise InputError(f"certified must hold {len(self.correct)} radii, one per image")
            curves["Certified (lower bound)"] = radii.where(self.correct.cpu(), 0)
        ax = ax or plt.subplots()[1]
        end = 1.05 * max(self.eps, float(self.found_distance.nan_to_num(0, 0).max())) or 1.0
        # An earlier call on these axes keeps its range and its warning.
        end, legend = max(end, ax.get_xlim()[1] if ax.lines else 0), ax.get_legend()
        title = legend.get_title().get_text() if legend else None
        for kind, radii in curves.items():
            edges = torch.cat([radii, radii.new_tensor([0, end])]).clamp(max=end).unique()
            lost = torch.searchsorted(radii.sort().values, edges, right=True)
            name = f"{label}: {kind.lower()}" if label else kind
            ax.step(edges, 100 * (1 - lost / len(radii)), where="post", label=name)
        ax.axvline(self.eps, color="grey", linestyle=":")
        ax.set(xlabel=f"Radius ({self.norm})", ylabel="Accuracy (%)", xlim=(0, end), ylim=(0, 101))
        ax.legend(title="Suspect evaluation: see its flags" if self.flags else title)
        return ax


def _with_interval(verdicts: Tensor) -> str:
    from scipy.stats import binomtest

    test = binomtest(int(verdicts.sum()), len(verdicts))
    low, high = test.proportion_ci(method="wilson")
    return f"{test.statistic:.1%} (95% interval {low:.1%} to {high:.1%})"


def draw_examples(
    clean: np.ndarray, adversarial: np.ndarray, titles: list[list[Any]], shape: Sequence[int] | None
) -> "Figure":
    """Draw a column for each image. A change is magnified, with grey for none."""
    import matplotlib.pyplot as plt

    clean, adversarial = (_channels_last(images, shape) for images in (clean, adversarial))
    change = adversarial - clean
    largest = np.abs(change).max((1, 2, 3), keepdims=True)
    low, high = min(clean.min(), adversarial.min(), 0), max(clean.max(), adversarial.max(), 1)
    pictures = [(images - low) / (high - low) for images in (clean, adversarial)]
    pictures.append((1 + change / np.where(largest > 0, largest, 1)) / 2)
    size = _INCHES * len(clean) + 0.4, (_INCHES + 0.25) * len(_ROWS)
    figure, axes = plt.subplots(
        len(_ROWS), len(clean), figsize=size, squeeze=False, layout="constrained"
    )
    for row, name, images, texts in zip(axes, _ROWS, pictures, titles, strict=True):
        row[0].set_ylabel(name)
        for ax, image, text in zip(row, images, texts, strict=True):
            ax.imshow(image.clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            ax.set_title(str(text), fontsize="medium", parse_math=False)
            ax.set(xticks=[], yticks=[])
    return figure


def _channels_last(images: np.ndarray, shape: Sequence[int] | None) -> np.ndarray:
    pixels = images[0].size
    if shape is None:
        shape = images.shape[1:] if images.ndim > 2 else (math.isqrt(pixels),) * 2
    shape = (*shape, 1) if len(shape) == 2 else tuple(shape)
    if len(shape) != 3 or math.prod(shape) != pixels or not {shape[0], shape[2]} & {1, 3}:
        raise InputError(
            f"examples shaped {images.shape[1:]} cannot be drawn as grey or colour images. "
            "Give an image's shape, as in shape=(3, 32, 32)."
        )
    images = images.reshape(-1, *shape)
    return images if shape[2] in (1, 3) else images.transpose(0, 2, 3, 1)
