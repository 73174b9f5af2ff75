"""The searches for each image's nearest misclassified neighbour."""

import math
from functools import partial

import torch
from torch import Tensor

from advsimple.attacks.ledger import Budget, Ledger
from advsimple.attacks.search import Search, bisect_path
from advsimple.attacks.victim import Victim, leads_of
from advsimple.models.expansions import LinearExpansion
from advsimple.models.multiclass import OneVsRest
from advsimple.models.protocols import HasCurvatures, HasLinearForm
from advsimple.threat import Threat, are_uneven

# Each step aims this far past the linearised boundary, as a fraction of the distance.
_OVERSHOOT = 1e-3
# The search ends when the linearised model promises to save less than this share of the distance.
_PROMISE = 2e-3
# The least share of the way that a step retreats: at the first step, and at the last.
_FIRST_FLOOR, _LAST_FLOOR = 0.1, 0.005
# How many leading wrong classes are ranked by distance, and how many of the nearest are searched.
_RANKED_RIVALS, _SEARCHED_RIVALS = 9, 3
_BISECTIONS, _VOTED_BISECTIONS = 16, 6
# `rescaled` starts at the example, at the nearest error so far, at this many examples of other
# classes, and at this many random points, whose noise is this share of the features' scales.
_OTHER_STARTS, _RANDOM_STARTS, _SPREAD = 3, 12, 0.3
_NEWTON_STEPS = 8
# At the first step and at the last: the radius's change, and the step as a share of the scales.
_GROWTH, _STRIDE = (0.5, 0.003), (0.15, 0.002)


def minimal_norm(ledger: Ledger, budget: Budget) -> None:
    """Follow the boundary. Under L2, two other searches take the images that do not converge."""
    rows, enough = (ledger.unsettled(), 0) if budget.distances else (ledger.unbroken(), ledger.eps)
    if not len(rows):
        return
    steps, x = ledger.affordable_steps(budget), ledger.x[rows]
    converged = _follow_boundary(ledger, rows, steps, x, 1, enough)
    left = rows[~converged & (ledger.distance[rows] > enough)]
    if len(left) and ledger.threat.norm == "l2":
        if isinstance(ledger.victim.model, HasCurvatures):
            _descend_with_penalty(ledger, left, steps)
        if not enough:
            _shrink_sphere(ledger, left, steps)
    if budget.distances and ledger.scores.ndim == 2 and ledger.scores.shape[1] > 2:
        for rival in _nearest_rivals(ledger, rows).T:
            _follow_boundary(ledger, rows, steps, x, 1, 0, rival)
    ledger.settled[rows] = ledger.distance[rows] <= ledger.eps


def _nearest_rivals(ledger: Ledger, rows: Tensor) -> Tensor:
    """Return the classes with the nearest linearised boundaries. The runner-up's may be far."""
    victim, threat, x, y = ledger.problem(rows)
    rivals = leads_of(ledger.scores[rows], y).argsort(1)[:, :-1][:, :_RANKED_RIVALS]
    estimates = []
    for rival in rivals.T:
        _, lead, direction, scale = victim.descent(x, y, "surrogate", rival)
        estimates.append(lead / scale / (direction * threat.unit_step(x, direction)).sum(1))
    return rivals.gather(1, torch.stack(estimates, 1).argsort(1)[:, :_SEARCHED_RIVALS])


def polish(ledger: Ledger, budget: Budget) -> None:
    """Shorten the examples of attacks that stop at the first error."""
    rows = ledger.unsettled()
    rows = rows[ledger.distance[rows] <= ledger.eps]
    if len(rows):
        steps = ledger.affordable_steps(budget)
        _follow_boundary(ledger, rows, steps, ledger.nearest.points[rows], 0.2)
    if ledger.victim.random:
        # Searches overshoot a random model's boundary, which only a vote can locate.
        rows = ledger.correct()
        rows = rows[ledger.distance[rows].isfinite()]
        victim, threat, x, y = ledger.problem(rows)
        end, is_wrong = ledger.nearest.points[rows], partial(victim.fooled, y=y)
        found = bisect_path(partial(x.lerp, end), is_wrong, end, _VOTED_BISECTIONS)
        ledger.offer(rows, threat.clip(found))


