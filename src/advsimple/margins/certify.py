"""Radii within which a model's prediction provably stays the same."""

import math
import warnings
from typing import Any

import torch
from torch import Tensor

from advsimple.arguments import as_examples, as_radius
from advsimple.attacks.checks import require_model
from advsimple.attacks.search import ranks_within
from advsimple.attacks.victim import device_of
from advsimple.certificates.base import Boundary, Certificate, Perturbations, Query
from advsimple.certificates.convex import Convex
from advsimple.certificates.curvature import Curvature
from advsimple.certificates.curved import CurvedConvex
from advsimple.certificates.first_order import Exact, FirstOrder, Geometric
from advsimple.certificates.second_order import SecondOrder
from advsimple.errors import InputError
from advsimple.kernels.base import tiles
from advsimple.margins.pairwise import (
    ClassBoundaries,
    binary_boundary,
    has_formula,
    require_faithful,
    rough_radii,
)
from advsimple.models.curved import CurvedClassifier
from advsimple.models.multiclass import Multiclass
from advsimple.runtime.block_sizes import sizes_for, sizes_on
from advsimple.runtime.memory import shrinking
from advsimple.runtime.progress import Progress
from advsimple.scikit.closed_form import Preprocessed
from advsimple.scikit.convert import from_sklearn, is_estimator
from advsimple.threat import Threat

# Cheapest first, since a certificate may skip work that cannot improve on the earlier ones.
CERTIFICATES: dict[str, type[Certificate]] = {
    "exact": Exact,
    "curvature": Curvature,
    "theorem_4_4_4": Geometric,
    "first_order": FirstOrder,
    "convex": Convex,
    "second_order": SecondOrder,
}
# All but this many nearest rivals keep their rough radius, unless it is under half the image's.
_NEAREST_RIVALS = 16
# Where the centres' variance is under this many sigma^2, the second order usually beats the convex
# certificate, which therefore goes last.
_WIDE = 4


class NoCertificate(UserWarning):
    """No certificate covers the model, so all radii are 0. The model may still be robust."""


def certify(model: Any, x: Any, norm: Any = "l2", box: Any = True, eps: Any = None) -> Tensor:
    """Return, for each example, a radius within which the prediction provably stays the same.

    The radius is the best of the thesis's Theorem 4.4.4 and the bounds in docs/certificates.md.

    Args:
        model: A linear, kernel or random-features model, ours or scikit-learn's.
        x: Images (N, C, H, W), or flat data (N, d).
        norm: "l2" or "linf".
        box: The range of `x` and its perturbations: True for [0, 1], (low, high), or False.
        eps: If given, work on an example may stop once this radius is proven.

    Returns:
        The radii (N,), in float64 and in the units of `x`; 0 where none can be proven.
    """
    if estimator := is_estimator(model):
        converted = from_sklearn(model, x)
        if converted.reason:
            raise InputError(
                f"There is no certificate for this {type(model).__name__}: {converted.reason}. "
                "advsimple.evaluate can still attack it."
            )
        model, x = converted.model, converted.points
    elif hasattr(model, "check_layout"):
        x = model.check_layout(x, box)
    require_model(model)
    points, box = as_examples(x, box, rescale=not estimator)
    enough = 0.0 if eps is None else as_radius(eps)
    radii = certificates(model, points, norm, box, eps=enough or math.inf)
    if not radii:
        kernel = getattr(getattr(model, "expansion", model), "kernel", None)
        what = type(model).__name__ + (f" on the kernel {kernel}" if kernel else "")
        warnings.warn(
            f"There is no certificate for {what}, so every radius is 0. Certificates cover linear "
            "models, random features, and the linear, polynomial, RBF and Laplace kernels on "
            "pixels. `evaluate` attacks any model.",
            NoCertificate,
            stacklevel=2,
        )
        return points.new_zeros(len(points), dtype=torch.float64)
    return torch.stack(list(radii.values())).amax(0).to(points.device)


@torch.no_grad()
def certificates(
    model: Any,
    images: Tensor,
    norm: Any = "l2",
    box: Any = True,
    weight_norm: float | None = None,
    eps: float = math.inf,
) -> dict[str, Tensor]:
    """Return the radii of each certificate that applies, by name; for K classes, only the best.

    A costly certificate gives 0 where the cheaper ones prove `eps`, or where it cannot beat them.
    `weight_norm` is a binary model's `weight_norm()`, if that is known already.
    """
    points, device = images.flatten(1), device_of(model, images.device)
    model, affine = (
        (model.inner, model.affine) if isinstance(model, Preprocessed) else (model, None)
    )
    changes = Perturbations(Threat(norm, box), points.shape[1], affine)
    if not has_formula(model):
        return {}

    def prove() -> dict[str, Tensor]:
        require_faithful(model, images, changes)
        if isinstance(model, CurvedClassifier):
            return {"curve": CurvedConvex(model, changes).radii(points.to(device), eps)}
        if isinstance(model, Multiclass):
            return {"pairwise": _several(ClassBoundaries(model, changes), points.to(device), eps)}
        return _binary(binary_boundary(model, changes, weight_norm), points, eps)

    return shrinking(prove)


