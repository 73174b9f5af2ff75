"""The SVMs that one set of labels asks for: one for two classes, or each against the rest."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels.base import Kernel
from advsimple.models.expansions import KernelExpansion
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import OneVsRest
from advsimple.svm.dual import Solution
from advsimple.svm.gram import centred_sum, mean_of

SVM = KernelClassifier | LinearClassifier


def binary_problems(labels: np.ndarray, held_out: int = 0) -> list[np.ndarray]:
    """Return each SVM's signs. Labels are -1 and +1, or 0 to K - 1; K = 2 needs one SVM."""
    found, fitted = np.unique(labels), np.unique(labels[held_out:])
    if len(fitted) < 2:
        raise InputError("the training labels hold only one class; an SVM needs both")
    if found.tolist() in ([-1, 1], [0, 1]):
        return [np.where(labels > 0, 1, -1)]
    if not np.array_equal(found, fitted) or not np.array_equal(found, np.arange(len(found))):
        raise InputError(
            "each class from 0 to K - 1 needs a training example, but the training labels are "
            f"{fitted.tolist()[:20]}. Train on more examples, or on fewer classes."
        )
    return [np.where(labels == label, 1, -1) for label in found]


def summary(solutions: list[Solution]) -> dict[str, Any]:
    """Report on several SVMs: the worst value of each figure, and all their support vectors."""
    members = [found.summary() for found in solutions]
    return {name: max(member[name] for member in members) for name in members[0]} | {
        "converged": all(found.converged for found in solutions),
        "support_vectors": int(np.any([found.beta for found in solutions], axis=0).sum()),
    }


def classifier(
    kernel: Kernel, points: Tensor, solutions: list[Solution], **facts: Any
) -> SVM | OneVsRest:
    model: SVM | OneVsRest
    if kernel.is_linear:
        members = [linear_from_dual(points, found.beta, found.bias) for found in solutions]
        model = members[0] if len(members) == 1 else OneVsRest(members)
    else:
        beta = torch.from_numpy(np.stack([found.beta for found in solutions], 1)).to(points.device)
        bias = beta.new_tensor([found.bias for found in solutions])
        if len(solutions) == 1:
            model = KernelClassifier(kernel, points, beta[:, 0], bias[0])
        else:
            model = OneVsRest(KernelExpansion(kernel, points, beta, bias))
    model.report = summary(solutions) | facts
    return model.eval()


def linear_from_dual(points: Tensor, beta: np.ndarray, centred_bias: float) -> LinearClassifier:
    """Return the model whose dual solution, on the centred `points`, is given."""
    mean, weights = mean_of(points), torch.from_numpy(beta).to(points.device)
    support = weights.nonzero()[:, 0]
    weight = centred_sum(points, mean, support, weights[support])
    return LinearClassifier(weight, centred_bias - float(weight @ mean))