def _follow_boundary(
    ledger: Ledger,
    rows: Tensor,
    steps: int,
    start: Tensor,
    first_retreat: float,
    enough: float = 0.0,
    rival: Tensor | None = None,
) -> Tensor:
    """Offer the closest errors found, and return where the search has converged.

    A step retreats part of the way to the image, then returns to the linearised boundary by the
    shortest path in the box. A full retreat solves a linear model at once; on a curved boundary
    the retreat shrinks until steps help. An image leaves once it is fooled within `enough`.
    With `rival`, each image follows the boundary with its own rival class.
    """
    victim, threat, x, y = ledger.problem(rows)
    search, current = Search(x), start
    retreat, last_estimate = torch.full_like(search.cost, first_retreat), search.cost.clone()
    longest = 0.25 if threat.norm == "linf" else 0.1 * math.sqrt(x.shape[1])
    longest *= max(1.0, threat.span(x))
    misses, settled = torch.zeros_like(retreat), torch.zeros_like(y, dtype=torch.bool)
    slack = threat.slack(x)

    for step in range(steps):
        origin, labels = x[search.rows], y[search.rows]
        rivals = None if rival is None else rival[search.rows]
        margin, lead, direction, scale = victim.descent(current, labels, "surrogate", rivals)
        change = current - origin
        size, wrong = threat.size(change), margin <= 0
        search.consider(current, size, wrong)
        known = search.cost[search.rows]

        # To first order: how far the boundary lies along `direction`, and from the image.
        needed = (lead / scale).nan_to_num(0, 1e30, -1e30).clamp(-1e30, 1e30).to(x.dtype)
        along = torch.linalg.vecdot(direction, change)
        steepness = torch.linalg.vecdot(direction, threat.unit_step(current, direction))
        estimate = size + needed / steepness.clamp(min=1e-12)
        if step > 1:
            cooling = (1 + math.cos(math.pi * step / steps)) / 2
            retreat = retreat * torch.where(estimate < last_estimate, 1.2, 0.7)
            retreat = retreat.clamp(
                _LAST_FLOOR + _FIRST_FLOOR * cooling**2, _LAST_FLOOR + cooling**4
            )
            misses = torch.where(wrong, 0, misses + 1)

        # Retreat less after several steps in a row have failed to cross the boundary.
        eased = retreat * 0.5 ** (misses - 2).clamp(min=0)
        anchor = origin + threat.shrink(change, 1 - eased[:, None])
        gain = needed + torch.linalg.vecdot(direction, current - anchor)
        moved, _ = threat.nearest_gain(
            anchor, direction, gain + _OVERSHOOT * (needed + along).abs()
        )
        promise = known - threat.size(moved - origin)
        rounded = _PROMISE * size < slack
        converged = wrong & (promise.abs() < torch.where(rounded, slack, _PROMISE * retreat * size))

        wanted = threat.size(moved - current)
        length = wanted.clamp(max=longest).minimum(known)
        moved = threat.clip(current.lerp(moved, (length / wanted).nan_to_num(0)[:, None]))
        search.record(settled, converged)
        keep = ~converged & (known > enough) & (scale > 0)
        current, retreat, last_estimate, misses = search.keep(
            keep, moved, retreat, estimate, misses
        )
        if not search:
            break
    ledger.offer(rows, search.points)
    return settled


def _descend_with_penalty(ledger: Ledger, rows: Tensor, steps: int) -> None:
    """Find close L2 errors of a model that bends far more along some pixels than others.

    This descends margin + penalty |change|^2 / 2 with a step for each pixel that suits its
    curvature, raising the penalty while the image is fooled and lowering it otherwise.
    """
    victim, threat, x, y = ledger.problem(rows)
    search, curvatures = Search(x), victim.model.pixel_curvatures().to(x)
    current = previous = x
    penalty = x.new_full((len(x), 1), 10 * float(curvatures.median()))
    for step in range(steps):
        margin, _, direction, scale = victim.descent(current, y, "margin")
        search.consider(current, threat.size(current - x), wrong := margin <= 0)
        # With fewer steps, the penalty must move faster to cover the same range.
        factor = (1.02 + 0.3 * (1 - step / steps) ** 2) ** min(max(100 / steps, 1), 3)
        penalty = torch.where(wrong[:, None], penalty * factor, penalty / factor)
        pull = direction * scale[:, None].to(x) - penalty * (current - x)
        moved = current + pull / (penalty + curvatures) + (current - previous) / 2
        previous, current = current, threat.clip(moved)
    ledger.offer(rows, search.points)


