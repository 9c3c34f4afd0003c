"""Hold some baskets out, and hide an item of each, in ways that don't depend on the ranks.

Which rank holds a basket, and where, may depend on the rank count and the budget. So a basket is
known by its items and, among equal baskets, by its number. Its *lot*, a hash of both, draws it.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from mpimine._mpi.shuffle import Route
from mpimine._mpi.sort import places_among_equals
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array, offsets_of, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import END, ItemCounts, StreamBlock, Streams
from mpimine.itemsets.kernels._baskets import recode
from mpimine.itemsets.result import Itemsets

NEVER = np.uint64(2**64 - 1)  # the draw of an item that may not be hidden
SHARE = 1 / 8  # of the baskets: so many for choosing, and as many for measuring
MOST_REPEATS = 8  # the trials that one basket gives, where baskets are few
DISTINCT_BYTES = 48  # for a basket's hash and count, in a table that grows
NAMES_AT_ONCE = 1 << 14
WORDS_AT_ONCE = 1 << 17


class HiddenItems(NamedTuple):
    """Baskets that each lack their `hidden` item."""

    offsets: Array
    items: Array
    hidden: Array

    def renumbered(self, numbers: Array) -> "HiddenItems":
        """With `numbers[item]` for each item."""
        return HiddenItems(self.offsets, numbers[self.items], numbers[self.hidden])

    def places(self, offsets: Array, suggested: Array) -> Array:
        """The place, from 0, of each hidden item that is among its basket's suggested items."""
        lengths = np.diff(offsets)
        found = np.flatnonzero(suggested == np.repeat(self.hidden, lengths))
        return found - np.repeat(offsets[:-1], lengths)[found]


def hide_one(
    offsets: Array, items: Array, seeds: Array, hashes: Array, is_item: Array, may_hide: Array
) -> HiddenItems:
    """Each basket less one of the items that `may_hide` flags, if one that `is_item` flags stays.

    Each item draws a number from its name's hash and its basket's seed, and the lowest is hidden.
    So the choice is fair, and depends neither on the ranks nor on the order within a basket.
    """
    baskets = np.repeat(np.arange(len(seeds)), np.diff(offsets))
    draws = _hashed(hashes[items] ^ _hashed(seeds)[baskets])
    is_candidate = may_hide[items]
    draws[~is_candidate] = NEVER
    lowest = np.full(len(seeds), NEVER)
    np.minimum.at(lowest, baskets, draws)
    is_hidden = is_candidate & (draws == lowest[baskets])

    hidden = np.zeros(len(seeds), items.dtype)
    hidden[baskets[is_hidden]] = items[is_hidden]
    is_trial = np.bincount(baskets[is_item[items] & ~is_hidden], minlength=len(seeds)) > 0
    is_trial &= lowest != NEVER
    stays = is_trial[baskets] & ~is_hidden
    lengths = np.bincount(baskets[stays], minlength=len(seeds))[is_trial]
    return HiddenItems(offsets_of(lengths), items[stays], hidden[is_trial])


def name_hashes(names: Sequence[str]) -> Array:
    """A uint64 for each name."""
    digests = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names)
    return np.frombuffer(digests, "<u8")


def _hashed(values: Array) -> Array:
    """Each value as an unrelated uint64."""
    bits = values.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return bits


@record(frozen=True)
class Trials:
    """This rank's held-out baskets with an item hidden, in blocks that may wait in scratch."""

    streams: Streams  # in each basket, the hidden item stands in place of END
    baskets: int  # on all ranks, each counted once
    total: int  # the trials on all ranks

    def __iter__(self) -> Iterator[HiddenItems]:
        for stream, bounds in self.streams:
            last = bounds[1:] - 1
            offsets = bounds - np.arange(len(bounds))
            yield HiddenItems(offsets, np.delete(stream, last), stream[last])


@record(frozen=True)
class Holdout:
    """Held-out baskets. Items have the numbers of the itemsets, and END is any other item."""

    baskets: Streams  # all of this rank's, whole
    for_choosing: Trials
    for_measuring: Trials


