"""Stream the baskets of a table whose keys ascend, so that each basket is one run of rows.

A first pass checks the order, and finds each rank's last run. That run may go on in a later rank's
rows, so it is handed to the next rank that has a run of its own to finish.
"""

from collections.abc import Iterable, Iterator
from dataclasses import field
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._data.baskets.blocks import ID, ROW, BasketBlock
from mpimine._data.baskets.grouping import merged_metadata
from mpimine._data.baskets.names import ItemNumbers
from mpimine._io.columns.strings import as_text, folded, mask_of
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.records import record

# Keys may ascend as text does, or as digits do: the shorter first.
ORDERS = ("text", "digits")


@record
class KeyOrder:
    """The order of one rank's keys, and its last run of rows, as the first pass finds them."""

    orders: set[str] = field(default_factory=lambda: set(ORDERS))  # that its keys keep
    first_key: str = ""
    last_key: str = ""
    folded_ends: tuple[str, str] = ("", "")  # those two keys, if keys are folded
    last_run: BasketBlock | None = None
    names: Keys | None = None  # of its items, whose numbers are this rank's own

    @classmethod
    def over(cls, rows: Iterable[BasketBlock], numbers: ItemNumbers, is_folded: bool) -> "KeyOrder":
        """Read all of this rank's rows. With `is_folded`, keys in two spellings keep no order."""
        seen = cls()
        for block in filter(len, rows):
            if seen.orders:
                keys = as_text(block.metadata[ID].combine_chunks())
                seen._note(keys)
                if is_folded:
                    seen._note_spellings(keys)
                ending = block.take(np.flatnonzero(mask_of(pc.equal(keys, keys[-1]))))
                goes_on = seen.last_key == keys[-1].as_py()
                earlier = [seen.last_run] if seen.last_run and goes_on else []
                seen.last_run = _runs_as_baskets(BasketBlock.joined([*earlier, ending]))
                seen.last_key = keys[-1].as_py()
        if seen.last_run:
            seen.names = numbers.names().take(seen.last_run.items)
        return seen

    def count_rows_from(self, first_row: int) -> None:
        """Make the last run's row number count from the input's first row."""
        if self.last_run:
            metadata = self.last_run.metadata
            rows = pc.add(metadata[ROW], int(first_row))
            self.last_run.metadata = metadata.set_column(
                metadata.column_names.index(ROW), ROW, rows
            )

    def _note(self, keys: pa.Array) -> None:
        self.first_key = self.first_key or keys[0].as_py()
        self.orders &= _orders_of(self.last_key, keys[0].as_py())
        self._keep_orders_of(keys)

    def _note_spellings(self, keys: pa.Array) -> None:
        """The folded keys must ascend too, and change wherever the keys do."""
        keys = pa.concat_arrays(
            [pa.array([self.last_key] if self.last_key else [], keys.type), keys]
        )
        runs = keys.filter(np.append(True, mask_of(pc.not_equal(keys[1:], keys[:-1]))))
        plain = folded(runs)
        self.folded_ends = self.folded_ends[0] or plain[0].as_py(), plain[-1].as_py()
        self._keep_orders_of(plain)
        if mask_of(pc.equal(plain[1:], plain[:-1])).any():
            self.orders.clear()

    def _keep_orders_of(self, keys: pa.Array) -> None:
        falls = mask_of(pc.less(keys[1:], keys[:-1]))
        growth = np.diff(pc.binary_length(keys).to_numpy())
        if falls.any():
            self.orders.discard("text")
        if ((growth < 0) | (falls & (growth == 0))).any():
            self.orders.discard("digits")


def _orders_of(earlier: str, later: str) -> set[str]:
    first, second = earlier.encode(), later.encode()
    holds = {"text": first <= second, "digits": (len(first), first) <= (len(second), second)}
    return {order for order in ORDERS if holds[order]}


def _orders_between(earlier: KeyOrder, later: KeyOrder) -> set[str]:
    last, first = earlier.folded_ends[1], later.folded_ends[0]
    if last and last == first and earlier.last_key != later.first_key:
        return set()
    return _orders_of(earlier.last_key, later.first_key) & _orders_of(last, first)


def keys_ascend(seen: list[KeyOrder]) -> bool:
    """Whether all ranks' keys keep one order, so that no key can come back."""
    filled = [order_seen for order_seen in seen if order_seen.last_run]
    between = (_orders_between(a, b) for a, b in pairwise(filled))
    return bool(set(ORDERS).intersection(*between, *(order_seen.orders for order_seen in filled)))


def by_runs(
    team: Team, rows: Iterable[BasketBlock], seen: list[KeyOrder], numbers: ItemNumbers
) -> Iterator[BasketBlock]:
    """The second pass: this rank's baskets."""
    handed: list[BasketBlock] = []
    for order_seen in seen[: team.rank]:
        if order_seen.first_key != order_seen.last_key:  # it finishes those handed to it
            handed.clear()
        if order_seen.last_run and order_seen.names is not None:
            order_seen.last_run.items = numbers.of_names(order_seen.names)
            handed.append(order_seen.last_run)
    own, is_last = seen[team.rank], team.rank == team.size - 1
    if own.first_key == own.last_key and not is_last:
        handed.clear()
    open_run: list[BasketBlock] = []
    for block in filter(len, chain(handed, rows)):
        baskets = _runs_as_baskets(BasketBlock.joined([*open_run, block]))
        open_run = [baskets.take(np.array([len(baskets) - 1]))]
        closed_items = len(baskets.items) - len(open_run[0].items)
        yield BasketBlock(baskets.lengths[:-1], baskets.items[:closed_items], baskets.metadata[:-1])
    if is_last:
        yield from open_run


def _runs_as_baskets(rows: BasketBlock) -> BasketBlock:
    """Each run of rows with one key as a basket."""
    keys = rows.metadata[ID].combine_chunks()
    starts_run = np.append(True, mask_of(pc.not_equal(keys[1:], keys[:-1])))
    lengths = np.add.reduceat(rows.lengths, np.flatnonzero(starts_run), dtype=np.int64)
    return BasketBlock(
        lengths, rows.items, merged_metadata(rows.metadata, np.cumsum(starts_run) - 1)
    )
