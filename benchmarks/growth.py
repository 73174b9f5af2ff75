"""How time and memory grow with the number of classes and the size of the images."""

import multiprocessing
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from torch import nn

from advsimple import certify, evaluate
from advsimple.runtime.memory import peak_bytes

Work = Callable[[], object]


def attack_linear(classes: int) -> Work:
    chance, model = np.random.default_rng(0), LogisticRegression()
    model.classes_, model.n_features_in_ = np.arange(classes), 64
    model.coef_, model.intercept_ = chance.normal(size=(classes, 64)), np.zeros(classes)
    x = chance.random((200, 64))
    return lambda: evaluate(model, x, model.predict(x), eps=0.01)


def certify_svc(classes: int) -> Work:
    chance, y = np.random.default_rng(0), np.arange(10 * classes + 20) % classes
    x = (chance.random((classes, 64))[y] + chance.normal(0, 0.1, (len(y), 64))).clip(0, 1)
    model = SVC().fit(x[20:], y[20:])
    return lambda: certify(model, x[:20])


def attack_images(side: int) -> Work:
    torch.manual_seed(0)
    model = nn.Sequential(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(48, 2))
    x = torch.rand(250, 3, side, side)
    return lambda: evaluate(model, x, model(x).argmax(1), "linf", eps=0.2, distances=False)


CASES: dict[str, tuple[Callable[[int], Work], tuple[int, int]]] = {
    "Attack 200 examples on a linear model of {:,} classes": (attack_linear, (100, 1000)),
    "Certify 20 examples on an `SVC` of {} classes": (certify_svc, (10, 100)),
    "Attack 250 colour images of side {} on a trivial network": (attack_images, (56, 224)),
}


def _measure(prepare: Callable[[int], Work], size: int) -> tuple[float, float]:
    """Return the CPU seconds, and the bytes by which the process's peak rose."""
    warnings.simplefilter("ignore")
    work = prepare(size)
    before, started = peak_bytes(), time.process_time()
    work()
    return time.process_time() - started, peak_bytes() - before


def measure_growth() -> Iterator[dict[str, str]]:
    """Yield a row for each case and size, from a process of its own."""
    context = multiprocessing.get_context("spawn")
    for title, (prepare, sizes) in CASES.items():
        for size in sizes:
            with ProcessPoolExecutor(1, context) as pool:
                seconds, added = pool.submit(_measure, prepare, size).result()
            yield {
                "Job": title.format(size),
                "CPU seconds": f"{seconds:.1f}",
                "Added memory (GB)": f"{added / 1e9:.2f}",
            }


if __name__ == "__main__":
    print(pd.DataFrame(measure_growth()).to_string(index=False))
