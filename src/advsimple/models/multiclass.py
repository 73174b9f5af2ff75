"""Classifiers for K classes, built from binary ones."""

import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.models.base import AnalyticClassifier, ClosedForm, narrow, with_pullback
from advsimple.models.expansions import EXPANSIONS, Expansion, merge
from advsimple.models.radial_terms import RadialTerms
from advsimple.runtime.block_sizes import sizes_for

# Up to this many, every pair's log-odds cost a GPU less than a wait to learn which are needed.
_FEW_CLASSES = 32


class Multiclass(ClosedForm):
    """Scores (N, K) by a rule on binary members, which may come merged already."""

    classes: int

    def __init__(self, members: Sequence[AnalyticClassifier] | Expansion) -> None:
        super().__init__()
        if len(members.bias if isinstance(members, Expansion) else members) < 2:
            raise InputError(f"{type(self).__name__} needs at least two members")
        # Stored files have this prefix in their tensors' names.
        self.add_module("bank", members if isinstance(members, Expansion) else merge(members))
        self.pixels = self.expansion.pixels

    @property
    def expansion(self) -> Expansion:
        """The members, merged."""
        return cast(Expansion, self.bank)

    def describe(self) -> dict[str, Any]:
        return {"members": self.expansion.kind, **self.expansion.describe()}

    @classmethod
    def restore(cls, description: dict[str, Any], state: dict[str, Tensor]) -> "Multiclass":
        weights = {name.removeprefix("bank."): tensor for name, tensor in state.items()}
        expansion: Any = EXPANSIONS[description["members"]].restore(description, weights)
        return cls(expansion, **description.get("rule", {}))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.classes} classes, {self.expansion.extra_repr()})"

    def difference(self, first: int, second: int) -> AnalyticClassifier:
        """Return the binary model that is positive where class `first` beats class `second`."""
        return self.expansion.combination(self.member_weights(first, second))

    def member_weights(self, first: int, second: int) -> Tensor:
        """Return the weights, 0, 1 or -1, with which the members make up that difference."""
        raise NotImplementedError

    def _table(self, members: Tensor) -> Tensor:
        """Turn the members' scores into every class's difference from every other, (N, K, K)."""
        raise NotImplementedError

    def _rule(self, members: Tensor) -> Tensor:
        """Turn the members' scores into the classes'."""
        raise NotImplementedError

    def _surrogate(self, terms: RadialTerms) -> Tensor:
        """Score the winner 0, and each other class by the log-odds of a pair that it loses."""
        raise NotImplementedError

    def top_two(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the winner, the runner-up, and the winner's narrowest lead over any class."""
        members = self._members(x)
        winner, runner_up = self._rule(members).topk(2).indices.T
        return winner, runner_up, self._narrowest(members).gather(1, winner[:, None])[:, 0]

    def fast_scores(self, x: Tensor) -> Tensor:
        return self._rule(self._members(x))

    def surrogate_scores(self, x: Tensor) -> Tensor:
        """Return scores with the same winner that are easier to attack, like `fast_scores`."""
        blocks = []
        for points in self._tiles(x):
            terms = self.expansion.radial_terms(points)
            blocks.append(self._surrogate(terms) if terms else self.fast_scores(points))
        return torch.cat(blocks)

    def forward(self, x: Any) -> Tensor:
        points = self._flatten(x)
        members = self._members(points.double())
        scores = self._rule(members)
        exact = scores.detach()
        top = exact.amax(1, keepdim=True)
        wins = exact == top
        if self.reference is not None:
            clearance = self._narrowest(members.detach()).amax(1)
            rows, winners = self.reference.close_calls(points.detach(), clearance)
            wins[rows] = winners[:, None] == torch.arange(self.classes, device=winners.device)
        # Rounding must not let another class draw level with the winner.
        top = narrow(top, points.dtype)
        below = top - torch.finfo(points.dtype).eps * top.abs() - torch.finfo(points.dtype).tiny
        rounded = torch.where(wins, top, narrow(exact, points.dtype).minimum(below))
        return with_pullback(scores, rounded, lambda upstream: upstream)

    def _members(self, x: Tensor) -> Tensor:
        return torch.cat([self.expansion(points) for points in self._tiles(x)])

    def _tiles(self, x: Tensor) -> tuple[Tensor, ...]:
        points = self._flatten(x)
        return points.split(sizes_for(points).rows)

    def _narrowest(self, members: Tensor) -> Tensor:
        itself = torch.eye(self.classes, dtype=torch.bool, device=members.device)
        return self._table(members).masked_fill(itself, torch.inf).amin(2)


class OneVsRest(Multiclass):
    """A classifier with one binary model for each class, of which the highest score wins.

    Args:
        members: K linear models, K on random features, or K on one kernel. Member k scores class k.

    Calling it on N examples returns their scores, (N, K).
    """

    kind = "one_vs_rest"

    def __init__(self, members: Sequence[AnalyticClassifier] | Expansion) -> None:
        super().__init__(members)
        self.classes = len(self.expansion.bias)

    def member_weights(self, first: int, second: int) -> Tensor:
        classes = torch.arange(self.classes, device=self.expansion.bias.device)
        return (classes == first).double() - (classes == second).double()

    def _surrogate(self, terms: RadialTerms) -> Tensor:
        with torch.no_grad():
            scores = terms.scores()
        winner = scores.argmax(1)
        identity = torch.eye(self.classes, dtype=scores.dtype, device=scores.device)
        if sizes_for(scores).check_interval > 1 and self.classes <= _FEW_CLASSES:
            table = terms.log_odds((identity[:, None] - identity[..., None]).flatten(1))
            return table.view(len(winner), self.classes, -1).take_along_dim(
                winner[:, None, None], 1
            )[:, 0]
        odds = torch.zeros_like(scores)
        for leader in winner.unique():
            rows = (winner == leader).nonzero()[:, 0]
            odds[rows] = terms.log_odds(identity - identity[:, leader, None], rows)
        return odds

    def _table(self, members: Tensor) -> Tensor:
        return members[:, :, None] - members[:, None]

    def _rule(self, members: Tensor) -> Tensor:
        return members


class OneVsOne(Multiclass):
    """libsvm's vote. The members are the pairs (0, 1), (0, 2), ..., positive for the first class.

    Level votes go to the lowest class or, with `break_ties`, to the largest sum of leads.
    Votes have no gradient, so the winner scores 0, and each other class minus the margin of a
    vote that it has to overturn: that against the winner if it lost it, or else its narrowest loss.
    """

    kind = "one_vs_one"

    def __init__(
        self, members: Sequence[AnalyticClassifier] | Expansion, break_ties: bool = False
    ) -> None:
        super().__init__(members)
        self.break_ties, count = break_ties, len(self.expansion.bias)
        self.classes = math.isqrt(2 * count) + 1
        if math.comb(self.classes, 2) != count:
            raise InputError(f"OneVsOne needs a member for each pair of classes, not {count}")

    def describe(self) -> dict[str, Any]:
        return {**super().describe(), "rule": {"break_ties": self.break_ties}}

    def member_weights(self, first: int, second: int) -> Tensor:
        low, high = torch.triu_indices(
            self.classes, self.classes, 1, device=self.expansion.bias.device
        )
        forwards, backwards = (low == first) & (high == second), (low == second) & (high == first)
        return forwards.double() - backwards.double()

    def _table(self, members: Tensor) -> Tensor:
        table = members.new_zeros(len(members), self.classes, self.classes)
        table[:, *torch.triu_indices(self.classes, self.classes, 1, device=table.device)] = members
        return table - table.mT

    def _rule(self, members: Tensor) -> Tensor:
        return self._vote(members.detach(), members)

    def _surrogate(self, terms: RadialTerms) -> Tensor:
        with torch.no_grad():
            members = terms.scores()
        return self._vote(members, terms.log_odds())

    def _vote(self, members: Tensor, margins: Tensor) -> Tensor:
        """Elect by the members' scores, and score the losers by `margins`, of the same signs."""
        table, rows = self._table(members), torch.arange(len(members), device=members.device)
        # A tied pair votes for the higher class.
        loses = (table < 0) | (table == 0).triu(1)
        votes = -loses.sum(2).double()
        if self.break_ties:
            confidence = table.sum(2)
            votes += confidence / (3 * (confidence.abs() + 1))
        winner, table = votes.argmax(1), self._table(margins)
        narrowest_loss = table.masked_fill(~loses, -torch.inf).amax(2)
        scores = torch.where(loses[rows, :, winner], table[rows, :, winner], narrowest_loss)
        return (scores - torch.finfo(scores.dtype).tiny).scatter(1, winner[:, None], 0.0)