def hold_out(team: Team, counted: ItemCounts, itemsets: Itemsets, predicted: str | None) -> Holdout:
    """Draw the baskets. With a `predicted` column, its value is what is hidden. Collective."""
    hashes, numbers, is_item, may_hide = _item_facts(counted, itemsets, predicted)
    share = min(SHARE, tuning.rule_most_trials / counted.transactions)
    repeats = int(tuning.rule_most_trials / (share * counted.transactions))
    repeats = min(max(repeats, 1), MOST_REPEATS)
    lots: list[Array] = []

    def drawn() -> Iterator[StreamBlock]:
        for block, own_lots in _drawn_baskets(team, counted, hashes, 2 * share):
            lots.append(own_lots)
            yield block

    held = Streams(team.workspace, drawn())

    def trials(half: int) -> Trials:
        def blocks() -> Iterator[StreamBlock]:
            for block, own_lots in zip(held, lots, strict=True):
                is_own = own_lots % np.uint64(2) == half
                offsets, items = _without_ends(block.selected(is_own))
                for repeat in range(repeats):
                    seeds = own_lots[is_own] + np.uint64(repeat)
                    some = hide_one(offsets, items, seeds, hashes, is_item, may_hide)
                    some = some.renumbered(numbers)
                    stream = np.insert(some.items, some.offsets[1:], some.hidden)
                    yield StreamBlock(stream, some.offsets + np.arange(len(some.offsets)))

        streams = Streams(team.workspace, (block for block in blocks() if len(block.stream)))
        total = team.sum(streams.baskets)
        return Trials(streams, total // repeats, total)

    known = np.append(numbers, np.uint32(END))
    renumbered = (StreamBlock(known[np.minimum(s, len(numbers))], bounds) for s, bounds in held)
    return Holdout(Streams(team.workspace, renumbered), trials(0), trials(1))


def _item_facts(
    counted: ItemCounts, itemsets: Itemsets, predicted: str | None
) -> tuple[Array, Array, Array, Array]:
    """For each item as it was read: its hash, its number, and its flags for `hide_one`."""
    names = counted.baskets.names
    number_of = {name: number for number, name in enumerate(itemsets.item_names)}
    hashes, numbers = np.empty(len(names), np.uint64), np.empty(len(names), np.uint32)
    is_item, may_hide = np.empty((2, len(names)), bool)
    for span in spans(0, len(names), NAMES_AT_ONCE):
        texts = names.run(span).texts()
        hashes[span] = name_hashes(texts)
        numbers[span] = [number_of.get(name, END) for name in texts]
        may_hide[span] = is_item[span] = ~itemsets.scheme.is_context(texts)
        if predicted is not None:
            may_hide[span] = [name.startswith(f"{predicted}=") for name in texts]
    return hashes, numbers, is_item, may_hide


def _drawn_baskets(
    team: Team, counted: ItemCounts, hashes: Array, share: float
) -> Iterator[tuple[StreamBlock, Array]]:
    """About a `share` of the baskets, in blocks, and the lot that each drew. Collective.

    The hash of a basket's items picks the rank that numbers its copies, and the pass for that.
    """
    passes = team.workspace.passes_for(2 * counted.transactions * DISTINCT_BYTES / team.size)
    for number in range(passes):
        seen, copies = DistinctRows(np.uint64), np.zeros(0, np.uint64)
        blocks = _distinct_items(counted)
        while team.max((block := next(blocks, None)) is not None):
            contents = _content_hashes(block, hashes) if block else np.empty(0, np.uint64)
            due = np.flatnonzero(contents % np.uint64(passes) == number)
            route = Route(team, (contents[due] >> np.uint64(32)) % np.uint64(team.size))
            arrived = route.send(contents[due])
            kinds = seen.add(arrived)
            if len(seen) > len(copies):
                copies = np.pad(copies, (0, len(seen)))
            own_numbers = copies[kinds] + places_among_equals(kinds).astype(np.uint64)
            np.add.at(copies, kinds, np.uint64(1))
            lots = route.reply(_hashed(arrived ^ _hashed(own_numbers)))
            is_drawn = lots < np.uint64(share * 2**64)
            if block and is_drawn.any():
                is_kept = np.zeros(len(contents), bool)
                is_kept[due[is_drawn]] = True
                yield block.selected(is_kept), lots[is_drawn]


def _distinct_items(counted: ItemCounts) -> Iterator[StreamBlock]:
    """The baskets that aren't empty, in small blocks and with no item twice."""
    same = np.arange(len(counted.counts), dtype=np.uint32)
    for offsets, items in counted.baskets.blocks():
        block = StreamBlock(*recode(offsets, items, same))
        if len(block.stream):
            yield from block.split(4 * WORDS_AT_ONCE, copies=1, by_item=False)


def _without_ends(block: StreamBlock) -> tuple[Array, Array]:
    return block.bounds - np.arange(len(block.bounds)), block.stream[block.stream != END]


def _content_hashes(block: StreamBlock, hashes: Array) -> Array:
    offsets, items = _without_ends(block)
    return _hashed(np.add.reduceat(hashes[items], offsets[:-1]))
