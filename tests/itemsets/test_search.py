"""The miner on shapes that reach each of its forms, whole and cut into tasks."""

from functools import cache

import numpy as np
import pytest

from mpimine.itemsets import frequent_itemsets
from tests.support.launching import share

pytestmark = pytest.mark.kernels

SHORT_ROUNDS = {"itemset_shortest_round": 1e-4, "itemset_longest_round": 1e-4}
OWN_BASKETS = SHORT_ROUNDS | {
    "itemset_shared_bytes": 0,
    "itemset_idle_rounds": 0,
    "itemset_pass_records": 997,
    "itemset_freed_bytes": 4096,
    "itemset_most_narrow_items": 100,
}


def random_table(rows, shares):
    return np.random.default_rng(5).random((rows, len(shares))) < shares


def derived(extra, flipped=0.0):
    """Ten common items, and many that each follow from three or four of them."""
    rng = np.random.default_rng(6)
    base = random_table(900, np.full(10, 0.92))
    more = [base[:, rng.choice(10, rng.integers(3, 5), replace=False)].all(1) for _ in range(extra)]
    more = np.column_stack(more)
    more[:, -8:] &= rng.random((900, 8)) >= flipped
    return np.hstack([base, more])


def stock_takes(held):
    """Small baskets, and two that hold the first items of the catalogue."""
    return np.vstack([random_table(400, np.full(300, 0.008)), [np.arange(300) < held] * 2])


def twins():
    """Equal long baskets of items that nothing else holds, among sparse ones."""
    table = np.pad(random_table(3000, np.full(900, 0.002)), ((3, 0), (0, 200)))
    table[:3, 900:] = True
    table[:2, :5] = True
    return table


BOTH = ["closed", "maximal"]
ALL = ["frequent", *BOTH]
SHAPES = {  # the table, a count, and the targets whose answer is small
    "sparse": (lambda: random_table(5000, 0.3 / np.arange(1, 700) ** 0.8), 4, ALL),
    "few baskets": (lambda: random_table(40, np.full(150, 0.3)), 7, ALL),
    "wide columns": (lambda: random_table(1200, np.full(50, 0.25)), 24, ALL),
    "deep": (lambda: random_table(900, np.linspace(1, 0.7, 16)), 480, ALL),
    "more than a word": (lambda: derived(80), 500, BOTH),
    "nearly derived": (lambda: derived(70, flipped=0.02), 520, BOTH),
    "more than two words": (lambda: derived(150), 560, BOTH),
    "stairs": (lambda: np.tri(200, dtype=bool), 1, BOTH),
    "whole catalogue": (lambda: stock_takes(300), 2, BOTH),
    "most of the catalogue": (lambda: stock_takes(270), 2, BOTH),
    "twins": (twins, 2, BOTH),
}
CASES = [(shape, target) for shape, (*_, targets) in SHAPES.items() for target in targets]


@cache
def reference(shape, target):
    """By the definitions, on each item's baskets as the bits of a number."""
    draw, least, _ = SHAPES[shape]
    table = draw()
    columns = [(int.from_bytes(np.packbits(c).tobytes()), item) for item, c in enumerate(table.T)]
    everything = int.from_bytes(np.packbits(np.ones(len(table), bool)).tobytes())
    found, seen = {}, set()

    def within(baskets, columns):
        return [(both, item) for c, item in columns if (both := c & baskets).bit_count() >= least]

    def grow(items, columns):
        for at, (baskets, item) in enumerate(columns):
            found[items | {item}] = baskets.bit_count()
            grow(items | {item}, within(baskets, columns[:at]))

    def close(baskets, columns):
        seen.add(baskets)
        columns = within(baskets, columns)
        items = frozenset(item for c, item in columns if c == baskets)
        if items and (target == "closed" or len(items) == len(columns)):
            found[items] = baskets.bit_count()
        for fewer, _ in columns:
            if fewer not in seen:
                close(fewer, columns)

    if target == "frequent":
        grow(frozenset(), within(everything, columns))
    else:
        close(everything, columns)
    return found


def own_rows(comm, table, options):
    return list(frequent_itemsets(share(comm, table), comm=comm, method="prefix", **options))


def mine(pool, ranks, shape, tuned=None, **options):
    draw, count, _ = SHAPES[shape]
    outcomes = pool(ranks, own_rows, draw(), {"min_count": count, **options}, tuned=tuned)
    return [row for own in outcomes for row in own]


