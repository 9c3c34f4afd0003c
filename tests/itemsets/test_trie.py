"""Itemsets as the records of a trie, and back."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine._utils.arrays import offsets_of
from mpimine.itemsets.algorithm.trie import SpelledSets, records_of

pytestmark = pytest.mark.kernels


def records(itemsets, dtype=np.uint32):
    """Each itemset's count is its place in the list, from 1."""
    items = np.array([item for itemset in itemsets for item in itemset], dtype)
    counts = np.arange(len(itemsets)) + 1
    return records_of(SpelledSets(offsets_of([*map(len, itemsets)]), items, counts)).tolist()


def test_an_itemset_has_records_only_after_the_prefix_that_it_shares():
    assert records([[4], [4, 0], [4, 3, 1]]) == [[1, 4, 1], [2, 0, 2], [2, 3, 0], [3, 1, 3]]


@given(
    st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=5)),
    st.sampled_from(["u1", "u2", "u4", "i8", ">u2"]),
)
def test_the_records_lead_back_to_the_itemsets(itemsets, dtype):
    path, found = [], []
    for depth, item, count in records(itemsets, dtype):
        path = [*path[: depth - 1], item]
        found += [(count, path)] if count else []
    assert found == list(enumerate(itemsets, 1))
