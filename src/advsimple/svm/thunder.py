"""ThunderSVM (Wen et al., 2018), the thesis's own solver, in our conventions."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.kernels.base import Kernel
from advsimple.kernels.polynomial import Linear, Polynomial
from advsimple.kernels.radial import RBF
from advsimple.runtime.extras import install_advice
from advsimple.svm.dual import AIM


def solve_with_thundersvm(
    points: Tensor, signs: np.ndarray, kernel: Kernel, C: float, tolerance: float, memory_bytes: int
) -> np.ndarray:
    """Return y alpha for every point. A GPU build works on the GPU that holds `points`."""
    options: dict[str, Any]
    if type(kernel) is RBF:
        options = {"kernel": "rbf", "gamma": kernel.sigma**-2}
    elif type(kernel) is Polynomial:
        # Given scikit-learn's spelling, "poly", ThunderSVM ends the process with status 0.
        options = {
            "kernel": "polynomial",
            "degree": kernel.degree,
            "gamma": kernel.gamma,
            "coef0": kernel.offset,
        }
    elif type(kernel) is Linear:
        options = {"kernel": "linear"}
    else:
        raise InputError(
            f"ThunderSVM has no {type(kernel).__name__} kernel. Use the solver 'torch'."
        )
    if math.isinf(C):
        raise InputError("ThunderSVM has no hard margin. Use the solver 'torch'.")
    if not isinstance(kernel, Polynomial):
        points = points - points.mean(0)
    try:
        from thundersvm import SVC
    except (ImportError, OSError) as error:
        raise InputError(
            f"ThunderSVM cannot be imported ({error}). {install_advice('thunder')}"
        ) from error
    machine = SVC(
        C=C,
        tol=AIM * tolerance,
        n_jobs=torch.get_num_threads(),
        max_mem_size=min(max(memory_bytes // 2**20, 1), 2**31 - 1),
        gpu_id=points.device.index or 0,
        **options,
    )
    # On failure it prints a line, and returns None.
    if machine.fit(points.cpu().numpy(), signs) is None:
        raise InputError("ThunderSVM failed. Raise memory_gb, or use the solver 'torch'.")
    # Its positive class is the first row's.
    beta = np.zeros(len(points))
    beta[machine.support_] = signs[0] * machine.dual_coef_[0]
    return beta
