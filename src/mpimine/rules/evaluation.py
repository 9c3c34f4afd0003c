"""`--evaluate`: refuse the baskets that were mined, on which rules look better than they are."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from os.path import realpath
from typing import Any, NoReturn

import numpy as np

from mpimine._data.baskets.fingerprints import hash_of_id, hash_of_items
from mpimine._data.baskets.stream import BasketBatch, BasketStream
from mpimine._io.numbering import InputEntry
from mpimine._io.sampling import Source
from mpimine._mpi.team import SilentTeam, Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, listed
from mpimine.itemsets.kernels._baskets import count_items
from mpimine.itemsets.result import Itemsets
from mpimine.rules.recommending import RecommendationIndex
from mpimine.rules.result import Rules

FEWEST_AGREEING = 3  # distinct baskets that must equal mined ones, for that to be no chance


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


class HeldOutCheck:
    """Watches the evaluated baskets, and refuses them if some or all were mined.

    `reopen(source, team, where)` reads any input as the evaluated one is read.
    """

    def __init__(
        self,
        team: Team,
        rules: Rules,
        index: RecommendationIndex,
        reopen: Callable[[Any, Team, Sequence[str]], BasketStream],
    ) -> None:
        mined, self._mined_files = rules.itemsets, rules.inputs
        self._team, self._mined, self._index, self._reopen = team, mined, index, reopen
        self._mined_where = tuple(mined.parameters.get("where", ()))
        self._totals = ItemTotals(mined)
        hashes = mined.scheme.fingerprints
        self._items_by_id = dict(zip(hashes[::2], hashes[1::2], strict=True))
        # For each basket with a sampled id: the hashes of its items when mined, and now.
        self._compared: list[tuple[int, int]] = []

    def add(self, batch: BasketBatch, names: list[str], items: Array) -> None:
        """Watch a batch. `names` are its own, and `items` are its items in the model's numbers."""
        self._totals.add(batch.offsets, items)
        if batch.ids is None or not self._items_by_id:
            return
        for basket, id_hash in enumerate(map(hash_of_id, batch.ids.to_pylist())):
            if id_hash in self._items_by_id:
                own = batch.items[batch.offsets[basket] : batch.offsets[basket + 1]].tolist()
                now = self._mined.scheme.without_context([names[item] for item in own])
                self._compared.append((self._items_by_id[id_hash], hash_of_items(now)))

    def require_held_out(self, source: Source, stream: BasketStream, where: Sequence[str]) -> None:
        """Call this once all batches of `stream` were added. Collective."""
        # 1. All the mined baskets, in any file or format, have the model's counts.
        if self._totals.are_the_mined_ones(self._team):
            _refuse("these are the baskets that were mined")

        # 2. In the mined table, no row may pass both the model's --where and this one.
        both = (*self._mined_where, *where)
        rows_in_both = cache(lambda: self._rows_in(source, both))
        if stream.table and tuple(where) != self._mined_where:
            is_as_long = self._mined.scheme.rows in (None, stream.table.numbering.total)
            if is_as_long and rows_in_both() and self._is_mined(source):
                _refuse(f"{rows_in_both():,} of these rows were mined")

        # 3. Nor may a row of a mined file, if the mined files still hold what was mined.
        shared = self._team.on_root(lambda: _shared_files(stream.inputs, self._mined_files))
        if shared and both:
            are_all = len(shared) == len(stream.inputs)
            shared = shared if (rows_in_both() if are_all else self._rows_in(shared, both)) else []
        if shared and self._is_mined([entry["path"] for entry in self._mined_files]):
            _refuse(f"the input includes baskets that were mined from {listed(shared, 3)}")

        # 4. Otherwise the fingerprints tell. In a split by --where, a customer may buy the same.
        compared = list(chain.from_iterable(self._team.allgather(self._compared)))
        may_be_split = where and self._mined_where
        if _mostly_agree(compared) and (not may_be_split or rows_in_both()):
            same = sum(then == now for then, now in compared)
            _refuse(f"at least {same:,} of these baskets were mined, by their ids and items")

    def _rows_in(self, source: Source, where: Sequence[str]) -> int:
        """The rows of a table that pass the conditions. Collective."""
        with self._probe() as probe:
            if table := self._reopen(source, probe, where).table:
                for _ in table.batches([]):
                    pass
                return table.numbering.total - table.numbering.filtered
        return 0

    def _is_mined(self, source: Source) -> bool:
        """Whether the source, under the model's --where, has the model's counts. Collective."""
        with self._probe() as probe:
            totals = ItemTotals(self._mined)
            for batch in self._reopen(source, probe, self._mined_where):
                numbers = self._index.numbers_of(batch.names.texts())
                totals.add(batch.offsets, numbers.take(batch.items))
            return totals.are_the_mined_ones(probe)
        return False

    @contextmanager
    def _probe(self) -> Iterator[Team]:
        """A team for a second reading. A refusal only shows that the input is another one."""
        with suppress(UserError), SilentTeam(self._team) as probe:
            yield probe


def _shared_files(inputs: Sequence[InputEntry], mined: Sequence[InputEntry]) -> list[str]:
    """The paths of those inputs that are also among the mined files."""
    mined_paths = {realpath(entry["path"]) for entry in mined}
    return [entry["path"] for entry in inputs if realpath(entry["path"]) in mined_paths]


def _mostly_agree(compared: list[tuple[int, int]]) -> bool:
    """Whether most baskets have the items that were mined under their ids.

    Baskets with the same items count once, since a common basket often agrees by chance.
    """
    distinct = {then for then, _ in compared}
    agreeing = distinct - {then for then, now in compared if then != now}
    return len(agreeing) >= FEWEST_AGREEING and 2 * len(agreeing) > len(distinct)


def _refuse(finding: str) -> NoReturn:
    raise UserError(
        f"--evaluate: {finding}, so the rules would look better than they are. Evaluate on other "
        "baskets: those of another file, or the rows that the model's --where left out"
    )
