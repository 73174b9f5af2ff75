"""Support vector machines (section 4.2), with C and the width given or chosen on validation."""

import math
from collections.abc import Sequence

from torch import Tensor

from advsimple.kernels.base import Kernel
from advsimple.kernels.names import KERNEL_NAMES
from advsimple.kernels.registry import UserKernel, kernel_named
from advsimple.methods.svm import Svm
from advsimple.models.base import Storable
from advsimple.models.frozen import FrozenNetworkSVM, freeze
from advsimple.svm.fit import fit_svms, select_svm
from advsimple.svm.selection import scaled_grid
from advsimple.training.data import TrainingData


def fit_each(data: TrainingData, variants: Sequence[Svm]) -> list[Storable]:
    """Fit SVMs that differ only in C. If possible, each fit starts from the last solution."""
    images = data.drawn.images()
    if variants[0].features is None:
        return _fit_rows(data, images.flatten(1), variants)
    network, rows = freeze(data.features, images, data.device)
    return [FrozenNetworkSVM(network, svm) for svm in _fit_rows(data, rows, variants)]


def _fit_rows(data: TrainingData, points: Tensor, variants: Sequence[Svm]) -> list[Storable]:
    first = variants[0]
    if len(first.widths) > 1 or any(len(svm.C) > 1 and not svm.absolute_C for svm in variants):
        return [_choose(data, points, svm) for svm in variants]
    kernel, y = _kernel(points, first, first.widths[0]), data.drawn.labels()
    Cs = [svm.absolute_C or scaled_grid(svm.C, kernel, points)[0] for svm in variants]
    return [*fit_svms(points, y, kernel, Cs, solver=first.solver_used, memory_gb=data.memory_gb)]


def _choose(data: TrainingData, points: Tensor, options: Svm) -> Storable:
    """Return the SVM whose width and C are most accurate on validation, refitted on all points."""
    y, widths = data.drawn.labels(), list[dict[str, float]]()
    for bandwidth in options.widths:
        kernel, grid = _kernel(points, options, bandwidth), options.C
        if options.absolute_C:
            grid = (options.absolute_C / scaled_grid([1], kernel, points)[0],)
        svm = select_svm(
            points, y, kernel, grid, data.held_out, data.memory_gb, options.solver_used
        )
        accuracy = max(tried["validation"] for tried in svm.report["sweep"])
        if all(accuracy > wider["validation"] for wider in widths):
            best, chosen = svm, bandwidth
        widths.append({"bandwidth": bandwidth, "C": svm.report["C"], "validation": accuracy})
    if len(widths) > 1:
        best.report |= {"bandwidth": chosen, "widths": widths}
    return best


def _kernel(points: Tensor, options: Svm, bandwidth: float) -> Kernel:
    pixels = points.shape[1]
    # Features have no box, so their unit is the root mean square distance between two images.
    unit = math.sqrt(2 * float(points.var(0).sum()) if options.features else pixels)
    sigma = options.sigma or bandwidth * unit
    if options.kernel in KERNEL_NAMES:
        own = {key: getattr(options, key) for key in KERNEL_NAMES[options.kernel].keys}
        return kernel_named(options.kernel).configured({"sigma": sigma, "pixels": pixels} | own)
    is_given = options.sigma is not None or bandwidth != 1
    return UserKernel.with_bandwidth(options.kernel, options.arguments, sigma, is_given)