@pytest.mark.parametrize(("shape", "target"), CASES)
def test_each_shape_gives_the_definitions_sets_however_it_is_shared(
    on_ranks, on_portable_ranks, shape, target
):
    rows = mine(on_ranks, 1, shape, target=target)
    assert len(rows) == len(reference(shape, target)) > 0
    assert {frozenset(items): count for items, count in rows} == reference(shape, target)
    assert rows == mine(on_portable_ranks, 2, shape, SHORT_ROUNDS, target=target)
    assert rows == mine(on_ranks, 3, shape, OWN_BASKETS, target=target)


@pytest.mark.parametrize("target", ALL)
@pytest.mark.parametrize(("shape", "shortest", "longest"), [("deep", 7, 8), ("sparse", 3, 3)])
def test_lengths_filter_the_sets(on_ranks, shape, target, shortest, longest):
    lengths = {"min_length": shortest, "max_length": longest}
    rows = mine(on_ranks, 2, shape, SHORT_ROUNDS, target=target, **lengths)
    wanted = {s: n for s, n in reference(shape, target).items() if shortest <= len(s) <= longest}
    assert {frozenset(items): count for items, count in rows} == wanted != {}


def whole_and_in_pieces(comm, table, count, target):
    """With no time at all, every task splits at its first chance."""
    from mpimine._mpi.team import Team
    from mpimine.itemsets.algorithm.baskets import END
    from mpimine.itemsets.algorithm.search import Query, Worker, mine_alone, result_order, tasks_of
    from mpimine.itemsets.algorithm.trie import Trie
    from mpimine.itemsets.kernels._baskets import recode
    from mpimine.itemsets.kernels._writer import TrieWriter

    def spelled(records):
        blocks = Trie(Team(comm), records).blocks()
        return [(block.items.tolist(), block.counts.tolist()) for block in blocks]

    table = table[:, np.argsort(-table.sum(0), kind="stable")]
    items, query = np.arange(table.shape[1], dtype=np.uint32), Query(count, target, 1, END, END)
    offsets = np.append(0, table.sum(1).cumsum())
    stream, _ = recode(offsets, items[table.nonzero()[1]], items)
    worker = Worker(TrieWriter(len(items), END), query)
    worker.queue = tasks_of(items)
    worker.load(stream, np.ones(len(items), bool))
    while len(worker.queue):
        worker.work(0)
    tasks, sizes = worker.pieces()
    pieces = np.split(worker.out.records(), sizes.cumsum()[:-1])
    joined = np.vstack([pieces[index] for index in result_order(tasks)])
    whole = TrieWriter(len(items), END)
    mine_alone(whole, stream, len(items), query)
    return spelled(whole.records()), spelled(joined), tasks[:, 1].any()


@pytest.mark.parametrize(("shape", "target"), CASES[:16])
def test_a_search_that_is_always_interrupted_loses_nothing(on_ranks, shape, target):
    draw, count, _ = SHAPES[shape]
    whole, in_pieces, was_split = on_ranks(1, whole_and_in_pieces, draw(), count, target)[0]
    assert was_split
    assert in_pieces == whole


def test_the_order_is_that_of_binary_numbers(on_ranks):
    baskets = [["a", "b", "c", "d"], ["a", "b", "c"], ["a", "b"], ["a", "c"], ["a"]]
    outcomes = on_ranks(3, own_rows, baskets, {"min_count": 1})
    rows = ["".join(items) for own in outcomes for items, _ in own]
    assert rows[:9] == ["a", "b", "ba", "c", "ca", "cb", "cba", "d", "da"]


def foreseen_and_found(comm):
    from mpimine.itemsets.algorithm.baskets import END
    from mpimine.itemsets.algorithm.search import Query, Worker, tasks_of
    from mpimine.itemsets.kernels._writer import TrieWriter

    holds = np.random.default_rng(0).random((300, 30)) < 0.7
    stream = np.concatenate([[*np.flatnonzero(row), END] for row in holds]).astype(np.uint32)
    worker = Worker(TrieWriter(30, END), Query(25, "frequent", 1, END, END))
    worker.load(stream, np.ones(30, bool))
    worker.queue = tasks_of(np.arange(30))
    foreseen = worker.forecast(holds.sum(axis=0), seconds=100).itemsets
    assert worker.out.size == 0
    worker.work(100)
    return foreseen, worker.out.itemsets


def test_a_forecast_is_near_the_truth_and_leaves_no_trace(on_ranks):
    tuned = {"itemsets.algorithm.forecast.TRIAL_SECONDS": 1e-12}  # a trial is then one node
    foreseen, found = on_ranks(1, foreseen_and_found, tuned=tuned)[0]
    assert found > 100_000 and found / 1.5 < foreseen < found * 1.5
