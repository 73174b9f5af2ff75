"""The three margins of section 4.4. Each is negative where an image is misclassified."""

import torch
from torch import Tensor, nn

from advsimple.attacks.bisection import bisect
from advsimple.attacks.threat import Threat
from advsimple.attacks.victim import Victim, evaluation_mode
from advsimple.models.network import NetworkClassifier, logit_layer

_MOST_STEPS, _STEPS_TO_BOUNDARY, _BISECTIONS = 200, 4, 10


def functional_margin(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    """Return y f(x), the functional margin of the thesis's Equation 4.4.1.

    Args:
        model: A binary classifier, whose score f is positive for the label +1.
        x: Examples, (N, ...).
        y: Their labels, -1 and +1.

    Returns:
        The margins (N,), in float64, negative where an example is misclassified.
    """
    with evaluation_mode(model):
        return Victim(model, x.shape[1:]).scores(x.flatten(1)).double() * y


def geometric_margin(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    """Return y f(x) / |w|, the geometric margin of the thesis's Equation 4.4.3.

    Args:
        model: A binary classifier, whose score f is positive for the label +1.
        x: Examples, (N, ...).
        y: Their labels, -1 and +1.

    Returns:
        The margins (N,), in float64, negative where an example is misclassified.
    """
    return functional_margin(model, x, y) / weight_norms(model, x)


def weight_norms(model: nn.Module, x: Tensor) -> Tensor:
    """Return |w| for each image. A network's w separates its leading class on each side."""
    if not isinstance(model, NetworkClassifier):
        norm = model.weight_norm()  # type: ignore[operator]
        return x.new_full((len(x),), norm, dtype=torch.float64)
    with evaluation_mode(model):
        logits = Victim(model.network, x.shape[1:]).scores(x.flatten(1))
        layer, order = logit_layer(model.network, x[:16])
    rows = layer.weight.detach()[order[model.winners(logits)]]
    return (rows[:, 0] - rows[:, 1]).norm(dim=1).double()


def data_margin(model: nn.Module, x: Tensor, y: Tensor, box: bool = True) -> Tensor:
    """Return the L2 distance to the decision boundary, the thesis's Equation 4.4.5.

    As in Figure 4.5.1, it is found by PGD stopped early, then bisection. That bounds the distance
    from above, and `certify` bounds it from below.

    Args:
        model: A binary classifier, whose score f is positive for the label +1.
        x: Examples, (N, ...).
        y: Their labels, -1 and +1.
        box: Whether the search stays in [0, 1].

    Returns:
        The margins (N,), in float64, negative where an example is misclassified. They are
        infinite where no label flips.
    """
    victim, threat, origin = Victim(model, x.shape[1:]), Threat("l2", box), x.flatten(1)
    with evaluation_mode(model), torch.no_grad():
        predicted = torch.where(victim.scores(origin) > 0, 1, -1)
        current, active = origin.clone(), torch.arange(len(x), device=x.device)
        for step in range(_MOST_STEPS):
            margin, _, direction, scale = victim.descent(
                current[active], predicted[active], "surrogate"
            )
            if step == 0:
                linearised = (margin.abs() / scale / direction.norm(dim=1)).nan_to_num(0).to(x)
                stride = (linearised / _STEPS_TO_BOUNDARY).clamp(1e-3, 0.25)[:, None]
            active, direction = active[margin > 0], direction[margin > 0]
            if not len(active):
                break
            moved = current[active] + stride[active] * threat.unit_step(current[active], direction)
            current[active] = threat.clip(moved)
        size = threat.size(bisect(victim, origin, predicted, current, _BISECTIONS) - origin)
        size[active] = torch.inf
    return size.double() * predicted * y
