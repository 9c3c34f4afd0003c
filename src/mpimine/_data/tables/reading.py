"""Stream a rank's rows into counting tables, so that memory follows the number of distinct rows.

Looking a row up among millions costs more than all else that is done with it. So nearly distinct
rows are kept uncombined, as they came, for as long as a sample of them shows few repeats.
"""

from functools import partial

import numpy as np

from mpimine._data.tables.counting import CountingTable, CountingTables
from mpimine._data.tables.dictionaries import BlockCoder, DistinctSample, Entries
from mpimine._data.tables.kernels._packed import sampled_rows
from mpimine._data.tables.packed import RowCounter
from mpimine._io.columns.schema import columns_of, rows_in
from mpimine._io.numbering import Numbering
from mpimine._io.parse.required_numbers import NumericColumns
from mpimine._io.table import Table
from mpimine._memory.workspace import Share, give_back_memory
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, bytes_of
from mpimine._utils.arrays import Array, joined, spans
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

MOST_OBJECTS = 2**62
SAMPLED_ONE_IN = 32
BLOCK_ROWS = 1 << 15
UNCOMBINED_BYTES = 64 << 20  # in one table; pages never reached are free
UNCOMBINED_ROW_BYTES = 24  # beside its row, for the steps that follow
TRACKED_ROW_BYTES = 12
NO_INDEX = np.int64(-1)


def count_rows(
    team: Team,
    table: Table,
    columns: list[int],
    weight: int | None,
    track_rows: bool = False,
    copies: int = 1,
) -> tuple[CountingTables, list[Entries]]:
    """Read the columns into counting tables, in this rank's own codes. Collective.

    Returns the tables, and the distinct cells that the codes stand for. With `track_rows`, the
    tables know each input row's weighted row. Memory is left for so many `copies` of the tables.
    """
    workspace = team.workspace
    coder = BlockCoder(table, columns)
    tables = CountingTables(workspace, coder.dtype, len(columns))
    builder = _TableBuilder(tables, int(workspace.bytes_for(Share.COPIED) / copies), track_rows)
    weighing = [] if weight is None else [weight]
    numbers = NumericColumns(table, weighing)
    objects, rows, has_zeros = 0.0, 0, False
    row_bytes = len(columns) * coder.dtype.itemsize + UNCOMBINED_ROW_BYTES
    row_bytes = (row_bytes + TRACKED_ROW_BYTES * track_rows) * copies

    def with_tables(value_bytes: float) -> float:
        """The values may have half of the memory, or all that tables of few rows leave."""
        return value_bytes + min(value_bytes, rows * row_bytes)

    sample, sampled_rows = None, 0
    for block in table.blocks(columns + weighing):
        rows += rows_in(block)
        if sample is None and not workspace.allows(with_tables(coder.working_bytes())):
            sample = DistinctSample(coder.finish(tables))
        if sample:  # the rest is only sampled, to tell what it all needs
            if workspace.allows(sample.sample_bytes(), Share.STRUCTURE) or not sampled_rows:
                sample.add(block)
                sampled_rows = rows
            continue
        weights = None
        if weight is not None:
            weights = numbers.counts(columns_of(block)[-1], weight, builder.rows)
            block = block[:-1] if isinstance(block, list) else block[:, :-1]
            objects += weights.sum(dtype=float)
            has_zeros |= not weights.all()
        builder.add(coder.codes(block), weights)
    builder.close()
    value_bytes: float = coder.working_bytes()
    if sample:
        value_bytes = max(value_bytes, sample.working_bytes() * rows / sampled_rows)
    require_values(team, with_tables(value_bytes), Share.ALL)
    numbers.settle(team)
    if team.allreduce(np.array([objects]))[0] > MOST_OBJECTS:
        raise UserError(
            "the --weight column adds up to over 2^62 objects, the limit; scale it down"
        )

    tables.change(partial(_number_rows, table.numbering), keeps_codes=True)
    if has_zeros:
        tables.change(_drop_weightless)
    return tables, coder.finish(tables)


def require_values(team: Team, own_bytes: float, share: Share = Share.STRUCTURE) -> None:
    """Refuse distinct values that are too many for the budget. Collective."""
    sizes = team.allgather(int(own_bytes) + 1)
    team.workspace.require(
        max(sizes),
        "the list of each column's distinct values",
        "use more ranks, round the measurements, or --ignore an id",
        share,
        on_others=(sum(sizes) - max(sizes)) / max(team.size - 1, 1),
    )


def _number_rows(numbering: Numbering, table: CountingTable) -> None:
    """Turn positions among the rank's rows into the input's row numbers."""
    positions = table.first_rows
    if isinstance(positions, range) and not numbering.filtered:
        table.first_rows = numbering.own[positions.start : positions.stop]
        return
    table.first_rows = rows = table.first_rows_of(slice(None))
    for span in spans(0, len(rows), BLOCK_ROWS):
        rows[span] = numbering.rows_of(rows[span])


def _drop_weightless(table: CountingTable) -> None:
    """Drop the rows of weight 0. A first row is the first with any weight, so sort by it again."""
    order = np.argsort(table.first_rows_of(slice(None)), kind="stable")
    table.keep(order[table.weights[order] > 0])


