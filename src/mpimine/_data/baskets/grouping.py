"""Bring together the rows that have one basket's key, wherever they lie in the input.

`Grouping` sends each row to the rank that the hash of its key picks. That scatters the baskets, so
for `apply`, `in_input_order` then puts them back in the order of their first rows.
"""

import pickle
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from mpimine._data.baskets.blocks import (
    CELL,
    FOLDED_CELL,
    GROUP_A,
    GROUP_B,
    ID,
    ROW,
    BasketBlock,
    Metadata,
    SpilledBaskets,
    block_cells,
)
from mpimine._data.baskets.fingerprints import KEY_SEPARATOR, KeySample
from mpimine._data.baskets.names import ItemNumbers, renumbered
from mpimine._io.columns.schema import Column
from mpimine._io.diagnostics.spelling import usual_spellings
from mpimine._memory.passes import in_passes
from mpimine._memory.workspace import Share, give_back_memory
from mpimine._mpi.dictionary import owned_numbers
from mpimine._mpi.shuffle import Route, Traffic
from mpimine._mpi.team import Team
from mpimine._native._keys import spread_keys
from mpimine._native._order import group_order, pick_rows
from mpimine._native.keys import DistinctRows, Keys, Vocabulary, bytes_of
from mpimine._utils.arrays import Array, joined, offsets_of
from mpimine._utils.errors import UserError

# What a shuffle takes at its peak.
RECORD_BYTES = 20
AMOUNT_BYTES = 24  # more for each record, with --price
BASKET_BYTES = 96
SHUFFLE_COPIES = 5  # of the keys and the metadata

SLOTS = 1 << 16  # stretches of the input, by which baskets are shared among ranks and passes
ORDERING_COPIES = 6  # of a pass's baskets: while they are sorted, and beside the job that uses them


class _KeyNumbers:
    """Numbers this rank's distinct keys, which are all integers or all text."""

    def __init__(self) -> None:
        self._texts = Vocabulary()
        self._integers: DistinctRows | None = None

    def add(self, keys: Column | Keys) -> Array:
        if isinstance(keys, Keys):
            return self._texts.add(keys)
        if not isinstance(keys, np.ndarray):
            from mpimine._io.columns.strings import keys_of

            return self._texts.add(keys_of(keys))
        if self._integers is None:
            self._integers = DistinctRows(keys.dtype)
        return self._integers.add(keys)

    def size(self) -> tuple[int, int]:
        """How many keys there are, and their bytes."""
        if self._integers:
            return len(self._integers), self._integers.rows().nbytes
        return len(self._texts), self._texts.keys().data.nbytes

    def pop_keys(self) -> Keys:
        """The keys by number. Their hash table is freed."""
        keys = Keys.of_numbers(self._integers.rows()) if self._integers else self._texts.keys()
        self._texts, self._integers = Vocabulary(), None
        return keys


class _MetadataByBasket:
    """Gathers the rows' metadata, and merges it now and then to one row for each basket."""

    def __init__(self) -> None:
        self._tables: list[Metadata] = []  # the first is what the last merge left
        self._baskets: list[Array] = []
        self.nbytes = 0

    def add(self, metadata: Metadata, baskets: Array) -> None:
        self.nbytes += metadata.nbytes
        self._tables.append(metadata)
        self._baskets.append(baskets)
        if sum(map(len, self._baskets)) >= 2 * len(self._baskets[0]):
            self._merge()

    def as_block(self) -> BasketBlock:
        """The baskets by number, without their items."""
        self._merge()
        metadata = self._tables[0] if self._tables else None
        return BasketBlock(
            np.zeros(len(metadata or ()), np.uint8), np.empty(0, np.uint32), metadata
        )

    def _merge(self) -> None:
        if self._tables:
            import pyarrow as pa

            merged = merged_metadata(pa.concat_tables(self._tables), np.concatenate(self._baskets))
            self._tables, self._baskets = [merged], [np.arange(len(merged), dtype=np.uint32)]
            self.nbytes = merged.nbytes


