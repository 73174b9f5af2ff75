"""Support vector machines (section 4.2) for any kernel, by our solver or by ThunderSVM."""

import math
import warnings
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from advsimple.arguments import as_points, find_classes, require_positive
from advsimple.errors import InputError
from advsimple.kernels.base import Basis, Kernel
from advsimple.kernels.names import KERNEL_NAMES
from advsimple.kernels.registry import as_kernel
from advsimple.models.frozen import FrozenNetworkSVM, freeze
from advsimple.models.multiclass import OneVsRest
from advsimple.runtime.block_sizes import usable_bytes
from advsimple.runtime.devices import full_precision, pick_device
from advsimple.runtime.extras import install_advice
from advsimple.runtime.memory import halvings, shrinking
from advsimple.runtime.speed import keep_freed_memory
from advsimple.svm.dual import AIM, DualSolver, Solution
from advsimple.svm.gram import CachedGram, Gram, LinearGram
from advsimple.svm.machines import SVM, binary_problems, classifier, summary
from advsimple.svm.selection import choose_C, scaled_grid, select_by_refitting
from advsimple.svm.triangle import ROW_BLOCK

TOLERANCE, MAX_ROUNDS, MEMORY_GB = 1e-3, 20_000, 8.0
# Python, torch and the small work arrays take at most this much of the memory limit.
_OVERHEAD_GB = 1.0
# The cache's share of a GPU's free memory. Newton steps and sums in float64 get the rest.
_GPU_SHARE = 0.75
_CHECKED_POINTS, _FEWEST_CACHED_ROWS = 128, 1024
# One SVM's rounds take about as long as this many multiplications, however small the problem.
_ROUNDS_COST = 5e8


def fit_svm(
    x: Any,
    y: Any,
    kernel: Kernel | Callable[[Tensor, Tensor], Tensor],
    C: float = 1.0,
    *,
    features: nn.Module | None = None,
    solver: str = "torch",
    tolerance: float = TOLERANCE,
    max_rounds: int = MAX_ROUNDS,
    memory_gb: float = MEMORY_GB,
    device: str | torch.device = "auto",
) -> SVM | FrozenNetworkSVM:
    """Fit a support vector machine to two classes (thesis section 4.2; Cortes and Vapnik, 1995).

    Args:
        x: Examples (N, ...): a tensor, an array, a data frame or a sparse matrix.
        y: Their labels, of which the later in sorted order is the class +1.
        kernel: One from `advsimple.kernels`, a subclass of `Kernel`, or a function in torch
            operations from rows (N, d) and (M, d) to their values (N, M).
        C: The loss is |w|^2 / 2 + C sum_i hinge(y_i f(x_i)). `math.inf` asks for a hard margin.
        features: A network, of which the model keeps a frozen copy. The kernel then acts on its
            output or, for a network from `load_model` or `wrap_module`, on its last layer's input.
        solver: "torch", or the thesis's "thundersvm".
        tolerance: The largest violation of optimality to accept, as in libsvm.
        max_rounds: The most working sets to optimise.
        memory_gb: The limit on the data and the cache of kernel rows.
        device: Where to fit: "auto", "cpu" or "cuda".

    Returns:
        A torch model on the device of `x`, whose score is positive for the class +1. Its `report`
        says whether it converged, and holds the relative duality gap.
    """
    require_positive(memory_gb=memory_gb)
    points, kernel = as_points(x, memory_gb), as_kernel(kernel)
    classes, labels = find_classes(y, len(points))
    if len(classes) > 2:
        raise InputError(f"fit_svm takes two classes, not {len(classes)}. KernelSVC takes more.")
    network, rows = None, points.flatten(1)
    if features is not None:
        network, rows = freeze(features, points, pick_device(device))
    limits = {"tolerance": tolerance, "max_rounds": max_rounds, "memory_gb": memory_gb}
    (svm,) = fit_svms(rows, labels, kernel, [C], solver=solver, device=device, **limits)
    assert isinstance(svm, SVM)
    model = svm if network is None else FrozenNetworkSVM(network, svm).to(points.device)
    model.remember(x, classes)
    return model


def fit_svms(
    points: Tensor, y: Tensor, kernel: Kernel, Cs: Sequence[float], **options: Any
) -> list[SVM | OneVsRest]:
    """Return a model for each C. The arguments are those of `solve_svms`."""
    solved, facts = solve_svms(points, y, kernel, Cs, **options)
    return [classifier(kernel, points, solutions, **facts) for solutions in solved]