class _TableBuilder:
    """Adds rows to counting tables, which go to scratch whenever they take `most_bytes`."""

    def __init__(self, tables: CountingTables, most_bytes: int, track_rows: bool) -> None:
        self._tables, self._most_bytes, self._track_rows = tables, most_bytes, track_rows
        self._row_bytes = tables.dtype.itemsize * tables.width
        self.rows = 0
        self._start()

    def _start(self) -> None:
        self._held_bytes = 0  # beside the counter
        self._is_on_trial = not self._track_rows
        self._uncombined: _UncombinedRows | None = None
        self._counter = RowCounter(self._tables.dtype, self._tables.width, self.rows)
        self._tracked: list[Array] = []

    def add(self, rows: Array, weights: Array | None) -> None:
        # If the rows are nearly distinct, twice the trial's number are enough to show it. The rest
        # of a long first block then needs no look-up.
        enough = 2 * tuning.table_trial_rows + 1
        if self._is_on_trial and not self._counter.rows and len(rows) > enough:
            for span in slice(enough), slice(enough, None):
                self._add(rows[span], None if weights is None else weights[span])
        else:
            self._add(rows, weights)

    def _add(self, rows: Array, weights: Array | None) -> None:
        if self._uncombined:
            self._add_uncombined(self._uncombined, rows, weights)
        else:
            self._combine(rows, weights)
        if self._held_bytes + self._counter.nbytes > self._most_bytes:
            self._tables.spill()
            self.close()
            give_back_memory()

    def close(self) -> None:
        """Hand all rows over to the tables."""
        if self._uncombined:
            self._uncombined.close()
        self._close_counter()
        self._start()

    def _combine(self, rows: Array, weights: Array | None) -> None:
        counter = self._counter
        self.rows += len(rows)
        if self._track_rows:
            indexes = counter.add(rows, weights)
            self._tracked.append(
                indexes if weights is None else np.where(weights, indexes, NO_INDEX)
            )
            self._held_bytes += len(rows) * TRACKED_ROW_BYTES
        elif weights is None:
            counter.count(rows)
        else:
            counter.add(rows, weights)
        if self._is_on_trial and len(counter) > tuning.table_trial_rows:
            self._is_on_trial = False
            if len(counter) > tuning.table_nearly_distinct * counter.rows:
                self._uncombined = _UncombinedRows(self._tables, self.rows)
                self._close_counter()

    def _add_uncombined(
        self, uncombined: "_UncombinedRows", rows: Array, weights: Array | None
    ) -> None:
        uncombined.add(rows, weights)
        self.rows += len(rows)
        self._held_bytes += len(rows) * (self._row_bytes + UNCOMBINED_ROW_BYTES)
        if uncombined.repeats():
            uncombined.close()
            self._uncombined = None
            self._close_counter()

    def _close_counter(self) -> None:
        if self._counter.rows:
            index_of_row = joined(self._tracked, np.int32) if self._track_rows else None
            self._tables.add(CountingTable(*self._counter.contents(), index_of_row))
            self._held_bytes += self._counter.nbytes
        self._counter = RowCounter(self._tables.dtype, self._tables.width, self.rows)


class _UncombinedRows:
    """Fills tables with rows as they come, and keeps a sample that is chosen by their content."""

    def __init__(self, tables: CountingTables, first_position: int) -> None:
        self._tables = tables
        self._first = self._position = first_position  # of all its rows; of the table in hand
        self._sample = DistinctRows(tables.dtype, tables.width)
        self._rows = np.empty((0, tables.width), tables.dtype)
        self._weights: Array | None = None
        self._count = 0

    def add(self, rows: Array, weights: Array | None) -> None:
        if self._count + len(rows) > len(self._rows):
            self.close()
            row_bytes = self._rows.itemsize * self._tables.width
            capacity = max(len(rows), UNCOMBINED_BYTES // row_bytes)
            self._rows = np.empty((capacity, self._tables.width), self._tables.dtype)
            self._weights = None if weights is None else np.empty(capacity, np.int64)
        span = slice(self._count, self._count + len(rows))
        self._rows[span] = rows
        if self._weights is not None:
            self._weights[span] = weights
        self._count = span.stop
        rows = self._rows[span]
        self._sample.add(rows[sampled_rows(bytes_of(rows).reshape(len(rows), -1), SAMPLED_ONE_IN)])

    def repeats(self) -> bool:
        """Whether the sample says that combining would pay, by more than its own error."""
        seen = self._position + self._count - self._first
        distinct = len(self._sample) + 3 * len(self._sample) ** 0.5 + 3
        return SAMPLED_ONE_IN * distinct < tuning.table_nearly_distinct * seen

    def close(self) -> None:
        """Hand over the table in hand."""
        if count := self._count:
            ones = np.broadcast_to(np.int64(1), count)
            weights = ones if self._weights is None else self._weights[:count]
            positions = range(self._position, self._position + count)
            self._tables.add(CountingTable(self._rows[:count], weights, positions))
            self._position, self._count = positions.stop, 0
