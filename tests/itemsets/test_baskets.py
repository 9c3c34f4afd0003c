"""Selecting and splitting the baskets of a stream."""

import numpy as np
import pytest

from mpimine._utils.arrays import offsets_of, pieces_of
from mpimine.itemsets.algorithm.baskets import END, StreamBlock

BASKETS = [[0, 1], [0], [1, 2], [0, 1, 2], [2]]
BLOCK = StreamBlock(
    np.array([word for basket in BASKETS for word in (*basket, END)], np.uint32),
    offsets_of([len(basket) + 1 for basket in BASKETS]),
)


def baskets_of(block):
    return [words[:-1] for words in pieces_of(block.stream.tolist(), block.bounds)]


@pytest.mark.parametrize("required", [[0], [0, 1], [2, 0], [3]])
def test_holding_keeps_the_baskets_with_all_the_required_items(required):
    wanted = [basket for basket in BASKETS if set(required) <= set(basket)]
    assert baskets_of(BLOCK.holding(np.array(required))) == wanted


@pytest.mark.parametrize("most_bytes", [1, 40, 64, 1000])
def test_split_keeps_every_basket_and_the_bound(most_bytes):
    parts = list(BLOCK.split(most_bytes, copies=2, by_item=False))
    assert [basket for part in parts for basket in baskets_of(part)] == BASKETS
    assert all(2 * part.stream.nbytes <= most_bytes or len(part.bounds) == 2 for part in parts)
