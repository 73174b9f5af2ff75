"""Projected gradient descent in its textbook form (Madry et al., 2018)."""

from torch import Tensor

from advsimple.attacks.active import Active
from advsimple.attacks.ledger import Budget, Ledger
from advsimple.attacks.threat import Threat
from advsimple.attacks.victim import Victim
from advsimple.models.protocols import HasLinearForm

THESIS_STEPS = 20


def pgd(ledger: Ledger, budget: Budget) -> None:
    rows = ledger.unbroken()
    if len(rows):
        effort = ledger.inner_eps, budget.steps, budget.step_size
        found = plain_pgd(*ledger.problem(rows), *effort, early_stop=True)
        ledger.keep_worst(rows, found)
        ledger.offer(rows, found)
        # A linear model's gradient vanishes only if the model is constant.
        still = rows[(found == ledger.x[rows]).all(1)]
        if len(still) and not isinstance(ledger.victim.model, HasLinearForm):
            *_, scale = ledger.victim.descent(ledger.x[still], ledger.y[still], "cross_entropy")
            ledger.stalled[still] |= scale == 0


def thesis_examples(victim: Victim, threat: Threat, x: Tensor, y: Tensor, eps: float) -> Tensor:
    """Attack as in Table 4.2. Only the last iterate counts, even if an earlier one was an error."""
    return plain_pgd(victim, threat, x, y, eps, THESIS_STEPS, eps / 10)


def plain_pgd(
    victim: Victim,
    threat: Threat,
    x: Tensor,
    y: Tensor,
    eps: float,
    steps: int,
    step_size: float | None = None,
    early_stop: bool = False,
) -> Tensor:
    """Return the last iterate: step along the normalised gradient, project on the ball, clip.

    The default step is 2.5 eps / steps. With `early_stop`, an image stays at its first error.
    """
    step_size = 2.5 * eps / steps if step_size is None else step_size
    last, current, active, ball = x.clone(), x, Active(x), Threat(threat.norm, box=False)
    for _ in range(steps):
        margin, _, direction, _ = victim.descent(current, y[active.rows], "cross_entropy")
        current, direction = active.keep((margin > 0) | (not early_stop), current, direction)
        if not active:
            break
        origin = x[active.rows]
        change = current - origin + step_size * ball.unit_step(origin, direction)
        excess = (eps / ball.size(change)[:, None]).nan_to_num(1.0).clamp(max=1)
        current = threat.clip(origin + ball.shrink(change, excess))
        active.record(last, current)
    return last
