"""Baskets a batch at a time, in the input's order, for a model to be applied to."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._data.baskets.blocks import ID, KEPT, ROW, BasketBlock, block_cells
from mpimine._data.baskets.fingerprints import ID_SEPARATOR, KEY_SEPARATOR
from mpimine._data.baskets.layouts.table import TableSource
from mpimine._data.baskets.matching import KnownItems
from mpimine._data.baskets.names import are_among, item_name
from mpimine._data.baskets.opening import BasketOpener
from mpimine._data.baskets.options import BasketOptions
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._data.baskets.values import ValueItems
from mpimine._io.columns.schema import ColumnNames
from mpimine._io.columns.spellings import NO_NUMBER, is_number
from mpimine._io.diagnostics.basket_items import FILLERS, PADDING_WORDS, may_be_padded, note_padding
from mpimine._io.numbering import InputEntry
from mpimine._io.options import ReadOptions
from mpimine._io.sampling import Source
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, Keys, Vocabulary
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.options import split_unknown
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning


@record
class BasketBatch:
    """Basket i is `items[offsets[i]:offsets[i + 1]]`, in any order and perhaps with repeats."""

    offsets: Array
    items: Array  # uint32 indexes into `names`
    names: Keys  # this batch's own
    rows: Array  # each basket's first row, to which `BasketStream.first_row()` is to be added
    ids: pa.Array | None
    kept: list[pa.Array]

    def __len__(self) -> int:
        return len(self.rows)


def excluded_names(how: BasketOptions) -> set[str]:
    """What `--exclude-item` may mean, before it is known which items an input has."""
    named = [item_name(item) for item in how.exclude_item or ()]
    phrases = [name for name in named if ", " in name]  # such as "beans, red"
    return {*named, *split_unknown(named, phrases)}


class BasketStream:
    """An input's baskets, with their items made as a model's `scheme` says. Collective.

    Iterate to the end on every rank, with no other collective meanwhile. `id_type` and `kept_types`
    are pyarrow's; the former is None where baskets have no ids.
    """

    def __init__(
        self,
        team: Team,
        source: Source,
        how: BasketOptions,
        reading: ReadOptions,
        scheme: ItemScheme,
        keep: ColumnNames | None = None,
        mined: Collection[str] = (),
        is_literal: bool = False,
        model_date_format: str | None = None,
    ) -> None:
        """Items take the spelling of the `mined` ones. `BasketOpener` explains `is_literal`."""
        how.warn_if_given(team, ["context", "discretize", "bins"], "the model says how that goes")
        self._team = team
        self._model = scheme
        given = BasketOptions.among(vars(how) | dict.fromkeys(["context", "discretize", "bins"]))
        self._source = opened = BasketOpener(team, given, reading, scheme, keep, is_literal).open(
            source
        )
        self._rows: int | None = None  # on this rank, once known
        self._excluded = {*scheme.excluded, *excluded_names(how)}
        is_free_text = scheme.is_free_text or opened.is_free_text
        spelling = reading.spelling or (None if is_free_text else "exact")
        # An option may spell an item in any way, so the model's spelling goes first.
        self._excluded.update(KnownItems(mined, scheme, spelling).spelled(list(self._excluded)))
        self._known = KnownItems([*mined, *self._excluded], scheme, spelling)
        if opened.table and opened.scheme.valued:
            self._known.match_by_meaning(team, opened.table, opened.scheme, model_date_format)
        self._may_be_padded = not is_literal and may_be_padded(reading.missing_words)
        has_words = any(not is_number(name) for name in mined)
        self._padding_words = PADDING_WORDS | FILLERS if has_words else PADDING_WORDS
        self._padding: set[str] = set()  # the words that were met
        self.id_type = None
        self.kept_names: list[str] = []
        self.kept_types: list[pa.DataType] = []
        if isinstance(opened, TableSource):
            self.id_type = opened.keys.id_type()
            self.kept_names = [opened.table.names[column] for column in opened.kept]
            self.kept_types = [opened.table.original_type(column) for column in opened.kept]

    @property
    def table(self) -> Table | None:
        """The input, if it has columns."""
        return self._source.table

    @property
    def has_ids(self) -> bool:
        """Whether columns name the baskets."""
        return self.id_type is not None

    @property
    def filtered(self) -> int | None:
        """Once all is read: the rows of all ranks that `--where` left out, if it was given."""
        table = self._source.table
        return table.numbering.filtered if table and table.is_filtered else None

    @property
    def inputs(self) -> Sequence[InputEntry]:
        """Once all is read: each file, with its first row."""
        return self._source.inputs

    @property
    def grouping_bytes(self) -> int:
        """Once all is read: what it takes to group this rank's records, if they had no order."""
        return self._source.grouping_bytes

    def first_row(self) -> int:
        """What to add to this rank's `rows`. Collective. Before the batches, it may read once."""
        if self.has_ids:
            return 0
        rows = self._source.count_rows() if self._rows is None else self._rows
        return int(self._team.offsets(rows)[self._team.rank])

    def __iter__(self) -> Iterator[BasketBatch]:
        source, table = self._source, self._source.table
        values, scheme = None, source.scheme
        if table and scheme.valued:
            values = ValueItems(self._team, table, source.numbers)
            scheme = replace(scheme, numeric=self._model.numeric, cuts=self._model.cuts)
        baskets, most_cells = 0, block_cells(self._team.workspace, streaming=True)
        for whole in source.blocks(streaming=True):
            source.numbers.require_to_fit(self._team.workspace, source.where)
            for block in whole.split(most_cells, tuning.basket_batch_baskets):
                yield self._batch(values.added(block, scheme) if values else block, baskets)
                baskets += len(block)
        if values:
            values.finish()
        self._known.report(self._team)
        note_padding(self._team, set().union(*self._team.allgather(self._padding)))
        self._team.refuse_if_ambiguous()
        if not self._team.sum(baskets):
            raise UserError(f"{source.where} is empty: it has no rows")
        self._rows = len(table.numbering.own) if table else baskets

    def _padding_among(self, names: list[str]) -> list[str]:
        """The words for padding among the names, except those that are items of the model."""
        gaps = (f"{column}={word}" for column in self._model.numeric for word in NO_NUMBER)
        words = {*self._padding_words, *gaps}.intersection(names)
        padding = [name for name in words if name not in self._known]
        self._padding.update(padding)
        return padding

    def _batch(self, block: BasketBlock, baskets_before: int) -> BasketBatch:
        in_use = DistinctRows(np.uint32)
        block = BasketBlock(block.lengths, in_use.add(block.items), block.metadata)
        names = self._source.final_names(self._source.numbers.names().take(in_use.rows()))
        texts = names.texts()
        if (spelled := self._known.spelled(texts)) != texts:
            distinct = Vocabulary()
            block.items = distinct.add(Keys.of_texts(spelled))[block.items]
            names = distinct.keys()
        padding = self._padding_among(spelled) if self._may_be_padded else []
        if no_items := [*self._excluded, *padding]:
            block = block.keeping(~are_among(names, no_items)[block.items])
        offsets = offsets_of(block.lengths)
        if block.metadata is None:
            rows = np.arange(baskets_before, baskets_before + len(block))
            return BasketBatch(offsets, block.items, names, rows, None, [])
        ids = block.metadata[ID].combine_chunks() if self.has_ids else None
        if len(self._source.scheme.basket_columns) > 1:
            ids = pc.replace_substring(ids, KEY_SEPARATOR, ID_SEPARATOR)
        kept = [block.metadata[KEPT + name].combine_chunks() for name in self.kept_names]
        return BasketBatch(offsets, block.items, names, block.metadata[ROW].to_numpy(), ids, kept)
