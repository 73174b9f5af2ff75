"""Classifiers for K classes, built from binary ones."""

import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

from advsimple.errors import InputError
from advsimple.models.base import AnalyticClassifier, ClosedForm, narrow_classes, with_pullback
from advsimple.models.expansions import EXPANSIONS, Expansion, RadialTerms, merge
from advsimple.runtime.block_sizes import sizes_for

# Up to this many classes, a GPU computes all pairs' log-odds faster than it can select some.
_FEW_CLASSES = 32


class Multiclass(ClosedForm):
    """Scores (N, K) from a rule on binary members, given as a list or as one `Expansion`."""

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
        pair = torch.tensor([[first], [second]], device=self.expansion.bias.device)
        weights, members = self.members_of(*pair)
        return self.expansion.combination(weights[0], members[0])

    def members_of(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        """Return `first` minus `second` as weights, 1 or -1, on members. Both are (..., C)."""
        raise NotImplementedError

    def comparisons(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return comparisons of two classes. A prediction stands while all its comparisons hold.

        The results are the comparisons (T, 3), as a row of `x`, a winning and a losing class;
        their margins (T,); and a mask (N,) that is false for a tie that no comparisons settle.
        """
        parts, start = [], 0
        for points in self._tiles(x):
            members = self.expansion(points)
            triples, settled = self._deciding(members, self._rule(members).argmax(1))
            row, first, second = triples.T
            weights, index = self.members_of(first, second)
            margins = (members[row[:, None], index] * weights).sum(1)
            triples[:, 0] += start
            parts.append((triples, margins, settled))
            start += len(points)
        triples, margins, settled = (torch.cat(part) for part in zip(*parts, strict=True))
        return triples, margins, settled

    def _deciding(self, members: Tensor, winner: Tensor) -> tuple[Tensor, Tensor]:
        """Return the comparisons and the mask of `comparisons`, from the members' scores."""
        margins = self._margins(members, winner)
        row, rival = torch.ones_like(margins).scatter(1, winner[:, None], 0).nonzero().T
        return torch.stack([row, winner[row], rival], 1), (margins > 0).all(1)

    def _margins(self, members: Tensor, winner: Tensor) -> Tensor:
        """Return the winner's difference from each class, (N, K); infinite from itself."""
        classes = torch.arange(self.classes, device=winner.device)
        weights, index = self.members_of(*torch.broadcast_tensors(winner[:, None], classes))
        margins = (members.gather(1, index.flatten(1)).view_as(index) * weights).sum(2)
        return margins.scatter(1, winner[:, None], torch.inf)

    def _rule(self, members: Tensor) -> Tensor:
        """Turn the members' scores into the classes'."""
        raise NotImplementedError

    def _surrogate(self, terms: RadialTerms) -> Tensor:
        """Score the winner 0, and each loser by its log-odds against a class that beats it."""
        raise NotImplementedError

    def fast_scores(self, x: Tensor) -> Tensor:
        return torch.cat([self._rule(self.expansion(points)) for points in self._tiles(x)])

    def surrogate_scores(self, x: Tensor) -> Tensor:
        """Return scores with the same winner that are easier to attack, like `fast_scores`."""
        blocks = []
        for points in self._tiles(x):
            terms = self.expansion.radial_terms(points)
            blocks.append(self._surrogate(terms) if terms else self.fast_scores(points))
        return torch.cat(blocks)

    def forward(self, x: Any) -> Tensor:
        points, blocks, clearances = self._flatten(x), [], []
        for block in self._tiles(points):
            members = self.expansion(block.double())
            blocks.append(self._rule(members))
            if self.reference is not None:
                clearances.append(self._margins(members.detach(), blocks[-1].argmax(1)).amin(1))
        scores, wins = torch.cat(blocks), None
        if self.reference is not None:
            wins = scores == scores.amax(1, keepdim=True)
            rows, winners = self.reference.close_calls(points.detach(), torch.cat(clearances))
            wins[rows] = winners[:, None] == torch.arange(self.classes, device=winners.device)
        rounded = narrow_classes(scores.detach(), points.dtype, wins)
        return with_pullback(scores, rounded, lambda upstream: upstream)

    def tile_rows(self, points: Tensor) -> int:
        """Return how many examples fit in memory at once, with all their members' scores."""
        sizes = sizes_for(points)
        return max(1, min(sizes.rows, sizes.elements // len(self.expansion.bias)))

    def _tiles(self, x: Tensor) -> tuple[Tensor, ...]:
        points = self._flatten(x)
        return points.split(self.tile_rows(points))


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

    def members_of(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        ones = torch.ones_like(first, dtype=torch.float64)
        return torch.stack([ones, -ones], -1), torch.stack([first, second], -1)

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

    def _rule(self, members: Tensor) -> Tensor:
        return members


class OneVsOne(Multiclass):
    """libsvm's vote. The members are the pairs (0, 1), (0, 2), ..., positive for the first class.

    Level votes go to the lowest class or, with `break_ties`, to the largest sum of leads.
    Votes have no gradient. So the winner scores 0, and a loser scores minus the margin by which it
    lost to the winner. A loser that beat the winner scores minus the margin of its narrowest loss.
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

    def members_of(self, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
        low, high = first.minimum(second), first.maximum(second)
        member = low * (2 * self.classes - low - 3) // 2 + high - 1
        return (second - first).sign().double()[..., None], member.clamp(min=0)[..., None]

    def _deciding(self, members: Tensor, winner: Tensor) -> tuple[Tensor, Tensor]:
        """A vote stands if the winner keeps all its wins, and each rival its widest losses."""
        table, classes = self._table(members), torch.arange(self.classes, device=winner.device)
        is_winner = classes == winner[:, None]
        wins = (table > 0) & is_winner[:, :, None]
        # A rival needs one loss more than the winner, unless a tie would go against it.
        needed = (self.classes - wins.sum((1, 2)))[:, None].expand_as(is_winner)
        if not self.break_ties:
            needed = needed - (classes > winner[:, None]).long()
        needed = needed.masked_fill(is_winner, 0)
        depth = min(max(1, int(needed.max())), self.classes)
        widest = table.masked_fill(wins, torch.inf).topk(depth, 1)
        kept = (classes[:depth, None] < needed[:, None]) & (widest.values > 0)
        losses = torch.zeros_like(wins).scatter_(1, widest.indices, kept)
        settled = (kept.sum(1) == needed).all(1) & members.isfinite().all(1)
        return (wins | losses).nonzero(), settled

    def _table(self, members: Tensor) -> Tensor:
        """Return every class's difference from every other, (N, K, K)."""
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
