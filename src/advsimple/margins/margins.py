"""The three margins of section 4.4. Each is negative where an image is misclassified."""

from typing import Any

import torch
from torch import Tensor, nn

from advsimple.arguments import Box, as_examples, as_signs
from advsimple.attacks.minimal_norm import bisect
from advsimple.attacks.victim import Victim, device_of, evaluation_mode
from advsimple.models.network import NetworkClassifier, logit_layer
from advsimple.threat import Threat

_MOST_STEPS, _STEPS_TO_BOUNDARY, _BISECTIONS = 200, 4, 10


def functional_margin(model: nn.Module, x: Any, y: Any) -> Tensor:
    """Return y f(x), the functional margin of the thesis's Equation 4.4.1.

    Args:
        model: A binary classifier, whose score f is positive for the later class.
        x: Examples, (N, ...).
        y: Their labels, in any form that `evaluate` takes.

    Returns:
        The margins (N,), in float64, negative where an example is misclassified.
    """
    x, y, _ = _examples(model, x, y)
    with evaluation_mode(model):
        return Victim(model, x.shape[1:]).scores(x.flatten(1)).double() * y


def geometric_margin(model: nn.Module, x: Any, y: Any) -> Tensor:
    """Return y f(x) / |w|, the geometric margin of the thesis's Equation 4.4.3.

    Args:
        model: A binary classifier, whose score f is positive for the later class.
        x: Examples, (N, ...).
        y: Their labels, in any form that `evaluate` takes.

    Returns:
        The margins (N,), in float64, negative where an example is misclassified.
    """
    return functional_margin(model, x, y) / weight_norms(model, _examples(model, x, y)[0])


def weight_norms(model: nn.Module, x: Tensor) -> Tensor:
    """Return |w| for each image. A network's w separates the top class of each sign."""
    if not isinstance(model, NetworkClassifier):
        norm = model.weight_norm()  # type: ignore[operator]
        return x.new_full((len(x),), norm, dtype=torch.float64)
    with evaluation_mode(model):
        logits = Victim(model.network, x.shape[1:]).scores(x.flatten(1))
        layer, order = logit_layer(model.network, x[:16])
    if logits.ndim == 1:
        return layer.weight.detach().norm().double().expand(len(x))
    rows = layer.weight.detach()[order[model.winners(logits)]]
    return (rows[:, 0] - rows[:, 1]).norm(dim=1).double()


def data_margin(model: nn.Module, x: Any, y: Any, box: Any = True) -> Tensor:
    """Return the L2 distance to the decision boundary, the thesis's Equation 4.4.5.

    As in Figure 4.5.1, PGD runs until the label flips, and bisection then finds the boundary. The
    result is an upper bound on the distance. `certify` gives a lower bound.

    Args:
        model: A binary classifier, whose score f is positive for the later class.
        x: Examples, (N, ...).
        y: Their labels, in any form that `evaluate` takes.
        box: The range in which the search stays: True for [0, 1], (low, high), or False.

    Returns:
        The margins (N,), in float64, negative where an example is misclassified. They are
        infinite where no label flips.
    """
    x, y, box = _examples(model, x, y, box)
    victim, threat, origin = Victim(model, x.shape[1:]), Threat("l2", box), x.flatten(1)
    span = threat.span(origin) if box else max(1.0, threat.span(origin))
    with evaluation_mode(model), torch.no_grad():
        predicted = torch.where(victim.scores(origin) > 0, 1, -1)
        current, active = origin.clone(), torch.arange(len(x), device=x.device)
        for step in range(_MOST_STEPS):
            margin, _, direction, scale = victim.descent(
                current[active], predicted[active], "surrogate"
            )
            if step == 0:
                linearised = (margin.abs() / scale / direction.norm(dim=1)).nan_to_num(0).to(x)
                stride = (linearised / _STEPS_TO_BOUNDARY).clamp(1e-3 * span, 0.25 * span)[:, None]
            active, direction = active[margin > 0], direction[margin > 0]
            if not len(active):
                break
            moved = current[active] + stride[active] * threat.unit_step(current[active], direction)
            current[active] = threat.clip(moved)
        size = threat.size(bisect(victim, origin, predicted, current, _BISECTIONS) - origin)
        size[active] = torch.inf
    return size.double() * predicted * y


def _examples(model: Any, x: Any, y: Any, box: Any = False) -> tuple[Tensor, Tensor, Box | None]:
    """Return the points and their labels' signs, on the model's device, and the box."""
    if hasattr(model, "check_layout"):
        x = model.check_layout(x, box)
    points, box = as_examples(x, box)
    signs = as_signs(y, len(points), getattr(model, "report", {}).get("classes"))
    device = device_of(model, points.device)
    return points.to(device), signs.to(device), box