def _shrink_sphere(ledger: Ledger, rows: Tensor, steps: int) -> None:
    """Find close errors on a sphere that shrinks while the image is fooled, as DDN does.

    Its long early steps jump over the ripples that trap a search along the boundary.
    """
    (victim, threat, x, y), known = ledger.problem(rows), ledger.distance[rows, None]
    radius = known.where(known.isfinite(), max(ledger.eps, 1.0, threat.span(ledger.x))).to(x)
    search, current = Search(x), x
    for step in range(steps):
        margin, _, direction, _ = victim.descent(current, y, "surrogate")
        search.consider(current, threat.size(current - x), wrong := margin <= 0)
        cooling = (1 + math.cos(math.pi * step / steps)) / 2
        change = 0.005 + 0.08 * cooling
        radius = radius * torch.where(wrong, 1 - change, 1 + change)[:, None]
        stride = radius * (0.01 + 0.3 * cooling**2)
        current = threat.furthest(
            x, current - x + stride * threat.unit_step(current, direction), radius
        )
    ledger.offer(rows, search.points)


def rescaled(ledger: Ledger, budget: Budget) -> None:
    """Search for the nearest error when the features' scales differ by orders of magnitude.

    As in DDN, a ball shrinks while it holds an error, and grows otherwise. A step that suits the
    smallest feature would never move the largest. So this search steps and projects in units of
    each feature's scale, while the radius stays in the units of the examples.
    """
    rows, enough = ledger.to_shorten(budget), 0 if budget.distances else ledger.eps
    if not len(rows) or not are_uneven(ledger.victim.scales):
        return
    starts = _starts(ledger, rows)
    count = len(starts) // len(rows)
    victim, threat, x, y = ledger.problem(rows.repeat(count))
    # The searches take turns at the leading wrong classes.
    leads, rivals = victim.leads(ledger.x[rows], ledger.y[rows], ledger.scores[rows]).sort(dim=1)
    turns = torch.arange(count, device=x.device) % leads.isfinite().sum(1, keepdim=True)
    rival = rivals.gather(1, turns).T.flatten()
    search, current, scales = Search(x), starts, victim.scales / victim.scales.max()
    radius = threat.size(starts - x)[:, None]
    radius = radius.where(radius > 0, victim.scales.min())
    steps, length = ledger.affordable_steps(budget), threat.size(torch.ones_like(scales))
    for step in range(steps):
        origin, cooling = x[search.rows], ((1 + math.cos(math.pi * step / steps)) / 2) ** 2
        margin, _, direction, slope = victim.descent(current, y[search.rows], "surrogate", rival)
        search.consider(current, threat.size(current - origin), wrong := margin <= 0)
        growth, stride = (last + first * cooling for first, last in (_GROWTH, _STRIDE))
        radius = radius * torch.where(wrong[:, None], 1 / (1 + growth), 1 + growth)
        move = stride * length * victim.scales * threat.unit_step(current, direction * scales)
        current = threat.clip(origin + _into_ball(threat, current - origin + move, radius, scales))
        wanted = (search.cost[search.rows] > enough) & (slope > 0)
        current, radius, rival = search.keep(wanted, current, radius, rival)
        if not search:
            break
    for found in search.points.split(len(rows)):
        ledger.offer(rows, found)


def _starts(ledger: Ledger, rows: Tensor) -> Tensor:
    """Return every row's first starting point, then every row's second, and so on."""
    x, nearest = ledger.x[rows], ledger.nearest.points[rows]
    starts = [x, nearest, *ledger.nearest_others(rows, _OTHER_STARTS)[1].unbind(1)]
    # Without gradients, each start costs a query for each feature at each step.
    for number in range(0 if ledger.victim.black_box else _RANDOM_STARTS):
        noise = ledger.noise(rows, "starts", number)
        # Under L-infinity, other corners of the ball often hold other local optima.
        corner, scattered = noise.sign() * (nearest - x), _SPREAD * noise * ledger.victim.scales
        starts.append(ledger.threat.clip(x + (corner if number % 2 else scattered)))
    return torch.cat(starts)


def _into_ball(threat: Threat, change: Tensor, radius: Tensor, scales: Tensor) -> Tensor:
    """Return the change within `radius` that is nearest to `change` in units of the `scales`.

    Under L2 that is change / (1 + multiplier scales^2), and Newton's method finds the multiplier.
    """
    if threat.norm == "linf":
        return change.clamp(-radius, radius)
    weights, multiplier = scales.double().square(), torch.zeros_like(radius)
    for _ in range(_NEWTON_STEPS):
        damping = 1 + multiplier * weights
        squares = (change / damping).square()
        size = squares.sum(1, keepdim=True).sqrt()
        slope = (squares * weights / damping).sum(1, keepdim=True) / size**3
        multiplier = multiplier + ((1 / radius - 1 / size) / slope).nan_to_num(0).clamp(min=0)
    return (change / (1 + multiplier * weights)).to(change)