class _RowGroup:
    """As many of this rank's rows as can be grouped in memory at one time."""

    def __init__(self, has_amounts: bool, has_groups: bool) -> None:
        self._numbers, self._metadata = _KeyNumbers(), _MetadataByBasket()
        self._amounts: list[Array] | None = [] if has_amounts else None
        self._groups = np.zeros(0, np.uint8) if has_groups else None  # by key, with room to grow
        self.mixed_key: bytes | None = None  # once shuffled: the least that has both groups
        self._baskets: list[Array] = []  # these two have a number for each item of each row
        self._items: list[Array] = []
        self._records = 0

    def add(self, keys: Column | Keys, block: BasketBlock) -> None:
        baskets = self._numbers.add(keys)
        is_one_each = len(block.items) == len(block) and block.lengths.all()
        self._baskets.append(baskets if is_one_each else np.repeat(baskets, block.lengths))
        self._items.append(block.items)
        self._records += len(block.items)
        if self._amounts is not None and block.amounts is not None:
            self._amounts.append(block.amounts)
        if self._groups is not None and block.groups is not None:
            if (count := self._numbers.size()[0]) > len(self._groups):
                self._groups = np.pad(self._groups, (0, count))
            _add_groups(self._groups, baskets, block.groups)
        if block.metadata is not None:
            self._metadata.add(block.metadata, baskets)

    def needed_bytes(self) -> int:
        """The memory that `shuffled` takes at its peak."""
        keys, key_bytes = self._numbers.size()
        for_amounts = 0 if self._amounts is None else AMOUNT_BYTES * self._records
        return _needed_bytes(self._records, keys, key_bytes + self._metadata.nbytes) + for_amounts

    def condensed(self) -> BasketBlock:
        """A partial basket for each key, made of only these rows. The group is emptied."""
        keys = self._numbers.pop_keys()
        order, lengths = group_order(joined(self._baskets, np.uint32), len(keys))
        items = _picked(joined(self._items, np.uint32), order)
        amounts = None if self._amounts is None else joined(self._amounts, np.int64)[order]
        groups = None if self._groups is None else self._groups[: len(keys)].copy()
        metadata = self._metadata.as_block().metadata
        return BasketBlock(lengths, items, metadata, keys, amounts, groups)

    def shuffled(
        self, team: Team, shared_numbers: Array, spelling: str | None, sample: KeySample | None
    ) -> BasketBlock:
        """Whole baskets, each on the rank that its key's hash picks. The group is emptied."""
        keys, baskets = self._numbers.pop_keys(), joined(self._baskets, np.uint32)
        if spelling != "exact":
            counts = partial(np.bincount, baskets, minlength=len(keys))
            keys = (
                usual_spellings(team, keys, counts, spelling, lambda _: "the baskets' ids") or keys
            )
            del counts
        owners, numbers_there, owned = owned_numbers(team, keys)
        if sample:
            sample.add(keys, owners, numbers_there, owned)
        groups = self._shuffled_groups(team, keys, owners, numbers_there, owned)
        del keys
        route = Route(team, renumbered(baskets.copy(), owners))
        baskets = route.send(renumbered(baskets, numbers_there))
        order, lengths = group_order(baskets, owned)
        del baskets
        items = route.send(renumbered(joined(self._items, np.uint32), shared_numbers))
        amounts = None if self._amounts is None else route.send(joined(self._amounts, np.int64))
        del route
        whole = BasketBlock(lengths, _picked(items, order), groups=groups)
        whole.amounts = None if amounts is None else _picked(amounts, order)
        del items, amounts, order
        own = self._metadata.as_block()
        if team.max(len(own)):
            arrived = sent(team, own, owners).metadata
            baskets = Route(team, owners).send(numbers_there)
            whole.metadata = None if arrived is None else merged_metadata(arrived, baskets)
        return whole

    def _shuffled_groups(
        self, team: Team, keys: Keys, owners: Array, numbers_there: Array, owned: int
    ) -> Array | None:
        """The group of each basket that this rank gets. Collective."""
        if self._groups is None:
            return None
        route, groups = Route(team, owners), np.zeros(owned, np.uint8)
        baskets, arrived = route.send_all(numbers_there, self._groups[: len(keys)])
        _add_groups(groups, baskets, arrived)
        mixed = np.flatnonzero(route.reply(groups[baskets]) == GROUP_A | GROUP_B)
        spelled = (keys.data[keys.offsets[key] : keys.offsets[key + 1]].tobytes() for key in mixed)
        self.mixed_key = min(spelled, default=None)
        return groups


