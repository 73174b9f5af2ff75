"""Radii within which a model's prediction provably stays the same."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from advsimple.arguments import as_images, as_points
from advsimple.attacks.threat import Threat
from advsimple.attacks.victim import device_of
from advsimple.errors import InputError
from advsimple.kernels.base import tiles
from advsimple.margins.certificates.base import Boundary, Certificate, Query
from advsimple.margins.certificates.convex import Convex
from advsimple.margins.certificates.curvature import Curvature
from advsimple.margins.certificates.exact import Exact
from advsimple.margins.certificates.first_order import FirstOrder
from advsimple.margins.certificates.geometric import Geometric
from advsimple.margins.pairwise import binary_boundary, class_boundaries
from advsimple.models.multiclass import Multiclass
from advsimple.models.scikit.convert import from_sklearn, is_estimator
from advsimple.runtime.block_sizes import shrinking, sizes_on
from advsimple.runtime.progress import Progress

# Cheapest first, since a certificate may skip work that cannot improve on the earlier ones.
CERTIFICATES: dict[str, type[Certificate]] = {
    "exact": Exact,
    "curvature": Curvature,
    "theorem_4_4_4": Geometric,
    "first_order": FirstOrder,
    "convex": Convex,
}


class NoCertificate(UserWarning):
    """Radii are 0 for want of a proof, which says nothing about the model's robustness."""


def certify(model: Any, x: Any, norm: str = "l2", box: bool = True) -> Tensor:
    """Return, for each example, a radius within which the prediction provably stays the same.

    It is the best of the thesis's Theorem 4.4.4 and the bounds proven in docs/certificates.md.

    Args:
        model: A linear, kernel or random-features model, ours or scikit-learn's.
        x: Images (N, C, H, W), or flat data (N, d).
        norm: "l2" or "linf".
        box: Whether `x` and its perturbations lie in [0, 1].

    Returns:
        The radii (N,), in float64; 0 where none can be proven.
    """
    if is_estimator(model):
        converted = from_sklearn(model, x)
        if converted.reason:
            raise InputError(
                f"There is no certificate for this {type(model).__name__}: {converted.reason}. "
                "advsimple.evaluate can still attack it."
            )
        model, x = converted.model, converted.points
    elif hasattr(model, "check_layout"):
        model.check_layout(x)
    if not callable(model) or isinstance(model, type):
        raise InputError(
            f"certify takes a model or a fitted scikit-learn classifier, not {model!r:.80}. "
            "advsimple.load_model(path) opens a stored model."
        )
    points = as_images(x) if box else as_points(x)
    radii = certificates(model, points, norm, box)
    if not radii:
        kernel = getattr(getattr(model, "expansion", model), "kernel", None)
        what = type(model).__name__ + (f" on the kernel {kernel}" if kernel else "")
        warnings.warn(
            f"There is no certificate for {what}, so every radius is 0. Certificates cover linear "
            "models, random features, and the built-in RBF, Laplace and degree-2 kernels.",
            NoCertificate,
            stacklevel=2,
        )
        return points.new_zeros(len(points), dtype=torch.float64)
    return torch.stack(list(radii.values())).amax(0).to(points.device)


@torch.no_grad()
def certificates(
    model: Any, images: Tensor, norm: str = "l2", box: bool = True, weight_norm: float | None = None
) -> dict[str, Tensor]:
    """Return the radii of each certificate that applies, by name; for K classes, only the best.

    `weight_norm` is a binary model's `weight_norm()`, if that is known already.
    """
    threat, points, device = Threat(norm, box), images.flatten(1), device_of(model, images.device)

    def prove() -> dict[str, Tensor]:
        size = sizes_on(device, points.shape[1]).rows
        if isinstance(model, Multiclass):
            return _pairwise(model, points.to(device), threat, size)
        return _binary(model, points, threat, size, weight_norm)

    return shrinking(device, prove)


def _binary(
    model: Any, images: Tensor, threat: Threat, size: int, weight_norm: float | None
) -> dict[str, Tensor]:
    progress = Progress("certifying")
    boundary = binary_boundary(model, threat, weight_norm)
    if boundary is None or not (bounds := _applicable(boundary)):
        return {}
    device, blocks = device_of(boundary.model, images.device), []
    for rows in tiles(0, len(images), size):
        query = Query(boundary, images[rows].to(device, torch.float64))
        blocks.append(dict(_prove(bounds, query)))
        progress.report(f"{rows.stop} of {len(images)} images")
    return {name: torch.cat([block[name] for block in blocks]) for name in bounds}


def _pairwise(model: Multiclass, images: Tensor, threat: Threat, size: int) -> dict[str, Tensor]:
    """Return the radius within which each image's class beats every rival."""
    boundary_of = class_boundaries(model, threat)
    if boundary_of is None:
        return {}
    progress = Progress("certifying")
    blocks = [model.top_two(x.double()) for x in images.split(size)]
    winner, runner_up, margin = (torch.cat(parts) for parts in zip(*blocks, strict=True))
    radius = torch.where(margin > 0, torch.inf, torch.zeros_like(margin))
    pairs = list(itertools.combinations(range(model.classes), 2))
    # The runner-up goes first. It usually sets the radius, which rough bounds on the rest exceed.
    for nearest, (first, second) in itertools.product((True, False), pairs):
        rival = torch.where(winner == first, second, torch.where(winner == second, first, -1))
        involved = ((rival >= 0) & ((rival == runner_up) == nearest) & (radius > 0)).nonzero()[:, 0]
        if not len(involved):
            continue
        boundary = boundary_of(first, second)
        if not (bounds := _applicable(boundary)):
            return {}
        for rows in involved.split(size):
            sign = torch.where(winner[rows] == first, 1, -1).to(radius)
            query = Query(boundary, images[rows].double(), sign, enough=radius[rows])
            best = torch.stack([proven for _, proven in _prove(bounds, query)]).amax(0)
            radius[rows] = best.minimum(radius[rows])
        progress.report(f"class {first} against class {second}, pass {2 - nearest} of 2")
    if undecided := int((margin < 0).sum()):
        warnings.warn(
            f"For {undecided} of {len(images)} examples no class beats all the others. Such a "
            "vote has no certificate, so their radius is 0.",
            NoCertificate,
            stacklevel=7,
        )
    return {"pairwise": radius}


def _applicable(boundary: Boundary) -> dict[str, Certificate]:
    return {
        name: kind(boundary) for name, kind in CERTIFICATES.items() if kind.applies(boundary.model)
    }


def _prove(bounds: dict[str, Certificate], query: Query) -> Iterator[tuple[str, Tensor]]:
    known = torch.zeros_like(query.margin)
    for name, bound in bounds.items():
        # A bound that overflowed proves nothing.
        radius = bound.radius(query, known).nan_to_num(0, torch.inf) * (1 - query.boundary.slack)
        known = known.maximum(radius)
        yield name, radius
