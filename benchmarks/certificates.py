"""How close certified radii come to the attack's distances, and what they cost."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
from sklearn.svm import SVC
from torch import Tensor

from advsimple import certify, evaluate, fit_robust, fit_svm
from advsimple.data.prepare import prepare_dataset
from advsimple.kernels import RBF, Polynomial

IMAGES, TEN_CLASS_IMAGES = 100, 50
# Each has a data set, a training size, its kernel for the gamma `scale`, and C.
BINARY: dict[str, tuple[str, int, Callable[[float], Any], float]] = {
    "RBF, gamma `scale`": ("mnist", 10_000, lambda gamma: RBF(gamma**-0.5), 10),
    "RBF, the thesis's settings": ("mnist", 20_000, lambda _: RBF(784**0.5), 1000),
    "Degree 2, the thesis's settings": ("mnist", 5000, lambda _: Polynomial(2, 1 / 784, 0), 1000),
    "Degree 3, `SVC`'s defaults": ("mnist", 10_000, lambda gamma: Polynomial(3, gamma, 0), 1),
    "Degree 5, otherwise the same": ("mnist", 5000, lambda gamma: Polynomial(5, gamma, 0), 1),
    "CIFAR-10, RBF, the thesis's settings": ("cifar10", 3000, lambda _: RBF(3072**0.5), 10),
}
# How many of the ten-class images SAVer proves at each L-infinity radius.
SAVER = {0.04: 40, 0.06: 12, 0.08: 1}


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def _row(
    title: str, model: Any, x: Tensor, y: Tensor, norm: str
) -> tuple[dict[str, str], Any, Tensor]:
    radius, seconds = _timed(lambda: certify(model, x, norm))
    result, attack_seconds = _timed(lambda: evaluate(model, x, y, norm, eps=0.0))
    share = (radius / result.distance)[result.correct]
    row = {
        "Model": title,
        "Median": f"{share.quantile(0.5):.3f}",
        "Lowest tenth": f"{share.quantile(0.1):.3f}",
        "Largest": f"{share.max():.4f}",
        "Seconds an image": f"{seconds / len(x):.3f}",
        "Time / attack's": f"{seconds / attack_seconds:.2f}",
    }
    return row, result, radius


def measure_tightness(data_dir: Path) -> tuple[list[dict[str, str]], list[dict[str, str]]]:
    """Return a row for each model, and one for each radius of the ten-class `SVC`."""
    torch.set_num_threads(1)
    data = {name: prepare_dataset(name, data_dir=data_dir) for name in ("mnist", "cifar10")}
    rows = []
    for title, (name, size, kernel, C) in BINARY.items():
        train, test = data[name].train[:size], data[name].test[:IMAGES]
        points = train.images().flatten(1)
        model = fit_svm(points, train.signs(), kernel(1 / float(points.var() * points.shape[1])), C)
        rows.append(
            _row(f"{title}, {size:,}", model, test.images().flatten(1), test.signs(), "l2")[0]
        )

    train, test = data["mnist"].train[:5000], data["mnist"].test[:TEN_CLASS_IMAGES]
    curved = fit_robust(train.images(), train.classes, eps=1.58, curve=True)
    title = "Ten classes, behind the curve, 5,000"
    rows.append(_row(title, curved, test.images(), test.classes, "l2")[0])
    svc = SVC().fit(train.images().flatten(1).double().numpy(), train.classes.numpy())
    x = test.images().flatten(1).double()
    for norm, title in (("l2", "L2"), ("linf", "L-infinity")):
        row, result, radius = _row(
            f"Ten classes, `SVC()`, 5,000, {title}", svc, x, test.classes, norm
        )
        rows.append(row)
    return rows, list(_counts(svc, x, result, radius))


def _counts(svc: SVC, x: Tensor, result: Any, radius: Tensor) -> Iterator[dict[str, str]]:
    for eps, theirs in SAVER.items():
        stopped, seconds = _timed(partial(certify, svc, x, "linf", eps=eps))
        held = (radius, stopped, result.distance)
        ours, early, left = (str(int((result.correct & (part > eps)).sum())) for part in held)
        yield {
            "Radius": str(eps),
            "SAVer": str(theirs),
            "`certify`": ours,
            "With `eps`": early,
            "Its seconds an image": f"{seconds / len(x):.3f}",
            "The attack leaves": left,
        }