def _add_groups(by_basket: Array, baskets: Array, groups: Array) -> None:
    for group in (GROUP_A, GROUP_B):
        by_basket[baskets[groups & group > 0]] |= group


def _needed_bytes(records: int, baskets: int, other_bytes: int) -> int:
    return RECORD_BYTES * records + BASKET_BYTES * baskets + SHUFFLE_COPIES * other_bytes


def _picked(items: Array, order: Array) -> Array:
    picked = np.empty_like(items)
    pick_rows(bytes_of(items), order, items.itemsize, bytes_of(picked))
    return picked


class Grouping:
    """Groups rows into baskets. Rows that fit in memory are shuffled at once.

    Otherwise they are condensed, as many at a time as fit, into partial baskets that are spilled.
    Those are partitioned by the hash of their keys, and each pass shuffles one partition.
    """

    def __init__(
        self,
        team: Team,
        item_numbers: ItemNumbers,
        spelling: str | None,
        sample: KeySample | None = None,
        has_amounts: bool = False,
        has_groups: bool = False,
    ) -> None:
        """`spelling` is `--spelling` for the keys. A `sample` learns where its baskets go."""
        self._spelling, self._sample = spelling, sample
        self._team, self._workspace = team, team.workspace
        self._item_numbers = item_numbers
        self._spilled = SpilledBaskets(team.workspace)
        self._spilled_bytes = 0  # that it would take to shuffle them
        self._no_rows = partial(_RowGroup, has_amounts, has_groups)
        self.needed_bytes = 0  # for one pass
        self.mixed_keys: list[bytes] = []  # of some baskets whose rows lie in both groups

    def baskets(self, row_blocks: Iterable[tuple[Column, BasketBlock]]) -> Iterator[BasketBlock]:
        """Whole baskets, in the same number of blocks on each rank. Collective.

        Each of the `row_blocks` has a key for each row, and the rows as if each were a basket.
        """
        rows = self._no_rows()
        for keys, block in row_blocks:
            rows.add(keys, block)
            if not self._workspace.fits(rows.needed_bytes(), Share.STEP):
                self._spill(rows)
                rows = self._no_rows()
        has_spilled = self._team.max(self._spilled_bytes)
        shared_numbers = self._item_numbers.agree(self._team)
        if not has_spilled:
            self.needed_bytes = rows.needed_bytes()
            yield self._shuffled(rows, shared_numbers)
            return
        self._spill(rows)
        pass_count = self._workspace.passes_for(self._team.max(self._spilled_bytes))
        partitions = self._partitioned(pass_count)

        def grouped(partition: int) -> BasketBlock:
            rows = self._no_rows()
            for block in partitions.drain(partition):
                rows.add(block.keys, block)
            return self._shuffled(rows, shared_numbers)

        yield from in_passes(grouped, pass_count)

    def _shuffled(self, rows: _RowGroup, shared_numbers: Array) -> BasketBlock:
        block = rows.shuffled(self._team, shared_numbers, self._spelling, self._sample)
        if rows.mixed_key is not None:
            self.mixed_keys.append(rows.mixed_key)
        return block

    def _spill(self, rows: _RowGroup) -> None:
        self.needed_bytes += rows.needed_bytes()
        block = rows.condensed()
        if block.lengths.max(initial=0) > 2 * len(self._item_numbers.names()):
            # A few keys with very many rows, which no number of passes could separate.
            keys, metadata = block.keys, block.metadata
            runs = block.split(block_cells(self._workspace, streaming=False))
            block = BasketBlock.joined([run.without_repeats() for run in runs])
            block.keys, block.metadata = keys, metadata
        assert block.keys is not None
        other_bytes = block.keys.data.nbytes + (
            0 if block.metadata is None else block.metadata.nbytes
        )
        self._spilled_bytes += _needed_bytes(len(block.items), len(block), other_bytes)
        self._spilled_bytes += 0 if block.amounts is None else AMOUNT_BYTES * len(block.amounts)
        self._spilled.append(block)
        give_back_memory()

    def _partitioned(self, pass_count: int) -> SpilledBaskets:
        partitions = SpilledBaskets(self._workspace, pass_count)
        for block in self._spilled.drain():
            assert block.keys is not None
            keys = block.keys if self._spelling == "exact" else _folded(block.keys)
            # A key's rank is its bucket over the number of passes, so the rest is free to use.
            buckets = spread_keys(keys.data, keys.offsets, self._team.size * pass_count)
            partitions.scatter(buckets % pass_count, block)
        return partitions


