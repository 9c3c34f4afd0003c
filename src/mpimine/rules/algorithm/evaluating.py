"""Hide one item of each basket, to see whether it is then recommended."""

from hashlib import blake2b
from typing import NamedTuple

import numpy as np

from mpimine._data.baskets.stream import Batch
from mpimine._utils.arrays import Array, offsets_of
from mpimine.rules.algorithm.index import Index

NEVER = np.uint64(2**64 - 1)  # the draw of an item that may not be hidden


class Trials(NamedTuple):
    """Baskets that each lack their `hidden` item."""

    offsets: Array
    items: Array
    hidden: Array

    def renumbered(self, numbers: Array) -> "Trials":
        """With `numbers[item]` for each item."""
        return Trials(self.offsets, numbers[self.items], numbers[self.hidden])

    def hits(self, index: Index, top: int) -> int:
        """How many hidden items are among their basket's `top` suggestions."""
        offsets, numbers = index.suggest(self.offsets, self.items, top)
        return int((index.items[numbers] == np.repeat(self.hidden, np.diff(offsets))).sum())


def hide_one(
    batch: Batch, rows: Array, names: list[str], is_item: Array, may_hide: Array
) -> Trials:
    """Each basket less one of the items that `may_hide` flags, if one that `is_item` flags stays.

    Each item draws a number from its name and its basket's row, and the lowest is hidden. So the
    choice is fair, and depends neither on the ranks nor on the order within a basket.
    """
    items = batch.items
    baskets = np.repeat(np.arange(len(rows)), np.diff(batch.offsets))
    digests = b"".join(blake2b(name.encode(), digest_size=8).digest() for name in names)
    draws = _scrambled(np.frombuffer(digests, "<u8")[items] ^ _scrambled(rows)[baskets])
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
    return Trials(offsets_of(lengths), items[stays], hidden[is_trial])


def _scrambled(values: Array) -> Array:
    """Each value as an unrelated uint64."""
    bits = values.astype(np.uint64) + np.uint64(1)
    for _ in range(3):
        bits *= np.uint64(0x9E3779B97F4A7C15)
        bits ^= bits >> np.uint64(32)
    return bits
