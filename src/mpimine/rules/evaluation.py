"""Hide one item of each basket, to see whether it is then recommended."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from mpimine._data.baskets.stream import BasketBatch, BasketStream
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine.itemsets.kernels._baskets import count_items
from mpimine.itemsets.result import Itemsets
from mpimine.rules.recommending import RecommendationIndex

NEVER = np.uint64(2**64 - 1)  # the draw of an item that may not be hidden


class HiddenItems(NamedTuple):
    """Baskets that each lack their `hidden` item."""

    offsets: Array
    items: Array
    hidden: Array

    def renumbered(self, numbers: Array) -> "HiddenItems":
        """With `numbers[item]` for each item."""
        return HiddenItems(self.offsets, numbers[self.items], numbers[self.hidden])

    def hits(self, index: RecommendationIndex, top: int) -> int:
        """How many hidden items are among their basket's `top` suggestions."""
        offsets, numbers = index.suggest(self.offsets, self.items, top)
        return int((index.items[numbers] == np.repeat(self.hidden, np.diff(offsets))).sum())


def hide_one(
    batch: BasketBatch, rows: Array, names: list[str], is_item: Array, may_hide: Array
) -> HiddenItems:
    """Each basket less one of the items that `may_hide` flags, if one that `is_item` flags stays.

    Each item draws a number from its name and its basket's row, and the lowest is hidden. So the
    choice is fair, and depends neither on the ranks nor on the order within a basket.
    """
    items = batch.items
    baskets = np.repeat(np.arange(len(rows)), np.diff(batch.offsets))
    digests = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names)
    draws = _hashed(np.frombuffer(digests, "<u8")[items] ^ _hashed(rows)[baskets])
    is_candidate = may_hide[items]
    draws[~is_candidate] = NEVER
    lowest = np.full(len(rows), NEVER)
    np.minimum.at(lowest, baskets, draws)
    is_hidden = is_candidate & (draws == lowest[baskets])

    hidden = np.zeros(len(rows), items.dtype)
    hidden[baskets[is_hidden]] = items[is_hidden]
    is_trial = np.bincount(baskets[is_item[items] & ~is_hidden], minlength=len(rows)) > 0
    is_trial &= lowest != NEVER
    stays = is_trial[baskets] & ~is_hidden
    lengths = np.bincount(baskets[stays], minlength=len(rows))[is_trial]
    return HiddenItems(offsets_of(lengths), items[stays], hidden[is_trial])


def _hashed(values: Array) -> Array:
    """Each value as an unrelated uint64."""
    bits = values.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return bits


CURE = (
    "would look better than they are. Evaluate on other baskets: those of another file, or the "
    "rows that the model's --where left out"
)


class ItemTotals:
    """How many baskets there are, and how many hold each of a model's items."""

    def __init__(self, mined: Itemsets) -> None:
        self._mined = mined
        self._items = np.zeros(len(mined.item_names) + 1, np.int64)  # the last is any other
        self._baskets = 0

    def add(self, offsets: Array, items: Array) -> None:
        """Count some baskets, whose items have the model's numbers."""
        self._items += count_items(offsets, items, len(self._items))
        self._baskets += len(offsets) - 1

    def are_the_mined_ones(self, team: Team) -> bool:
        """Whether all counts are the model's, but for some items that were left out. Collective."""
        counts = team.allreduce(self._items[:-1])
        is_read = counts > 0
        are_equal = is_read.any() and (counts == self._mined.item_counts)[is_read].all()
        are_most = 2 * is_read.sum() >= len(counts)
        return team.sum(self._baskets) == self._mined.transactions and bool(are_equal and are_most)


def require_held_out(
    team: Team,
    mined: Itemsets,
    index: RecommendationIndex,
    evaluated: BasketStream,
    counts: ItemTotals,
    reopen: Callable[[Team, Sequence[str]], BasketStream],
) -> None:
    """Once the `evaluated` baskets are read and counted. Collective.

    `reopen` gives the same input under other conditions of `--where`.
    """
    if counts.are_the_mined_ones(team):
        raise UserError(f"--evaluate: these are the baskets that were mined, so the rules {CURE}")
    table, mined_where = evaluated.table, tuple(mined.parameters.get("where", ()))
    if table is None or table.options.where == mined_where:
        return
    if mined.scheme.rows not in (None, table.numbering.total):
        return
    shared = 0
    # Those conditions may keep no row of this input, or not fit it: then it is another one.
    with suppress(UserError), _QuietTeam(team.comm) as probe:
        probe.workspace = team.workspace
        rows = _rows_in(reopen(probe, mined_where + table.options.where))
        shared = rows if _is_mined(probe, mined, index, reopen(probe, mined_where)) else 0
    if shared:
        raise UserError(f"--evaluate: {shared:,} of these rows were mined, so the rules {CURE}")


class _QuietTeam(Team):
    """For reading an input once more: all has been said about it."""

    def warn(self, message: str) -> None:
        pass

    def show_note(self, message: str) -> None:
        pass


def _rows_in(stream: BasketStream) -> int:
    assert stream.table
    for _ in stream.table.batches([]):
        pass
    return stream.table.numbering.total - stream.table.numbering.filtered


def _is_mined(
    team: Team, mined: Itemsets, index: RecommendationIndex, stream: BasketStream
) -> bool:
    counts = ItemTotals(mined)
    for batch in stream:
        counts.add(batch.offsets, index.numbers_of(batch.names.texts()).take(batch.items))
    return counts.are_the_mined_ones(team)
