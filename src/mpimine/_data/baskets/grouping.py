"""Bring together the rows that have one basket's key, wherever they lie in the input."""

import pickle
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from mpimine._data.baskets.names import ItemNumbers, renumbered
from mpimine._data.baskets.parts import CELL, FOLDED_CELL, ID, Facts, Part, part_cells
from mpimine._data.baskets.waiting import WaitingParts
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
from mpimine._utils.arrays import Array, joined
from mpimine._utils.errors import UserError

KEY_SEPARATOR = "\x1f"  # between the columns of a key

# What a shuffle takes at its peak.
RECORD_BYTES = 20
BASKET_BYTES = 96
COPIES = 5  # of the keys and the facts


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


class _FactsByBasket:
    """Gathers rows' facts, and merges them now and then, so that they grow with the baskets."""

    def __init__(self) -> None:
        self._tables: list[Facts] = []  # the first is what the last merge left
        self._baskets: list[Array] = []
        self.nbytes = 0

    def add(self, facts: Facts, baskets: Array) -> None:
        self.nbytes += facts.nbytes
        self._tables.append(facts)
        self._baskets.append(baskets)
        if sum(map(len, self._baskets)) >= 2 * len(self._baskets[0]):
            self._merge()

    def as_part(self) -> Part:
        """The baskets by number, without their items."""
        self._merge()
        facts = self._tables[0] if self._tables else None
        return Part(np.zeros(len(facts or ()), np.uint8), np.empty(0, np.uint32), facts)

    def _merge(self) -> None:
        if self._tables:
            import pyarrow as pa

            merged = merged_facts(pa.concat_tables(self._tables), np.concatenate(self._baskets))
            self._tables, self._baskets = [merged], [np.arange(len(merged), dtype=np.uint32)]
            self.nbytes = merged.nbytes


class _Rows:
    """Rows that are grouped at one time."""

    def __init__(self) -> None:
        self._numbers, self._facts = _KeyNumbers(), _FactsByBasket()
        self._baskets: list[Array] = []  # these two have a number for each item of each row
        self._items: list[Array] = []
        self._records = 0

    def add(self, keys: Column | Keys, part: Part) -> None:
        baskets = self._numbers.add(keys)
        is_one_each = len(part.items) == len(part) and part.lengths.all()
        self._baskets.append(baskets if is_one_each else np.repeat(baskets, part.lengths))
        self._items.append(part.items)
        self._records += len(part.items)
        if part.facts is not None:
            self._facts.add(part.facts, baskets)

    def needed_bytes(self) -> int:
        """What `shuffled` takes at its peak."""
        keys, key_bytes = self._numbers.size()
        return _needed_bytes(self._records, keys, key_bytes + self._facts.nbytes)

    def condensed(self) -> Part:
        """A basket for each key, of only these rows. It empties them."""
        keys = self._numbers.pop_keys()
        order, lengths = group_order(joined(self._baskets, np.uint32), len(keys))
        items = _picked(joined(self._items, np.uint32), order)
        return Part(lengths, items, self._facts.as_part().facts, keys)

    def shuffled(self, team: Team, shared_numbers: Array, spelling: str | None) -> Part:
        """Whole baskets, each on the rank that its key's hash picks. It empties the rows."""
        keys, baskets = self._numbers.pop_keys(), joined(self._baskets, np.uint32)
        if spelling != "exact":
            counts = partial(np.bincount, baskets, minlength=len(keys))
            keys = (
                usual_spellings(team, keys, counts, spelling, lambda _: "the baskets' ids") or keys
            )
            del counts
        owners, numbers_there, owned = owned_numbers(team, keys)
        del keys
        route = Route(team, renumbered(baskets.copy(), owners))
        baskets = route.send(renumbered(baskets, numbers_there))
        order, lengths = group_order(baskets, owned)
        del baskets
        items = route.send(renumbered(joined(self._items, np.uint32), shared_numbers))
        del route
        whole = Part(lengths, _picked(items, order))
        del items, order
        own = self._facts.as_part()
        if team.max(len(own)):
            arrived = sent(team, own, owners).facts
            baskets = Route(team, owners).send(numbers_there)
            whole.facts = None if arrived is None else merged_facts(arrived, baskets)
        return whole


def _needed_bytes(records: int, baskets: int, other_bytes: int) -> int:
    return RECORD_BYTES * records + BASKET_BYTES * baskets + COPIES * other_bytes


def _picked(items: Array, order: Array) -> Array:
    picked = np.empty_like(items)
    pick_rows(bytes_of(items), order, items.itemsize, bytes_of(picked))
    return picked


