"""The margin-bound loss (section 4.6.2) and the regularised loss (4.6.3), by the SVM path.

With H the mean hinge loss and u = (w, b) / (1 + delta |w|), Equation 4.6.2 equals
H(u) / (1 - delta |u|). Its minimiser has the least H for its norm, so it is an SVM: both losses
are minimised on the path of SVMs over C, which starts at the constant classifier.
"""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.attacks.evaluate import SuspectEvaluation, evaluate
from advsimple.data.dataset import Examples
from advsimple.kernels import Kernel, Linear
from advsimple.kernels.base import Basis
from advsimple.kernels.registry import kernel_named
from advsimple.methods.robust_kernels import SvmPath
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier, majority_classifier
from advsimple.svm.dual import DualSolver, Solution
from advsimple.svm.fit import MAX_ROUNDS, TOLERANCE, make_gram
from advsimple.svm.machines import SVM, classifier, linear_from_dual
from advsimple.training.centres import bandwidth, class_centres, whitening
from advsimple.training.data import TrainingData

_IMAGES_AT_ONCE = 4096
_QUICK_ATTACK: dict[str, Any] = {"steps": 8, "restarts": 1, "distances": False}


def fit(data: TrainingData, options: SvmPath) -> SVM:
    return train_on_path(data.train, data.validation, options, data.memory_gb)


def margin_bound_losses(hinge: np.ndarray, norm: np.ndarray, delta: float) -> np.ndarray:
    """Return Equation 4.6.2 for each SVM of the path, rescaled as the module's docstring says."""
    return np.where(delta * norm < 1, hinge / (1 - delta * norm).clip(min=1e-12), np.inf)


def train_on_path(train: Examples, validation: Examples, options: SvmPath, memory_gb: float) -> SVM:
    """Return the candidate most robust on validation. Each radius factor, or C, gives one."""
    kernel = kernel_named(options.kernel).configured({"sigma": bandwidth(train, options.width)})
    solver_kernel, points, build = _feature_space(kernel, train, options.centres)
    signs = train.signs().cpu().numpy()
    dual = DualSolver(make_gram(solver_kernel, points, memory_gb), signs, TOLERANCE, MAX_ROUNDS)
    unit = 1 / float(dual.gram.diagonal.sum())

    models: list[SVM] = [majority_classifier(train.signs(), train.pixels[0].numel())]
    minority = min((signs > 0).mean(), (signs < 0).mean())
    path: list[dict[str, Any]] = [{"C": 0.0, "weight_norm": 0.0, "hinge": 2 * minority}]
    for value in sorted(options.C):
        solution = dual.solve(value * unit)
        hinge = (1 - signs * solution.scores).clip(min=0).mean()
        path.append(solution.summary() | {"hinge": hinge})
        models.append(build(solution))
    for model, point in zip(models, path, strict=True):
        images, labels = validation.images(), validation.signs()
        # A short attack ranks the candidates well enough; the chosen one gets the full attack.
        with warnings.catch_warnings(action="ignore", category=SuspectEvaluation):
            result = evaluate(
                model, images, labels, options.norm, eps=options.radius, **_QUICK_ATTACK
            )
        point |= {
            "validation": result.natural_accuracy,
            "validation_robust": result.robust_accuracy,
        }

    def delta(eps: float) -> float:
        # The smallest L2 ball that holds the threat's.
        eps *= math.sqrt(train.pixels[0].numel()) if options.norm == "linf" else 1
        return float(kernel.feature_distance(torch.tensor(eps))) if kernel.is_radial else eps

    hinges, norms = (np.array([point[key] for point in path]) for key in ("hinge", "weight_norm"))
    radii = [factor * options.radius for factor in options.radius_factors]
    picks = [int(margin_bound_losses(hinges, norms, delta(eps)).argmin()) for eps in radii]
    # Section 4.6.3 has no constant on its path: any positive C gives some w.
    chosen = max(picks or range(1, len(path)), key=lambda index: path[index]["validation_robust"])
    model = models[chosen]
    model.report = {
        **path[chosen],
        "path": path,
        "radii": [{"eps": eps, "C": path[i]["C"]} for eps, i in zip(radii, picks, strict=True)],
        "class_signal": _class_signal(dual, signs),
        "delta": delta(options.radius),
    }
    return model.eval()


def _class_signal(dual: DualSolver, signs: np.ndarray) -> float:
    """Return half the distance between the classes' mean embeddings.

    If the result is at most delta, the constant classifier minimises the margin-bound loss.
    """
    weights = np.where(signs > 0, 1 / (signs > 0).sum(), -1 / (signs < 0).sum())
    return math.sqrt(max(weights @ dual.gram.row_sum(np.arange(len(signs)), weights), 0)) / 2


def _feature_space(
    kernel: Kernel, train: Examples, centre_count: int | None
) -> tuple[Kernel, Tensor, Callable[[Solution], Any]]:
    """Return the problem that the solver sees, and the way back from its solutions to models."""
    if kernel.is_linear or centre_count is None:
        points = train.images().flatten(1)
        return kernel, points, lambda found: classifier(kernel, points, [found])

    centres, _ = class_centres(train, centre_count)
    basis, mixing = Basis(kernel, centres), whitening(kernel, centres)
    blocks = (train[i : i + _IMAGES_AT_ONCE] for i in range(0, len(train), _IMAGES_AT_ONCE))
    features = torch.cat([basis.values(b.images().flatten(1)) @ mixing.float() for b in blocks])

    def restricted(found: Solution) -> SVM:
        layer: LinearClassifier = linear_from_dual(features, found.beta, found.bias)
        return KernelClassifier(kernel, centres, mixing @ layer.weight, layer.bias)

    return Linear(), features, restricted