def solve_svms(
    points: Tensor,
    y: Tensor,
    kernel: Kernel,
    Cs: Sequence[float],
    *,
    solver: str = "torch",
    tolerance: float = TOLERANCE,
    max_rounds: int = MAX_ROUNDS,
    memory_gb: float = MEMORY_GB,
    device: str | torch.device | None = None,
    weights: np.ndarray | None = None,
) -> tuple[list[list[Solution]], dict[str, Any]]:
    """Return each C's dual solutions on rows (N, d), and facts for the models' reports.

    Labels 0 to K - 1 train one class against the rest. Positive `weights`, for our own solver,
    multiply each example's C. All fits share their kernel rows, and each starts from the solution
    for the next smaller C.
    """
    if not all(isinstance(C, Real | Tensor) and C > 0 for C in Cs):
        raise InputError(f"C must be positive, not {', '.join(map(repr, Cs))}")
    require_positive(tolerance=tolerance, max_rounds=max_rounds, memory_gb=memory_gb)
    if solver not in ("torch", "thundersvm"):
        raise InputError(f"solver must be 'torch' or 'thundersvm', not {solver!r}")
    problems = binary_problems(y.cpu().numpy())
    moved = points if device is None else points.to(pick_device(device))

    def by_thundersvm(signs: np.ndarray, C: float) -> Solution:
        spare_bytes = _cached_rows(kernel, moved, memory_gb) * moved[:, 0].nbytes
        beta = _solve_with_thundersvm(moved, signs, kernel, C, tolerance, spare_bytes)
        return DualSolver(make_gram(kernel, moved, memory_gb), signs, tolerance, 0).assess(beta, C)

    def solve() -> tuple[dict[float, list[Solution]], dict[str, Any]]:
        rising = sorted(map(float, set(Cs)))
        if solver == "thundersvm":
            solved = {C: [by_thundersvm(signs, C) for signs in problems] for C in rising}
            return solved, {"solver": solver}
        gram = make_gram(kernel, moved, memory_gb, len(problems))
        duals = [DualSolver(gram, signs, tolerance, max_rounds, weights) for signs in problems]
        solved = {C: [dual.solve(C) for dual in duals] for C in rising}
        return solved, {"kernel_rows": gram.rows_computed}

    with full_precision(moved.device):
        solved, facts = shrinking(solve)
    return [solved[float(C)] for C in Cs], facts


def select_svm(
    points: Tensor,
    y: Tensor,
    kernel: Kernel,
    grid: Sequence[float],
    held_out: int,
    memory_gb: float,
    solver: str = "torch",
) -> SVM | OneVsRest:
    """Choose C by accuracy on the first `held_out` points, then refit on all of them.

    Labels, kernel rows and warm starts are as in `solve_svms`. All classes get the same C.
    """
    problems = binary_problems(y.cpu().numpy(), held_out)
    solved: dict[float, list[Solution]] = {}

    def from_scratch(x: Tensor, labels: Tensor, C: float) -> SVM | OneVsRest:
        return fit_svms(x, labels, kernel, [C], solver=solver, memory_gb=memory_gb)[0]

    def trial(C: float) -> tuple[Tensor, dict[str, Any]]:
        solutions = [dual.solve(C, held_out) for dual in duals]
        solved.setdefault(C, solutions)
        scores = np.stack([found.scores[:held_out] for found in solutions], 1)
        return torch.from_numpy(scores).squeeze(1), summary(solutions)

    if solver == "thundersvm":
        candidates = scaled_grid(grid, kernel, points)
        return select_by_refitting(from_scratch, points, y, candidates, held_out)
    with full_precision(points.device):
        gram = make_gram(kernel, points, memory_gb, len(problems))
        duals = [DualSolver(gram, signs, TOLERANCE, MAX_ROUNDS) for signs in problems]
        C, sweep = choose_C(scaled_grid(grid, kernel, points), trial, y[:held_out].cpu())
        final = [dual.solve(C, start=start) for dual, start in zip(duals, solved[C], strict=True)]
    # Free the cache of kernel rows before the model copies its centres.
    del gram
    duals.clear()
    return classifier(kernel, points, final, sweep=sweep)


