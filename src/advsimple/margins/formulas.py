"""Which models have a formula that we can bound, and whether they really predict by it."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from advsimple.attacks.victim import device_of, evaluation_mode
from advsimple.errors import InputError
from advsimple.kernels.polynomial import Linear, Polynomial
from advsimple.kernels.radial import RBF, Laplace
from advsimple.margins.pairwise import linear_view
from advsimple.margins.perturbations import Perturbations
from advsimple.models.base import ClosedForm
from advsimple.models.expansions import EXPANSIONS
from advsimple.models.features import FeatureClassifier
from advsimple.models.kernel import KernelClassifier
from advsimple.models.linear import LinearClassifier
from advsimple.models.multiclass import Multiclass, OneVsOne, OneVsRest
from advsimple.models.protocols import HasLinearForm

_SUMS = (LinearClassifier, FeatureClassifier, KernelClassifier, *EXPANSIONS.values())
_EXAMPLES = 32


def has_formula(model: Any) -> bool:
    """A subclass of one of our models or kernels has none, since it may compute anything."""
    if not isinstance(model, ClosedForm):
        return isinstance(model, HasLinearForm)
    sums = model.expansion if type(model) in (OneVsRest, OneVsOne) else model
    kernel = getattr(sums, "kernel", Linear())
    return type(sums) in _SUMS and kernel.is_exactly(Linear, Polynomial, RBF, Laplace)


def require_faithful(model: Any, images: Tensor, changes: Perturbations) -> None:
    """Refuse a model whose scores are not those that its attributes give.

    They are compared on some of the images, and on points near them and far from them.
    """
    x = images.flatten(1).to(device_of(model, images.device))
    count = min(_EXAMPLES, model.tile_rows(x)) if isinstance(model, Multiclass) else _EXAMPLES
    points = _probes(x, count, changes)
    if isinstance(model, ClosedForm):
        rebuilt: Any = type(model).restore(model.describe(), model.state_dict())
        points = changes.features(points.double())
        expected = rebuilt(points)
        # The copy has caches of its own, as large as the model's.
        del rebuilt
        # A converted model leaves close calls to its original, which is checked elsewhere.
        alone = copy.copy(model)
        alone.reference = None
        found = alone(points)
        source, allowed = "attributes", 1e-9 * expected.abs()
    else:
        view, rounding = linear_view(model)
        weights = model.state_dict().values() if isinstance(model, nn.Module) else ()
        points = points.to(next((w.dtype for w in weights if w.is_floating_point()), x.dtype))
        source, expected = "linear_form()", view(points.double())
        with evaluation_mode(model):
            found = torch.as_tensor(model(points.view(-1, *images.shape[1:]))).squeeze(-1)
        allowed = 2 * rounding.score(points.double(), torch.zeros_like(expected))[:, 0]
    if found.shape == expected.shape:
        same = torch.isclose(found.double(), expected, 0, 0, equal_nan=True)
        if (same | ((found - expected).abs() <= allowed)).all():
            return
    raise InputError(
        f"this {type(model).__name__} does not give the scores that follow from its {source}, so a "
        "certificate would be for another model. Remove its hooks, or build it anew after an edit."
    )


def _probes(x: Tensor, count: int, changes: Perturbations) -> Tensor:
    x = x[torch.arange(count) * len(x) // count]
    noise = torch.randn(x.shape, generator=torch.Generator().manual_seed(0)).to(x)
    sizes = changes.threat.span(x) * torch.logspace(-2, 1, len(x)).to(x)[:, None]
    return torch.cat([x, changes.threat.clip(x + sizes * noise)])
