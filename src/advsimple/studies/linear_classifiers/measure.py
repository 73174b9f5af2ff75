"""The perceptron, logistic regression and SVMs, fitted to small problems in the plane."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels import RBF, Kernel, Linear, Polynomial
from advsimple.models.base import Storable
from advsimple.pipeline.plan.job import JobContext
from advsimple.pipeline.plan.jobs import Seeded
from advsimple.storage.arrays import write_arrays
from advsimple.svm.fit import TOLERANCE, fit_svm
from advsimple.training.classical import fit_logistic, fit_perceptron

Problem = tuple[Tensor, Tensor]
Fit = Callable[[Tensor, Tensor], Storable]
_EXTENT, _GRID_POINTS = 2.5, 151


def measure(context: JobContext, options: Seeded, plane: Path) -> None:
    """Store each panel's points and scores on a grid, and the panels' titles."""
    seed = options.seed
    generator = torch.Generator().manual_seed(seed)
    separable = _clusters([(1, 1), (-1, -1)], [1, -1], 24, generator)
    outlier = _with_outlier(*separable)
    xor = _clusters([(1, 1), (-1, -1), (1, -1), (-1, 1)], [1, 1, -1, -1], 12, generator)

    def svm(kernel: Kernel, C: float) -> Fit:
        return partial(fit_svm, kernel=kernel, C=C, device="cpu")

    cases: list[tuple[str, Problem, Fit]] = [
        ("Perceptron", separable, partial(fit_perceptron, epochs=50, seed=seed)),
        ("Logistic regression", separable, partial(fit_logistic, C=10)),
        ("SVM, hard margin", separable, svm(Linear(), math.inf)),
        ("An outlier: hard margin", outlier, svm(Linear(), math.inf)),
        ("Soft margin, C = 3", outlier, svm(Linear(), 3)),
        ("Soft margin, C = 0.1", outlier, svm(Linear(), 0.1)),
        ("XOR: linear", xor, svm(Linear(), math.inf)),
        ("Polynomial kernel, degree 2", xor, svm(Polynomial(2), math.inf)),
        ("RBF kernel", xor, svm(RBF(1.5), math.inf)),
    ]
    grid = torch.linspace(-_EXTENT, _EXTENT, _GRID_POINTS, dtype=torch.float64)
    arrays, titles = {"grid": grid}, []
    for index, (title, (x, y), fit) in enumerate(cases):
        arrays |= {f"points_{index}": x, f"labels_{index}": y}
        try:
            model = fit(x, y)
        except InputError:
            titles.append(f"{title}, not separable")
            continue
        titles.append(title)
        scores = model(torch.cartesian_prod(grid, grid)).float()
        arrays[f"scores_{index}"] = scores.view(len(grid), -1).T
        if "support_vectors" in model.report:
            arrays[f"support_{index}"] = y * model(x) <= 1 + 2 * TOLERANCE
    stored = {name: values.numpy() for name, values in arrays.items()}
    write_arrays(plane, stored, context.provenance(options) | {"titles": titles})


def _clusters(
    centres: list[tuple[int, int]], signs: list[int], size: int, generator: torch.Generator
) -> Problem:
    # Bounded noise keeps the classes apart for any seed.
    noise = torch.randn(size * len(centres), 2, generator=generator, dtype=torch.float64)
    points = torch.tensor(centres).repeat_interleave(size, 0) + 0.9 * (noise / 1.8).tanh()
    return points, torch.tensor(signs).repeat_interleave(size)


def _with_outlier(x: Tensor, y: Tensor) -> Problem:
    """Add a positive point just above the negative cluster. The classes stay separable."""
    negative = x[y < 0]
    outlier = negative[negative[:, 1].argmax()] + x.new_tensor([0, 0.2])
    return torch.cat([x, outlier[None]]), torch.cat([y, y.new_ones(1)])