def bisection(ledger: Ledger, budget: Budget) -> None:
    """Head for the nearest example of another class, in case that beats the errors found so far.

    One probe on the way shows whether a nearer error lies there. If none does, nothing changes.
    """
    if not len(rows := ledger.to_shorten(budget)):
        return
    (apart, others), (victim, threat, x, y) = ledger.nearest_others(rows, 1), ledger.problem(rows)
    limit = ledger.distance[rows, None] if budget.distances else ledger.eps
    share = torch.where(apart <= limit, 1, (1 - _OVERSHOOT) * limit / apart).to(x)
    end = x.lerp(others[:, 0], share)
    beats = (victim.margins(end, y) <= 0).nonzero()[:, 0]
    if len(beats):
        found = threat.clip(bisect(victim, x[beats], y[beats], end[beats], _BISECTIONS))
        ledger.offer(rows[beats], end[beats])
        ledger.offer(rows[beats], found)
        if budget.distances and not budget.by_name:
            _follow_boundary(ledger, rows[beats], ledger.affordable_steps(budget), found, 0.2)


def bisect(victim: Victim, x: Tensor, y: Tensor, wrong: Tensor, rounds: int) -> Tensor:
    """Return a misclassified point next to the boundary, between each image and `wrong`."""
    return bisect_path(partial(x.lerp, wrong), lambda z: victim.margins(z, y) <= 0, wrong, rounds)


def exact(ledger: Ledger, budget: Budget) -> None:
    """Find a linear model's nearest error and worst input, in closed form."""
    rows, model = ledger.unsettled(), ledger.victim.model
    if not len(rows):
        return
    if isinstance(model, HasLinearForm):
        (weight, bias), x, y = model.linear_form(), ledger.x[rows].double(), ledger.y[rows]
        _cross(ledger, rows, -y[:, None] * weight.double(), y * (x @ weight.double() + bias))
    elif isinstance(model, OneVsRest) and isinstance(model.expansion, LinearExpansion):
        _cross_nearest(ledger, rows, model.expansion.coefficients.double().T, model.expansion.bias)
    else:
        return
    ledger.settled[rows], ledger.is_solved = True, True


def _cross(ledger: Ledger, rows: Tensor, descent: Tensor, lead: Tensor) -> None:
    """Offer the nearest point past a hyperplane, and the furthest within the radius."""
    x = ledger.x[rows].double()
    # Where the model gets a tie right, the error lies a few rounding errors further on.
    sizes = x.abs().maximum(ledger.victim.scales)
    least = 4 * torch.finfo(ledger.x.dtype).eps * torch.linalg.vecdot(descent.abs(), sizes)
    nearest, _ = ledger.threat.nearest_gain(x, descent, (lead * (1 + 1e-5)).maximum(least))
    ledger.offer(rows, nearest.to(ledger.x))
    worst = ledger.threat.furthest(x, descent, ledger.inner_eps).to(ledger.x)
    ledger.report(rows, worst)


def _cross_nearest(ledger: Ledger, rows: Tensor, weights: Tensor, bias: Tensor) -> None:
    """Try the wrong classes, nearest first. Skip a class that cannot help even without a box."""
    x, y = ledger.x[rows].double(), ledger.y[rows]
    scores = x @ weights.T + bias
    leads = scores.gather(1, y[:, None]) - scores
    dual = 2 if ledger.threat.norm == "l2" else 1
    slopes = torch.cdist(weights[y], weights, dual, compute_mode="donot_use_mm_for_euclid_dist")
    distances, lowest = (leads / slopes).nan_to_num(0), leads - ledger.inner_eps * slopes
    untried = torch.ones_like(leads, dtype=torch.bool).scatter_(1, y[:, None], False)
    while True:
        known = ledger.distance[rows, None]
        lower = (known > ledger.eps) & (lowest < ledger.lowest[rows, None])
        untried &= (distances < known) | lower
        left = untried.any(1).nonzero()[:, 0]
        if not len(left):
            return
        rival = distances[left].where(untried[left], torch.inf).argmin(1)
        untried[left, rival] = False
        descent = weights[rival] - weights[y[left]]
        lead = bias[y[left]] - bias[rival] - (descent * x[left]).sum(1)
        _cross(ledger, rows[left], descent, lead)
