"""The quick paths from Python's lists and from wide pandas frames."""

import numpy as np
import pandas as pd
import pytest

from mpimine._native._objects import number_items
from mpimine.dbscan import DBSCAN
from mpimine.itemsets import frequent_itemsets


def test_items_are_numbered_by_type_and_value():
    odd = ["", "\0", "\0\0", "a", "\0a", "é", "123456789", "0123456789", "1123456789", b"a"]
    pool = [*odd, 1, 1.0, True, None, (1, 2), np.str_("a"), *map(str, range(50_000))]
    items = [pool[at] for at in np.random.default_rng(0).integers(len(pool), size=100_000)]
    items += pool * 2
    lengths, numbers, distinct = number_items([items[:7], [], items[7:]])
    assert lengths.tolist() == [7, 0, len(items) - 7]
    assert len(distinct) == len(pool)
    assert all(distinct[number] is item for number, item in zip(numbers, items, strict=True))


def pairs_in(comm, frame, options):
    found = frequent_itemsets(frame, min_count=1, max_len=2, replicated=True, comm=comm, **options)
    return {frozenset(items): count for items, count in found}


@pytest.mark.parametrize(
    ("width", "dtype", "order", "ranks"),
    [
        (5, bool, "F", 1),
        (70, bool, "F", 3),
        (70, bool, "C", 1),
        (70, ">i2", "C", 1),
        (70, "f2", "F", 1),
    ],
)
@pytest.mark.parametrize("ignored", [[], ["p1"]])
def test_a_onehot_frame_gives_the_counts_of_its_matrix(
    on_ranks, width, dtype, order, ranks, ignored
):
    flags = np.random.default_rng(1).random((2500, width)) < 0.1
    names = [f"p{column}" for column in range(width)]
    frame = pd.DataFrame(flags.astype(dtype, order=order), columns=names, copy=False)
    together = flags.T.astype(int) @ flags
    expected = {
        frozenset([names[a], names[b]]): together[a, b]
        for a, b in np.argwhere(together)
        if names[a] not in ignored and names[b] not in ignored
    }
    options = {"ignore": ignored} if ignored else {}
    shares = on_ranks(ranks, pairs_in, frame, options, tuned={"input_block_bytes": 1000})
    assert {items: count for share in shares for items, count in share.items()} == expected


def check_wide_points(comm):
    rng = np.random.default_rng(2)
    points = rng.normal(size=(200, 70)) + rng.integers(3, size=(200, 1)) * 10
    labels = DBSCAN(12, comm=comm).fit_predict(pd.DataFrame(np.asfortranarray(points), copy=False))
    assert labels.max() == 2
    assert labels.tolist() == DBSCAN(12, comm=comm).fit_predict(points).tolist()


def test_a_wide_frame_of_points_is_clustered_as_its_matrix_is(on_ranks):
    on_ranks(1, check_wide_points)
