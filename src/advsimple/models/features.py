"""Linear classifiers on random Fourier features (Rahimi and Recht, 2007)."""

import math

import torch
from torch import Tensor

from advsimple.kernels.base import tiles
from advsimple.models.base import AnalyticClassifier
from advsimple.runtime.block_sizes import sizes_for
from advsimple.runtime.speed import row_products

# Frequencies are heavy-tailed if the largest is this many times the median.
_HEAVY_TAIL = 10


def draw_features(
    kernel: str, sigma: float | None, pixels: int, count: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Return frequencies (count, pixels) and phases whose features approximate `kernel`.

    `laplace_l1` is exp(-|x - x'|_1 / sigma), which TensorFlow's "laplacian" layer approximates.
    The default bandwidth is the diameter of the pixel box in the kernel's own norm.
    """
    frequencies = torch.randn(count, pixels, generator=generator)
    if kernel == "rbf":
        frequencies *= math.sqrt(2)
    elif kernel == "laplace":
        frequencies /= torch.randn(count, 1, generator=generator).abs().clamp(min=1e-9)
    else:
        frequencies.cauchy_(generator=generator)
    frequencies /= sigma or (pixels if kernel == "laplace_l1" else math.sqrt(pixels))
    return frequencies, 2 * math.pi * torch.rand(count, generator=generator)


def embed(points: Tensor, frequencies: Tensor, phases: Tensor) -> Tensor:
    return row_products(points, frequencies, phases).cos_().mul_(math.sqrt(2 / len(phases)))


class FeatureClassifier(AnalyticClassifier):
    kind = "features"
    certificates = ("curvature",)
    frequencies: Tensor
    phases: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(
        self, frequencies: Tensor, phases: Tensor, weight: Tensor, bias: Tensor | float
    ) -> None:
        super().__init__()
        self.pixels = frequencies.shape[1]
        self.register_buffer("frequencies", frequencies)
        self.register_buffer("phases", phases)
        self.register_buffer("weight", weight.detach().double())
        self.register_buffer("bias", torch.as_tensor(bias, dtype=torch.float64).to(weight.device))

    def extra_repr(self) -> str:
        return f"{len(self.phases)} random features, {self.pixels} inputs"

    @property
    def amplitudes(self) -> Tensor:
        """The score is the bias plus amplitudes . cos(frequencies x + phases)."""
        return self.weight.double() * math.sqrt(2 / len(self.weight))

    def _evaluate(self, points: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
        frequencies = self._derive(points.dtype, lambda: self.frequencies.to(points.dtype))
        amplitudes = self.amplitudes
        score = self.bias.double().repeat(len(points))
        slope = torch.empty_like(points) if gradient else None
        for rows in tiles(0, len(points), sizes_for(points).rows):
            angles = row_products(points[rows], frequencies, self.phases.to(points))
            score[rows] += angles.cos().double() @ amplitudes
            if slope is not None:
                slope[rows] = angles.sin_().mul_(-amplitudes.to(points)) @ frequencies
        return score, slope

    def pixel_curvatures(self) -> Tensor:
        """Bound the score's second derivative along each pixel."""
        return self.amplitudes.abs().to(self.frequencies) @ self.frequencies.square()

    def split_ripples(self) -> tuple["FeatureClassifier", "FeatureClassifier"] | None:
        """Split the model into a smooth part and its steepest features, whose scores add up.

        The result is None unless the frequencies are heavy-tailed.
        """
        sizes, order = self.frequencies.norm(dim=1).sort(descending=True)
        # More ripples than this would be far from orthogonal.
        count = min(len(order) // 16, self.pixels // 3)
        if not count or sizes[0] < _HEAVY_TAIL * sizes.median():
            return None
        return self._part(order[count:], self.bias), self._part(order[:count], 0.0)

    def _part(self, rows: Tensor, bias: Tensor | float) -> "FeatureClassifier":
        weight = self.weight[rows] * math.sqrt(len(rows) / len(self.weight))
        return FeatureClassifier(self.frequencies[rows], self.phases[rows], weight, bias)

    def weight_norm(self) -> float:
        return float(self.weight.norm())
