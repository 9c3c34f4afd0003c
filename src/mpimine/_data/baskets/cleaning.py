"""Once all baskets are read: find the items that are padding, and those that are one item."""

from collections.abc import Iterator

import numpy as np
from mpi4py import MPI

from mpimine._data.baskets.names import are_among
from mpimine._data.baskets.parts import Source
from mpimine._io.columns.spellings import is_number
from mpimine._io.diagnostics.basket_items import PADDING_WORDS, Places, padding_among
from mpimine._io.diagnostics.spelling import usual_spellings
from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys, Vocabulary
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.records import record

PROBED_ITEMS = 2000


@record
class ReadItems:
    """The items that cells spell, without those of the form COLUMN=value."""

    team: Team
    partitions: SpillPartitions  # of lengths, this rank's item numbers, and perhaps more
    numbers: Array  # for each of this rank's item numbers, its index among the `names`
    names: Keys  # of all ranks

    def padding(self, source: Source) -> list[str]:
        """The names that stand for no item. Collective."""
        is_word = are_among(self.names, PADDING_WORDS)
        if not is_word.any():
            return []
        others = self.names.take(np.flatnonzero(~is_word))
        are_numbers = len(others) > 0 and _are_numbers(others)
        is_before, is_doubled, are_even = self._places(is_word)
        layout = source.scheme.layout
        if layout == "long" and not source.scheme.item_delimiter:  # whose rows have no order
            is_before[:] = True
        elif source.scheme.basket_columns:  # the items of a basket's next row follow the padding
            is_before &= ~is_doubled
        indexes = np.flatnonzero(is_word)
        places = map(Places, is_before[indexes].tolist(), is_doubled[indexes].tolist())
        words = dict(zip(self.names.take(indexes).texts(), places, strict=True))
        return padding_among(self.team, words, source.is_free_text, are_even, are_numbers)

    def _places(self, is_word: Array) -> tuple[Array, Array, bool]:
        """The fields of `Places` for each name, and whether the baskets are of one length."""
        flags = np.zeros((2, len(self.names)), np.int32)
        shortest, longest = np.iinfo(np.int64).max, 0
        for lengths, items in self._blocks():
            filled = lengths[lengths > 0].astype(np.int64)
            shortest, longest = filled.min(initial=shortest), filled.max(initial=longest)
            has_next = is_word[items]
            has_next[offsets_of(filled)[1:] - 1] = False
            at = np.flatnonzero(has_next)
            words, following = items[at], items[at + 1]
            flags[0, words[~is_word[following]]] = 1
            flags[1, words[words == following]] = 1
        is_before, is_doubled = self.team.allreduce(flags, MPI.MAX) > 0
        return is_before, is_doubled, -self.team.max(-shortest) == self.team.max(longest) > 1

    def usual_names(self, spelling: str | None, is_item: Array) -> Keys:
        """Each name in its item's most frequent spelling. Collective."""
        if not _may_fold_alike(self.names):
            return self.names
        counts = np.zeros(len(self.names), np.int64)
        for _, items in self._blocks():
            counts += np.bincount(items, minlength=len(counts))
        apart = np.where(is_item, 0, 1 + np.arange(len(counts)))  # padding folds with nothing
        counts = self.team.allreduce(counts)
        alone = self.team.alone()  # since every rank has all names
        usual = usual_spellings(alone, self.names, counts, spelling, lambda _: "the items", apart)
        return self.names if usual is None else usual

    def _blocks(self) -> Iterator[tuple[Array, Array]]:
        return ((lengths, self.numbers[items]) for lengths, items, *_ in self.partitions.blocks())


def _are_numbers(names: Keys) -> bool:
    step = 1 + len(names) // PROBED_ITEMS
    is_likely = all(map(is_number, names.take(np.arange(0, len(names), step)).texts()))
    return is_likely and all(map(is_number, names.texts()))


def _may_fold_alike(names: Keys) -> bool:
    """Plain names that differ in more than case, blanks and points spare a small job Arrow."""
    data = names.data
    if data.max(initial=0) >= 128 or b".0" in data.tobytes():
        return True
    kept = (data > ord(" ")) & (data != ord("."))
    bare = np.frombuffer(data[kept].tobytes().lower(), np.uint8)
    distinct = Vocabulary()
    distinct.add(Keys(bare, offsets_of(kept)[names.offsets]))
    return len(distinct) < len(names)