def make_gram(kernel: Kernel, points: Tensor, memory_gb: float, machines: int = 1) -> Gram:
    """Return a Gram matrix for `machines` SVMs to share."""
    keep_freed_memory()
    rows = _cached_rows(kernel, points, memory_gb)
    gram: Gram
    if kernel.is_linear:
        gram = LinearGram(points, spare_bytes=rows * points[:, 0].nbytes)
    else:
        gram = CachedGram(kernel, points, rows)
    if not 1e-20 < gram.diagonal.abs().max() < 1e30:
        gram.widen()
    if not gram.diagonal.abs().max() < 1e100:
        raise InputError(
            f"{kernel} overflows or is undefined on these data. Scale x down, or lower a degree."
        )
    if not kernel.is_semidefinite:
        _check_kernel(kernel, points[:: max(1, len(points) // _CHECKED_POINTS)].double())
    entries = len(points) ** 2
    pays = machines > 1 and entries * (points.shape[1] + 100) < machines * _ROUNDS_COST
    # The whole matrix must leave room for all the rows that the cache may hold.
    if pays and 16 * entries < gram.spare_bytes():
        gram.compute_whole()
    return gram


def _cached_rows(kernel: Kernel, points: Tensor, memory_gb: float) -> int:
    count, row_bytes = len(points), len(points) * points.element_size()
    fewest, working = min(_FEWEST_CACHED_ROWS, count), min(ROW_BLOCK, count)
    # The data count twice: the caller often holds another copy, or the pixels that they came from.
    fixed = 2 * points.nbytes + min(_OVERHEAD_GB, memory_gb / 4) * 1e9
    rows = int((memory_gb * 1e9 - fixed) / row_bytes) - working
    needed = 2 * points.nbytes + (fewest + working) * row_bytes
    if rows < fewest:
        raise InputError(
            f"memory_gb is {memory_gb:g}, but {count} examples of {points.shape[1]} values need "
            f"{min(needed / 0.75e9, needed / 1e9 + _OVERHEAD_GB) * 1.01:.3g}. "
            "Raise memory_gb, or train on fewer examples."
        )
    if points.is_cuda:
        free = usable_bytes(points.device)
        if needed - points.nbytes > free:
            raise InputError(
                f"{count} examples of {points.shape[1]} values need {needed / 1e9:.3g} GB, but "
                f"this job can use {(free + points.nbytes) / 1e9:.3g} of the GPU's. Let fewer jobs "
                "share it, use the device cpu, or train on fewer examples."
            )
        rows = min(rows, int(_GPU_SHARE * free / row_bytes) - working)
    # If the cache can spare the rows, also leave room for the solver's centred copy of the data.
    centred = points.shape[1] if kernel.copies_points else 0
    return max((rows - centred) >> halvings(), fewest)


def _check_kernel(kernel: Kernel, points: Tensor) -> None:
    values = Basis(kernel, points).values(points)
    slack = 1e-5 * values.norm()
    if not (values - values.T).norm() <= slack:
        raise InputError(f"{kernel} is no kernel: k(x, z) must be finite, and equal to k(z, x)")
    if torch.linalg.eigvalsh(values)[0] < -slack:
        warnings.warn(
            f"{kernel} is not positive semi-definite on these data, so the fit may be only a "
            "local optimum, and its duality gap means nothing.",
            stacklevel=6,
        )


def _solve_with_thundersvm(
    points: Tensor, signs: np.ndarray, kernel: Kernel, C: float, tolerance: float, memory_bytes: int
) -> np.ndarray:
    """Return y alpha for every point, from the thesis's solver (Wen et al., 2018).

    A GPU build works on the GPU that holds `points`.
    """
    entry = KERNEL_NAMES.get(kernel.name)
    if entry is None or entry.thundersvm is None:
        raise InputError(
            f"ThunderSVM has no {type(kernel).__name__} kernel. Use the solver 'torch'."
        )
    if math.isinf(C):
        raise InputError("ThunderSVM has no hard margin. Use the solver 'torch'.")
    if kernel.is_linear or kernel.is_radial:
        # Centring changes only the bias, and rounds less.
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
        kernel=entry.thundersvm,
        **kernel.thundersvm_options(),
    )
    # On failure ThunderSVM prints a line, and returns None.
    if machine.fit(points.cpu().numpy(), signs) is None:
        raise InputError("ThunderSVM failed. Raise memory_gb, or use the solver 'torch'.")
    # ThunderSVM takes the first row's class as the positive one.
    beta = np.zeros(len(points))
    beta[machine.support_] = signs[0] * machine.dual_coef_[0]
    return beta
