"""A linear model's nearest error and worst input, in closed form."""

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from advsimple.attacks.ledger import Budget, Ledger
from advsimple.models.expansions import LinearExpansion
from advsimple.models.multiclass import OneVsRest
from advsimple.models.protocols import HasLinearForm


def exact(ledger: Ledger, budget: Budget) -> None:
    rows = ledger.unsettled()
    if not len(rows):
        return
    for descent, margin in _leads(ledger.victim.model, ledger.x[rows], ledger.y[rows]):
        x = ledger.x[rows].double()
        nearest, _ = ledger.threat.nearest_gain(x, descent, margin * (1 + 1e-5))
        ledger.offer(rows, nearest.to(ledger.x))
        worst = ledger.threat.furthest(x, descent, ledger.inner_eps).to(ledger.x)
        ledger.keep_worst(rows, worst)
        ledger.offer(rows, worst)
        ledger.settled[rows] = True


def _leads(model: Any, x: Tensor, y: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield the steepest descent and the value of the true label's lead over each other label."""
    if isinstance(model, HasLinearForm):
        weight, bias = model.linear_form()
        yield -y[:, None] * weight.double(), y * (x.double() @ weight.double() + bias)
    elif isinstance(model, OneVsRest) and isinstance(model.expansion, LinearExpansion):
        weights, bias = model.expansion.coefficients.double().T, model.expansion.bias
        for shift in range(1, model.classes):
            rival = (y + shift) % model.classes
            descent = weights[rival] - weights[y]
            yield descent, bias[y] - bias[rival] - (descent * x).sum(1)
