"""The linear classifier f(x) = w.x + b."""

import torch
from torch import Tensor

from advsimple.models.base import AnalyticClassifier


class LinearClassifier(AnalyticClassifier):
    kind = "linear"
    certificates = ("exact",)
    weight: Tensor
    bias: Tensor

    def __init__(self, weight: Tensor, bias: Tensor | float) -> None:
        super().__init__()
        self.pixels = weight.numel()
        self.register_buffer("weight", weight.detach().flatten().double())
        self.register_buffer("bias", torch.as_tensor(bias, dtype=torch.float64).to(weight.device))

    def extra_repr(self) -> str:
        return f"{self.pixels} inputs"

    def _evaluate(self, points: Tensor, gradient: bool) -> tuple[Tensor, Tensor | None]:
        weight = self.weight.double()
        return points.double() @ weight + self.bias, weight.expand_as(points) if gradient else None

    def linear_form(self) -> tuple[Tensor, Tensor]:
        """Return w and b. Any model with this method gets exact attacks and certificates."""
        return self.weight, self.bias

    def weight_norm(self) -> float:
        return float(self.weight.norm())


def majority_classifier(signs: Tensor, pixels: int) -> LinearClassifier:
    """Return the constant classifier that gives every image the commoner of `signs`."""
    weight = torch.zeros(pixels, device=signs.device)
    return LinearClassifier(weight, 1.0 if signs.sum() >= 0 else -1.0)