def _folded(keys: Keys) -> Keys:
    from mpimine._io.columns.strings import folded, keys_of, text_of_keys

    return keys_of(folded(text_of_keys(keys)))


def merged_metadata(metadata: Metadata, baskets: Array) -> Metadata:
    """A row for each basket number: of each column, the first value among that basket's rows."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from mpimine._io.columns.strings import folded, mask_of

    merged = {}
    for name, column in zip(metadata.column_names, metadata.columns, strict=True):
        filled = np.flatnonzero(mask_of(column.is_valid()))
        firsts = np.full(int(baskets.max()) + 1, len(baskets))
        np.minimum.at(firsts, baskets[filled], filled)
        merged[name] = column.take(pa.array(firsts, mask=firsts == len(baskets)))
        if not name.startswith((CELL, FOLDED_CELL)):
            continue
        expected = merged[name].take(baskets)
        row = pc.index(pc.not_equal(column, expected), True).as_py()
        if row >= 0 and name.startswith(FOLDED_CELL):
            plain = (folded(cells.combine_chunks()) for cells in (column, expected))
            row = pc.index(pc.not_equal(*plain), True).as_py()
        if row >= 0:
            basket = str(metadata[ID][row]).replace(KEY_SEPARATOR, ", ")
            raise UserError(
                f"column {name.partition(CELL)[2]!r} is both {str(expected[row])!r} and "
                f"{str(column[row])!r} in the basket {basket!r}, and must be one value for each; "
                "mend it, or add it to --basket-column"
            )
    return pa.table(merged)


def sent(team: Team, block: BasketBlock, destinations: Array) -> BasketBlock:
    """Send basket i to the rank `destinations[i]`. Returns the baskets that came. Collective."""
    if team.size == 1:
        return block
    order, counts = group_order(destinations.astype(np.uint32), team.size)
    shares = np.split(order.astype(np.int64), np.cumsum(counts[:-1]))
    messages = [pickle.dumps(block.take(share)) if len(share) else b"" for share in shares]
    traffic = Traffic.of(team, np.array(list(map(len, messages))))
    arrived = traffic.carry(np.frombuffer(b"".join(messages), np.uint8))
    received = np.split(arrived, np.cumsum(traffic.incoming[:-1]))
    return BasketBlock.joined([pickle.loads(message.data) for message in received if len(message)])


def in_input_order(
    team: Team, passes: Iterable[BasketBlock], total_rows: int
) -> Iterator[BasketBlock]:
    """Sort baskets by their first rows, and give each rank an even share. Collective.

    Every rank must have the same number of `passes`.
    """
    slot_rows = total_rows // SLOTS + 1
    scattered, counts = SpilledBaskets(team.workspace), np.zeros(SLOTS, np.int64)
    size = 0
    for block in passes:
        counts += np.bincount(_first_rows(block) // slot_rows, minlength=SLOTS)
        size += block.nbytes
        scattered.append(block)
    del block
    before = offsets_of(team.allreduce(counts))
    pass_count = team.workspace.passes_for(ORDERING_COPIES * team.sum(size) // team.size)
    places = before[:-1] * (team.size * pass_count) // max(before[-1], 1)
    rank_of_slot, pass_of_slot = np.divmod(places, pass_count)

    own = SpilledBaskets(team.workspace, pass_count)
    for block in scattered.drain():
        block = sent(team, block, rank_of_slot[_first_rows(block) // slot_rows])
        own.scatter(pass_of_slot[_first_rows(block) // slot_rows], block)
    del block

    def ordered(partition: int) -> BasketBlock:
        block = BasketBlock.joined(list(own.drain(partition)))
        return block.take(np.argsort(_first_rows(block)))

    yield from in_passes(ordered, pass_count)


def _first_rows(block: BasketBlock) -> Array:
    return block.metadata[ROW].to_numpy() if len(block) else np.empty(0, np.int64)