def _binary(boundary: Boundary, images: Tensor, eps: float) -> dict[str, Tensor]:
    progress, bounds, blocks = Progress("certifying"), _applicable(boundary), []
    device = device_of(boundary.model, images.device)
    for rows in tiles(0, len(images), sizes_on(device, images.shape[1]).rows):
        x = images[rows].to(device, torch.float64)
        blocks.append(_prove(bounds, Query(boundary, x, x.new_full((len(x),), eps))))
        progress.report(f"{rows.stop} of {len(images)} images")
    return {name: torch.cat([block[name] for block in blocks]) for name in bounds}


def _several(boundaries: ClassBoundaries, images: Tensor, eps: float) -> Tensor:
    size = max(1, sizes_for(images).elements // boundaries.model.classes)
    return torch.cat([_all_comparisons(boundaries, x.double(), eps) for x in images.split(size)])


def _all_comparisons(boundaries: ClassBoundaries, x: Tensor, eps: float) -> Tensor:
    """Return the radius within which every comparison behind an image's class holds."""
    model, progress = boundaries.model, Progress("certifying")
    triples, margins, settled = model.comparisons(boundaries.changes.features(x))
    proven = rough_radii(boundaries, x, triples, margins)
    image, winner, loser = triples.T
    pair = winner.minimum(loser) * model.classes + winner.maximum(loser)
    closeness = proven.clone() if proven.any() else margins
    place = ranks_within(image, closeness)
    # An image's radius is the least of its comparisons', so none needs to prove more than this.
    radius = torch.where(settled, torch.inf, x.new_zeros(len(x)))

    def accept(chosen: Tensor) -> None:
        radius.scatter_reduce_(0, image[chosen], proven[chosen], "amin")

    def still_open(chosen: Tensor) -> Tensor:
        return chosen[proven[chosen] < radius[image[chosen]].clamp(max=eps)]

    # The nearest rival goes first. It mostly sets the radius, so the others need only cheap bounds.
    for number, wanted in enumerate((place == 0, place > 0), 1):
        accept((place >= _NEAREST_RIVALS) & (2 * proven >= radius[image]))
        for chosen in _grouped(still_open(wanted.nonzero()[:, 0]), pair, closeness):
            if not len(chosen := still_open(chosen)):
                continue
            first, second = divmod(int(pair[chosen[0]]), model.classes)
            boundary = boundaries.between(first, second)
            bounds = _applicable(boundary)
            for part in chosen.split(model.tile_rows(x)):
                rows, sign = image[part], torch.where(winner[part] == first, 1, -1).to(x)
                query = Query(boundary, x[rows], radius[rows].clamp(max=eps), sign)
                for radii in _prove(bounds, query).values():
                    proven[part] = proven[part].maximum(radii)
                accept(part)
            progress.report(f"class {first} against class {second}, pass {number} of 2")
    return radius.scatter_reduce(0, image, proven, "amin")


def _grouped(chosen: Tensor, pair: Tensor, closeness: Tensor) -> list[Tensor]:
    """Split `chosen` comparisons by their pair of classes, with the closest pair first."""
    chosen = chosen[closeness[chosen].argsort()]
    chosen = chosen[pair[chosen].argsort(stable=True)]
    counts = pair[chosen].unique_consecutive(return_counts=True)[1]
    groups, leaders = chosen.split(counts.tolist()), chosen[counts.cumsum(0) - counts]
    return [groups[place] for place in closeness[leaders].argsort().tolist()]


def _applicable(boundary: Boundary) -> dict[str, Certificate]:
    model = boundary.model
    names = [name for name in CERTIFICATES if name in model.certificates]
    if "convex" in names:
        variance = model.centres.var(0, correction=0).sum()
        if variance < _WIDE * model.kernel.sigma**2:
            names.remove("convex")
            names.append("convex")
    return {name: CERTIFICATES[name](boundary) for name in names}


def _prove(bounds: dict[str, Certificate], query: Query) -> dict[str, Tensor]:
    known = torch.zeros_like(query.margin)
    for name, bound in bounds.items():
        # A bound that overflowed proves nothing.
        radius = bound.radius(query, known).nan_to_num(0, torch.inf) * (1 - query.boundary.slack)
        known, query.radii[name] = known.maximum(radius), radius
    return query.radii