class Grouping:
    """Rows that fit in memory are shuffled at once.

    More are condensed, as many at a time as fit, into partial baskets that wait. Those are then
    dealt into passes by their keys' hash, and each pass is shuffled as if it were all.
    """

    def __init__(self, team: Team, item_numbers: ItemNumbers, spelling: str | None) -> None:
        """`spelling` is that of the keys, as the option has it."""
        self._spelling = spelling
        self._team, self._workspace = team, team.workspace
        self._item_numbers = item_numbers
        self._waiting = WaitingParts(team.workspace)
        self._waiting_bytes = 0  # that it would take to shuffle them
        self.needed_bytes = 0  # for one pass

    def baskets(self, blocks: Iterable[tuple[Column, Part]]) -> Iterator[Part]:
        """Whole baskets, in as many parts on each rank. Collective.

        Each block is its keys, and its rows as if each were a basket.
        """
        rows = _Rows()
        for keys, part in blocks:
            rows.add(keys, part)
            if not self._workspace.fits(rows.needed_bytes(), Share.STEP):
                self._put_by(rows)
                rows = _Rows()
        has_waiting = self._team.max(self._waiting_bytes)
        shared_numbers = self._item_numbers.agree(self._team)
        if not has_waiting:
            self.needed_bytes = rows.needed_bytes()
            yield rows.shuffled(self._team, shared_numbers, self._spelling)
            return
        self._put_by(rows)
        pass_count = self._workspace.passes_for(self._team.max(self._waiting_bytes))
        partitions = self._dealt(pass_count)

        def grouped(partition: int) -> Part:
            rows = _Rows()
            for part in partitions.drain(partition):
                rows.add(part.keys, part)
            return rows.shuffled(self._team, shared_numbers, self._spelling)

        yield from in_passes(grouped, pass_count)

    def _put_by(self, rows: _Rows) -> None:
        self.needed_bytes += rows.needed_bytes()
        part = rows.condensed()
        if part.lengths.max(initial=0) > 2 * len(self._item_numbers.names()):
            # A few keys with very many rows, which no number of passes could part.
            keys, facts = part.keys, part.facts
            runs = part.split(part_cells(self._workspace, streaming=False))
            part = Part.joined([run.without_repeats() for run in runs])
            part.keys, part.facts = keys, facts
        assert part.keys is not None
        other_bytes = part.keys.data.nbytes + (0 if part.facts is None else part.facts.nbytes)
        self._waiting_bytes += _needed_bytes(len(part.items), len(part), other_bytes)
        self._waiting.append(part)
        give_back_memory()

    def _dealt(self, pass_count: int) -> WaitingParts:
        partitions = WaitingParts(self._workspace, pass_count)
        for part in self._waiting.drain():
            assert part.keys is not None
            keys = part.keys if self._spelling == "exact" else _folded(part.keys)
            # A key's rank is its bucket over the number of passes, so the rest is free to use.
            buckets = spread_keys(keys.data, keys.offsets, self._team.size * pass_count)
            partitions.deal(buckets % pass_count, part)
        return partitions


def _folded(keys: Keys) -> Keys:
    from mpimine._io.columns.strings import folded, keys_of, text_of_keys

    return keys_of(folded(text_of_keys(keys)))


def merged_facts(facts: Facts, baskets: Array) -> Facts:
    """A row for each basket number: of each column, the first value among that basket's rows."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from mpimine._io.columns.strings import folded, mask_of

    merged = {}
    for name, column in zip(facts.column_names, facts.columns, strict=True):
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
            basket = str(facts[ID][row]).replace(KEY_SEPARATOR, ", ")
            raise UserError(
                f"column {name.partition(CELL)[2]!r} is both {str(expected[row])!r} and "
                f"{str(column[row])!r} in the basket {basket!r}, and must be one value for each; "
                "mend it, or add it to --basket-column"
            )
    return pa.table(merged)


def sent(team: Team, part: Part, destinations: Array) -> Part:
    """The baskets bound for this rank, by source rank and then in their order there."""
    if team.size == 1:
        return part
    order, counts = group_order(destinations.astype(np.uint32), team.size)
    shares = np.split(order.astype(np.int64), np.cumsum(counts[:-1]))
    parcels = [pickle.dumps(part.take(share)) if len(share) else b"" for share in shares]
    traffic = Traffic.of(team, np.array(list(map(len, parcels))))
    arrived = traffic.carry(np.frombuffer(b"".join(parcels), np.uint8))
    parcels_in = np.split(arrived, np.cumsum(traffic.incoming[:-1]))
    return Part.joined([pickle.loads(parcel.data) for parcel in parcels_in if len(parcel)])
