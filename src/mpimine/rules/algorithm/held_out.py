"""Refuse to evaluate rules on the baskets that they were mined from, which would flatter them."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from mpimine._data.baskets.stream import BasketStream
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine.itemsets.kernels._baskets import count_items
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.index import Index

CURE = (
    "would look better than they are. Evaluate on other baskets: those of another file, or the "
    "rows that the model's --where left out"
)


class Counts:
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
    index: Index,
    evaluated: BasketStream,
    counts: Counts,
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


def _is_mined(team: Team, mined: Itemsets, index: Index, stream: BasketStream) -> bool:
    counts = Counts(mined)
    for batch in stream:
        counts.add(batch.offsets, index.numbers_of(batch.names.texts()).take(batch.items))
    return counts.are_the_mined_ones(team)
