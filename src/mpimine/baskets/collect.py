"""Read all of a rank's baskets for mining, with item numbers that all ranks agree on."""

from collections.abc import Collection, Iterator
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine.arrays import Array, offsets_of
from mpimine.baskets.names import NO_ITEM, are_among, item_name, renumbered, require_few_items
from mpimine.baskets.opening import Opener
from mpimine.baskets.options import BasketOptions
from mpimine.baskets.parts import Part, Source, part_cells
from mpimine.baskets.scheme import ItemScheme
from mpimine.errors import UserError, listed
from mpimine.io.cells.lookalikes import MOST_CHECKED, warn_of_lookalikes
from mpimine.io.options import ReadOptions
from mpimine.native.keys import Keys
from mpimine.options import split_unknown
from mpimine.parallel.dictionary import shared_vocabulary
from mpimine.parallel.spill import Piles
from mpimine.parallel.team import Team
from mpimine.parallel.workspace import Workspace
from mpimine.records import record

if TYPE_CHECKING:
    from mpimine.baskets.values import ValueItems

PADDING_WORDS = ("nan", "NaN", "NA", "N/A", "#N/A", "n/a", "<NA>", "NULL", "null", "\\N")
PADDING_ITEMS = (*PADDING_WORDS, "None", "NONE", "?", "-")  # these are fair values of a column


@record
class Baskets:
    """This rank's baskets, in blocks that may wait in scratch."""

    piles: Piles  # of lengths and items
    count: int
    records: int  # the items of all those baskets
    names: Keys
    originals: dict[str, Any] = field(default_factory=dict)  # the items that weren't strings
    scheme: ItemScheme = field(default_factory=ItemScheme)
    filtered: int | None = None  # the rows of all ranks that --where left out
    reading_bytes: int = 0  # the peak of reading them, had it all been done in memory

    def __len__(self) -> int:
        return self.count

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Offsets and items, as often as needed. Don't change them.

        Basket i is `items[offsets[i]:offsets[i + 1]]`: uint32 indexes into `names`, perhaps with
        repeats. A block takes at most about a sixteenth of the workspace's room.
        """
        return ((offsets_of(lengths), items) for lengths, items in self.piles.blocks())


def read_baskets(team: Team, source: Any, how: BasketOptions, options: ReadOptions) -> Baskets:
    """`source` is a path, a list of paths, or this rank's own baskets. Collective."""
    opened = Opener(team, how, options).open(source)
    scheme, values = opened.scheme, None
    if scheme.valued:
        from mpimine.baskets.values import ValueItems

        assert opened.table
        values = ValueItems(team, opened.table, opened.numbers)
    piles, records = _read(team, opened, values)
    count = int(piles.rows[0])
    if not (total := team.sum(count)):
        raise UserError(f"{opened.where} is empty: it has no rows")
    if total == team.sum(records) > 1:
        _warn_of_lone_items(team, opened.numbers.names())
    if values:
        scheme = values.learn(lambda: (codes for *_, codes in piles.blocks()), scheme, how)

    numbers, names = shared_vocabulary(team, opened.final_names(opened.numbers.names()))
    require_few_items(len(names))
    if excluded := _excluded(team, how, names):
        numbers, names = _without(numbers, names, are_among(names, excluded))
        scheme = replace(scheme, excluded=excluded)
    if values or not np.array_equal(numbers, np.arange(len(numbers))):
        piles, records = _finished(team.workspace, piles, values, numbers)
    if not opened.was_checked:
        warn_of_lookalikes(team, names, "items")
        _warn_of_padding(team, names, scheme, options)
    filtered = (
        opened.table.numbering.filtered if opened.table and opened.table.is_filtered else None
    )
    reading_bytes = max(opened.grouping_bytes, 4 * records + 8 * count)
    originals = opened.originals(names)
    return Baskets(piles, count, records, names, originals, scheme, filtered, reading_bytes)


def _read(team: Team, opened: Source, values: "ValueItems | None") -> tuple[Piles, int]:
    """Blocks of lengths, this rank's item numbers and any cells' codes; and the items' count."""
    piles, records = Piles(team.workspace, narrow=True), 0
    most_cells = part_cells(team.workspace, streaming=False)
    most_baskets = 1 + most_cells // (2 * len(opened.scheme.valued) + 1)
    for whole in opened.parts(streaming=False):
        opened.numbers.require_room(team.workspace, opened.where)
        records += len(whole.items)
        for part in whole.split(most_cells, most_baskets):
            codes = [values.coded(part, opened.scheme)] if values else []
            piles.append(part.lengths, part.items, *codes)
    return piles, records


def _finished(
    workspace: Workspace, read: Piles, values: "ValueItems | None", numbers: Array
) -> tuple[Piles, int]:
    """The blocks with their items COLUMN=value, under the shared numbers; and the items' count."""
    piles, records = Piles(workspace, narrow=True), 0
    has_excluded = (numbers == NO_ITEM).any()
    for lengths, items, *codes in read.drain():
        part = values.with_items(Part(lengths, items), *codes) if values else Part(lengths, items)
        renumbered(part.items, numbers)
        if has_excluded:
            part = part.keeping(part.items != NO_ITEM)
        piles.append(part.lengths, part.items)
        records += len(part.items)
    return piles, records


def _excluded(team: Team, how: BasketOptions, names: Keys) -> tuple[str, ...]:
    given = [item_name(item) for item in how.exclude_item or ()]
    if not given:
        return ()
    excluded = split_unknown(given, _present(names, given))
    if absent := sorted(set(excluded) - set(_present(names, excluded))):
        team.warn(
            f"--exclude-item has no effect on {listed(list(map(repr, absent)))}: no such item"
        )
    return tuple(sorted(set(excluded)))


def _present(names: Keys, wanted: Collection[str]) -> list[str]:
    return names.take(np.flatnonzero(are_among(names, wanted))).texts()


def _without(numbers: Array, names: Keys, is_excluded: Array) -> tuple[Array, Keys]:
    closed_up = np.where(is_excluded, NO_ITEM, np.cumsum(~is_excluded) - 1).astype(np.uint32)
    return closed_up[numbers], names.take(np.flatnonzero(~is_excluded))


def _warn_of_lone_items(team: Team, names: Keys) -> None:
    own = names.take(np.arange(min(len(names), 3))).texts()
    examples = list(dict.fromkeys(name for some in team.allgather(own) for name in some))[:3]
    team.warn(
        f"there is just one item to a basket, such as {listed(list(map(repr, examples)))}. Each "
        "item needs a cell or a row of its own; check --delimiter, --item-delimiter and --layout"
    )


def _warn_of_padding(team: Team, names: Keys, scheme: ItemScheme, options: ReadOptions) -> None:
    """Programs write such words where a row has no more items, or a cell no value."""
    if not team.is_root or len(names) > MOST_CHECKED or scheme.layout == "onehot":
        return
    words = {f"{column}={word}": word for column in scheme.valued for word in PADDING_WORDS}
    words |= {word: word for word in PADDING_ITEMS if word not in options.missing_words}
    if found := sorted(_present(names, words)):
        cure = f"--missing-words='{words[found[0]]}'"
        team.warn(f"{found[0]!r} counts as an item; if it means none, use {cure}")
