"""Read all of a rank's baskets for mining, with item numbers that all ranks agree on.

Only all baskets together show which words are padding, and which spelling of an item is the usual
one. So `read_baskets` first reads them as they are, and then rewrites the blocks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from itertools import chain, compress
from typing import TYPE_CHECKING, Any

import numpy as np
from mpi4py import MPI

from mpimine._data.baskets.blocks import BasketBlock, BasketSource, block_cells, kept_lengths
from mpimine._data.baskets.fingerprints import hash_of_id, hash_of_items
from mpimine._data.baskets.matching import KnownItems
from mpimine._data.baskets.names import (
    NO_ITEM,
    are_among,
    by_description,
    item_name,
    numbers_among,
    renumbered,
    require_few_items,
)
from mpimine._data.baskets.opening import BasketOpener
from mpimine._data.baskets.options import NO_SALES, BasketOptions, SalesOptions
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.spellings import is_number
from mpimine._io.diagnostics.basket_items import (
    FILLERS,
    PADDING_WORDS,
    Places,
    judge_lone_items,
    may_be_padded,
    padding_among,
)
from mpimine._io.diagnostics.spelling import is_folded, usual_spellings
from mpimine._io.numbering import InputEntry
from mpimine._io.options import ReadOptions
from mpimine._io.sampling import Source
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Workspace
from mpimine._mpi.dictionary import shared_vocabulary
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys, Vocabulary
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError, listed
from mpimine._utils.records import record

if TYPE_CHECKING:
    from mpimine._data.baskets.values import ValueItems


PROBED_ITEMS = 2000


@record
class ReadItems:
    """The items as they were read, before any cleaning and without those COLUMN=value."""

    team: Team
    partitions: SpillPartitions  # of lengths, this rank's item numbers, and perhaps more
    numbers: Array  # for each of this rank's item numbers, its index among the `names`
    names: Keys  # of all ranks

    def padding(self, source: BasketSource) -> list[str]:
        """The names that stand for no item. Collective."""
        is_word = are_among(self.names, PADDING_WORDS)
        others = self.names.take(np.flatnonzero(~is_word)) if is_word.any() else self.names
        is_filler = are_among(self.names, FILLERS)
        if is_filler.any() and (others.data > ord("9")).any():  # among numbers, 0 is one of them
            is_word = is_word | is_filler
        if not is_word.any():
            return []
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


LONE_EXAMPLES = 30


@record
class Baskets:
    """This rank's baskets, in blocks that may wait in scratch."""

    partitions: SpillPartitions  # of `BasketBlock.arrays`
    count: int
    records: int  # the items of all those baskets
    names: Keys
    originals: dict[str, Any] = field(default_factory=dict)  # the items that weren't strings
    scheme: ItemScheme = field(default_factory=ItemScheme)
    filtered: int | None = None  # the rows of all ranks that --where left out
    reading_bytes: int = 0  # the peak of reading them, had it all been done in memory
    inputs: Sequence[InputEntry] = ()
    unit: int | None = None  # with --price: a power of ten that divides every amount
    descriptions: Sequence[str] = ()  # with --item-names: what each item is shown as
    group: int | None = None  # set by `only`

    def __len__(self) -> int:
        return self.count

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Offsets and items, as often as needed. Don't change them.

        Basket i is `items[offsets[i]:offsets[i + 1]]`: uint32 indexes into `names`, perhaps with
        repeats. A block takes at most about a sixteenth of the workspace's available bytes.
        """
        return ((offsets_of(block.lengths), block.items) for block in self.whole_blocks())

    def whole_blocks(self) -> Iterator[BasketBlock]:
        """As `blocks`, with any amounts and groups."""
        for block in map(BasketBlock.of_arrays, self.partitions.blocks()):
            if self.group is None:
                yield block
            else:
                yield replace(block, amounts=None).take(np.flatnonzero(block.groups == self.group))

    def descriptions_of(self, names: list[str]) -> list[str]:
        """What some of the items are shown as. It is empty without `--item-names`."""
        if not self.descriptions:
            return []
        numbers = numbers_among(self.names, names)
        items = np.argsort(numbers)[: len(names)]
        return [self.descriptions[item] for item in items.tolist()]

    def only(self, group: int) -> "Baskets":
        """The baskets of one group of `--compare`, with no amounts. They are not copied."""
        count = records = 0
        for lengths, _, _, groups in self.partitions.blocks():
            count += int(np.count_nonzero(groups == group))
            records += int(lengths[groups == group].sum())
        return replace(self, count=count, records=records, unit=None, group=group)


def read_baskets(
    team: Team,
    source: Source,
    how: BasketOptions,
    options: ReadOptions,
    sales: SalesOptions = NO_SALES,
) -> Baskets:
    """`source` is a path, a list of paths, or this rank's own baskets. Collective."""
    # 1. Read the baskets, under item numbers that are this rank's own.
    opened = BasketOpener(team, how, options, sales=sales).open(source)
    scheme, values = opened.scheme, None
    if scheme.valued:
        from mpimine._data.baskets.values import ValueItems

        assert opened.table
        values = ValueItems(team, opened.table, opened.numbers)
    partitions, records = _read(team, opened, values)
    count = int(partitions.rows[0])
    if not (total := team.sum(count)):
        raise UserError(f"{opened.where} is empty: it has no rows")
    if total == team.sum(records) > 1 and not scheme.columns:
        _judge_lone_items(team, opened, how)
    scheme = replace(scheme, is_free_text=opened.is_free_text)

    # 2. Agree on the items: find padding, merge spellings, and make the items COLUMN=value.
    numbers, names, is_padded = _cleaned(team, opened, partitions, options)
    if values:
        scheme = values.learn(
            lambda: (codes for *_, codes in partitions.blocks()), scheme, how, total
        )
        numbers, names = _with_values(team, numbers, names, opened.numbers.names())
    team.refuse_if_ambiguous()

    # 3. Leave out what is not wanted, and rewrite the blocks under the shared numbers.
    require_few_items(len(names))
    shown: list[str] = []
    if opened.descriptions:
        shown = opened.descriptions.shown_names(opened.numbers, numbers, names.texts())
        how = replace(how, exclude_item=by_description(how.exclude_item, names.texts(), shown))
    if excluded := _excluded(team, how, names, scheme, options.spelling):
        is_excluded = are_among(names, excluded)
        numbers, names = _without(numbers, names, is_excluded)
        shown = list(compress(shown, ~is_excluded))
        scheme = replace(scheme, excluded=excluded)
    if scheme.basket_columns:
        own = _fingerprints(opened, partitions, values, numbers, names)
        pairs = sorted(chain.from_iterable(team.allgather(list(own))))
        scheme = replace(scheme, fingerprints=tuple(chain.from_iterable(pairs)))
    if is_padded is not None and not opened.has_empty_baskets:
        partitions = _without_padded_rows(team.workspace, partitions, is_padded)
        count = int(partitions.rows[0])
        if not team.sum(count):
            raise UserError(
                f"{opened.where} holds only padding; to keep it, use --missing-words ''"
            )
    if values or not np.array_equal(numbers, np.arange(len(numbers))):
        partitions, records = _finished(team.workspace, partitions, values, numbers)
    table = opened.table
    filtered = table.numbering.filtered if table and table.is_filtered else None
    reading_bytes = max(opened.grouping_bytes, (12 if opened.prices else 4) * records + 8 * count)
    originals = opened.originals(names)
    scheme = replace(scheme, rows=table.numbering.total if table else None)
    baskets = Baskets(
        partitions, count, records, names, originals, scheme, filtered, reading_bytes, opened.inputs
    )
    return replace(baskets, unit=opened.prices.unit if opened.prices else None, descriptions=shown)


