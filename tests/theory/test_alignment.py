import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from advsimple.errors import InputError
from advsimple.theory import efficient_frontier, limit_aligned, limit_misaligned, strongly_aligned

# Few distinct values, so that ties are common.
loss = st.sampled_from([0.0, 0.25, 0.5, 1.0])


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(loss, loss), min_size=1, max_size=6))
def test_alignment_follows_the_definitions_word_for_word(family):
    efficient = {
        a for a in family if not any(b != a and b[0] <= a[0] and b[1] <= a[1] for b in family)
    }
    pairs = itertools.product(family, repeat=2)
    best = [{a for a in family if a[k] == min(b[k] for b in family)} for k in (0, 1)]

    assert [tuple(point) for point in efficient_frontier(family)] == sorted(efficient)
    assert strongly_aligned(family) == all((a[0] < b[0]) == (a[1] < b[1]) for a, b in pairs)
    assert limit_aligned(family) == (best[0] == best[1])
    assert limit_misaligned(family) == (len(efficient) > 1)


def test_losses_can_be_neither_aligned_nor_misaligned_in_the_limit():
    assert not limit_aligned([[0, 0], [0, 1]])
    assert not limit_misaligned([[0, 0], [0, 1]])


@pytest.mark.parametrize(
    ("losses", "cause"),
    [(np.empty((0, 2)), "n >= 1"), ([0, 1], "shape"), ([[0, np.nan]], "NaN"), ("ab", "numbers")],
)
def test_bad_losses_are_named(losses, cause):
    with pytest.raises(InputError, match=cause):
        efficient_frontier(losses)
