"""`evaluate` on ten logits, beside AutoAttack's whole standard suite."""

import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from advsimple.attacks.evaluate import evaluate
from advsimple.data.dataset import load_dataset
from advsimple.margins.certify import certify
from advsimple.models.curved import CurvedClassifier
from advsimple.models.files import load_model

Mask = Callable[[nn.Module, Tensor], Tensor]
MASKS: dict[str, Mask] = {
    "3-bit rounding": lambda net, x: net((7 * x).round() / 7 + 0 * x),
    "8-bit rounding and a faint skip path": (
        lambda net, x: net((255 * x).round() / 255) + 1e-3 * net(x.flip(2))
    ),
    "Every other column detached": (
        lambda net, x: net(x.where(torch.arange(x.shape[3]) % 2 == 0, x.detach()))
    ),
    "Steep ripples in each pixel": lambda net, x: net(x + 0.004 * (3000 * x).sin()),
}


class Masked(nn.Module):
    def __init__(self, network: nn.Module, mask: Mask) -> None:
        super().__init__()
        self.network, self.mask = network, mask

    def forward(self, x: Tensor) -> Tensor:
        return self.mask(self.network, x)


def compare_ten_classes(
    model_paths: dict[str, Path], data_path: Path, radii: dict[str, float], images: int = 250
) -> Iterator[dict[str, str]]:
    """Yield a row for each network and each norm in `radii`."""
    test = load_dataset(data_path).test[:images]
    for name, path in model_paths.items():
        for norm, eps in radii.items():
            yield {"Model": name} | _compare(_logits(path), test.images(), test.classes, norm, eps)


def compare_masked(
    model_path: Path, data_path: Path, radii: dict[str, float], images: int = 50
) -> Iterator[dict[str, str]]:
    """Yield a row for each way to mask one network's gradients, and each norm in `radii`."""
    test, network = load_dataset(data_path).test[:images], _logits(model_path)
    x, y = test.images(), test.classes
    for norm, eps in radii.items():
        plain = evaluate(network, x, y, norm, eps=eps, distances=False).robust_accuracy
        for name, mask in MASKS.items():
            row = _compare(Masked(network, mask).eval(), x, y, norm, eps)
            yield {"Mask": name} | row | {"Unmasked": f"{100 * plain:.1f}"}


def challenge_certificates(
    model_path: Path, data_path: Path, eps: float, images: int = 30
) -> dict[str, str]:
    """Attack the images whose radii exceed `eps` by the least, and those that fall just short."""
    model, test = load_model(model_path).requires_grad_(False), load_dataset(data_path).test[:1000]
    test = test[model(test.images()).argmax(1) == test.classes]
    excess = certify(model, test.images()) - eps
    logits = Masked(model, _curved_logits if isinstance(model, CurvedClassifier) else _logs).eval()
    row = {"Model": model_path.stem, "Radius": f"{eps:g}"}
    for title, gaps in (("Certified", excess), ("Not certified", -excess)):
        close = test[gaps.where(gaps > 0, torch.inf).topk(images, largest=False).indices]
        left, _ = _autoattack(logits, close.images(), close.classes, "l2", eps)
        row[f"{title}: broken"] = f"{int((~left).sum())} of {images}"
    return row


def _logs(model: nn.Module, x: Tensor) -> Tensor:
    """Sums of narrow kernels are tiny, and only their logs give AutoAttack a gradient."""
    return model(x.double()).clamp(min=1e-300).log().float()


def _curved_logits(model: nn.Module, x: Tensor) -> Tensor:
    """The scores are logs already, but so far apart that a softmax of them has no gradient."""
    return model(x).float() / 10


def _logits(path: Path) -> nn.Module:
    return load_model(path).get_submodule("network").requires_grad_(False)


def _compare(network: nn.Module, x: Tensor, y: Tensor, norm: str, eps: float) -> dict[str, str]:
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        ours = evaluate(network, x, y, norm, eps=eps, distances=False)
    our_time = time.process_time() - started
    theirs, peer_time = _autoattack(network, x, y, norm, eps)
    return {
        "Threat": f"{norm} {eps:.3g}",
        "Robust": f"{100 * ours.robust_accuracy:.1f}",
        "AutoAttack": f"{100 * theirs.double().mean():.1f}",
        "Only theirs broke": str(int((ours.robust & ~theirs).sum())),
        "Speed-up": f"{peer_time / our_time:.1f}",
        "Warned": "yes" if ours.warnings else "no",
    }


def _autoattack(
    network: nn.Module, x: Tensor, y: Tensor, norm: str, eps: float
) -> tuple[Tensor, float]:
    """Return which images survive, and the CPU time."""
    from pyautoattack import AutoAttack

    started = time.process_time()
    suite = AutoAttack(network, norm=norm.capitalize(), eps=eps, device="cpu", seed=0)
    attacked = suite.run_standard_evaluation(x, y)[0]
    return network(attacked).argmax(1) == y, time.process_time() - started