def _cleaned(
    team: Team, opened: BasketSource, partitions: SpillPartitions, options: ReadOptions
) -> tuple[Array, Keys, Array | None]:
    """The shared number of each of this rank's items, and all names, each in its usual spelling.

    Padding has the number NO_ITEM. If any rank has some, the third result flags this rank's.
    """
    numbers, names = shared_vocabulary(team, opened.final_names(opened.numbers.names()))
    read = ReadItems(team, partitions, numbers, names)
    padding = []
    if opened.may_be_padded and may_be_padded(options.missing_words):
        padding = read.padding(opened)
    is_padding = are_among(names, padding) if padding else np.zeros(len(names), bool)
    if is_folded(options.spelling, opened.is_free_text):
        usual = read.usual_names(options.spelling, ~is_padding)
        if usual is not names:
            distinct = Vocabulary()
            numbers, names = distinct.add(usual)[numbers], distinct.keys()
    if not padding:
        return numbers, names, None
    numbers, names = _without(numbers, names, are_among(names, padding))
    return numbers, names, numbers == NO_ITEM


def _with_values(team: Team, numbers: Array, names: Keys, own: Keys) -> tuple[Array, Keys]:
    """Also number the items COLUMN=value, which follow the others among this rank's `own`."""
    more, valued = shared_vocabulary(team, own.run(slice(len(numbers), len(own))))
    distinct = Vocabulary()
    distinct.add(names)
    return np.append(numbers, distinct.add(valued)[more]), distinct.keys()


def _without_padded_rows(
    workspace: Workspace, read: SpillPartitions, is_padding: Array
) -> SpillPartitions:
    """The blocks without the baskets that hold only padding."""
    partitions = SpillPartitions(workspace, narrow=True)
    for arrays in read.drain():
        block, codes = BasketBlock.of_arrays(arrays), arrays[4:]
        filled = np.flatnonzero(kept_lengths(block.lengths, ~is_padding[block.items]))
        partitions.append(*block.take(filled).arrays(), *(some[filled] for some in codes))
    return partitions


def _read(
    team: Team, opened: BasketSource, values: "ValueItems | None"
) -> tuple[SpillPartitions, int]:
    """Blocks under this rank's item numbers, with any cells' codes; and the items' count."""
    partitions, records = SpillPartitions(team.workspace, narrow=True), 0
    most_cells = block_cells(team.workspace, streaming=False)
    most_baskets = 1 + most_cells // (2 * len(opened.scheme.valued) + 1)
    for whole in opened.blocks(streaming=False):
        opened.numbers.require_to_fit(team.workspace, opened.where)
        records += len(whole.items)
        for block in whole.split(most_cells, most_baskets):
            codes = [values.coded(block, opened.scheme)] if values else []
            partitions.append(*block.arrays(), *codes)
    return partitions, records


def _finished(
    workspace: Workspace, read: SpillPartitions, values: "ValueItems | None", numbers: Array
) -> tuple[SpillPartitions, int]:
    """The blocks with their items COLUMN=value, under the shared numbers; and the items' count."""
    partitions, records = SpillPartitions(workspace, narrow=True), 0
    has_excluded = (numbers == NO_ITEM).any()
    for arrays in read.drain():
        block = BasketBlock.of_arrays(arrays)
        block = values.with_items(block, arrays[4]) if values else block
        renumbered(block.items, numbers)
        if has_excluded:
            block = block.keeping(block.items != NO_ITEM)
        partitions.append(*block.arrays())
        records += len(block.items)
    return partitions, records


def _fingerprints(
    opened: BasketSource,
    read: SpillPartitions,
    values: "ValueItems | None",
    numbers: Array,
    names: Keys,
) -> Iterator[tuple[int, int]]:
    """For each of this rank's sampled baskets, the hashes of its id and of its final items."""
    sampled, start = np.array(sorted(opened.sampled_ids), np.int64), 0
    for lengths, items, _, _, *codes in read.blocks() if len(sampled) else ():
        rows = sampled[(start <= sampled) & (sampled < start + len(lengths))] - start
        if len(rows):
            block = BasketBlock(lengths, items).take(rows)
            block = values.with_items(block, codes[0][rows]) if values else block
            baskets = np.split(numbers[block.items], offsets_of(block.lengths)[1:-1])
            for row, basket in zip(rows.tolist(), baskets, strict=True):
                own = names.take(basket[basket != NO_ITEM]).texts()
                basket_id = opened.sampled_ids[start + row]
                yield hash_of_id(basket_id), hash_of_items(opened.scheme.without_context(own))
        start += len(lengths)


def _excluded(
    team: Team, how: BasketOptions, names: Keys, scheme: ItemScheme, spelling: str | None
) -> tuple[str, ...]:
    """The items that `--exclude-item` names, in their usual spellings."""
    if not (given := [item_name(item) for item in how.exclude_item or ()]):
        return ()
    known = KnownItems.of_mined(names.texts(), scheme, spelling)
    excluded = set(known.named_by(given))
    if absent := sorted(name for name in excluded if name not in known):
        team.warn(
            f"--exclude-item has no effect on {listed(list(map(repr, absent)))}: no such item"
        )
    return tuple(sorted(excluded))


def _without(numbers: Array, names: Keys, is_excluded: Array) -> tuple[Array, Keys]:
    """The item numbers and the names, without the excluded items, whose number becomes NO_ITEM."""
    closed_up = np.where(is_excluded, NO_ITEM, np.cumsum(~is_excluded) - 1)
    closed_up = np.append(closed_up, NO_ITEM).astype(np.uint32)  # for those that have it already
    return closed_up.take(numbers, mode="clip"), names.take(np.flatnonzero(~is_excluded))


def _judge_lone_items(team: Team, opened: BasketSource, how: BasketOptions) -> None:
    own = sorted(opened.numbers.names().texts())[:LONE_EXAMPLES]
    examples = sorted(set().union(*team.allgather(own)))[:LONE_EXAMPLES]
    layout = opened.scheme.layout
    if layout is None and opened.is_free_text and how.layout is None:
        layout = "lines"
    is_open = layout in ("lines", "long", "wide") and not how.item_delimiter
    judge_lone_items(team, examples, layout if is_open else None)
