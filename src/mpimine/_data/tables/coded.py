"""Read a decision table into packed rows, in which equal values have equal codes on all ranks."""

from bisect import bisect_left
from functools import partial
from typing import Protocol

import numpy as np

from mpimine._data.tables.bins import MDL_VALUE_BYTES, choose_cuts, for_each_column
from mpimine._data.tables.coarse import cut_coarsely
from mpimine._data.tables.codebook import Codebook, Coding, Legend, Spelled, value_order
from mpimine._data.tables.counting import CountingTable, CountingTables, pack_tables
from mpimine._data.tables.discretize import NumberColumns, judge_mixed_columns, with_stray_words
from mpimine._data.tables.findings import (
    distinct_labels,
    first_missing_decision,
    has_one_decision,
    has_word,
    merge_spellings,
    words_in,
)
from mpimine._data.tables.kernels._packed import recode
from mpimine._data.tables.measurements import find_measurements, telling_cuts
from mpimine._data.tables.odd_measurements import judge_odd_measurements
from mpimine._data.tables.options import TableOptions, pick_columns
from mpimine._data.tables.packed import PackedBlocks, PackedRows
from mpimine._data.tables.reading import count_rows
from mpimine._data.tables.values import SharedValues, Values, interpret, share_codes
from mpimine._io.diagnostics import columns as diagnostics
from mpimine._io.diagnostics.basket_items import MARKS, may_be_padded, note_kept_words
from mpimine._io.diagnostics.columns import FEWEST_ID_ROWS, ids_among, note_ids
from mpimine._io.diagnostics.spelling import is_folded
from mpimine._io.numbering import Numbering
from mpimine._io.sampling import Source
from mpimine._io.sources import open_table
from mpimine._io.table import Table
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, listed
from mpimine._utils.formatting import counted
from mpimine._utils.records import record

COPIES_TO_CUT = 2  # cutting combines the weighted rows anew


@record
class CodedTable:
    """This rank's packed rows, and what their codes stand for. The decision is the last column."""

    team: Team
    packed: PackedBlocks  # in the order of their first rows
    legend: Legend
    numbering: Numbering
    # With `track_rows`, a block for each counting table: the index of each input row's weighted row
    # (-1 if the row stands for no object), and the first rows of those weighted rows.
    tracks: SpillPartitions | None = None

    @property
    def rows(self) -> int:
        """The number of input rows, on all ranks, that passed --where."""
        return self.numbering.total - self.filtered

    @property
    def filtered(self) -> int:
        """The rows that didn't pass --where."""
        return self.numbering.filtered

    @property
    def names(self) -> list[str]:
        """The attributes' names, and then the decision's."""
        return self.legend.names

    def distinct_codes(self, packed: PackedRows, columns: list[int], most: int) -> dict[int, Array]:
        """The codes that any rank's `packed` have in each column, ascending. Collective.

        Past `most` codes in a column, only one more is given.
        """

        def lowest(*parts: Array) -> Array:
            distinct = DistinctRows(np.uint64)
            distinct.add(np.concatenate(parts))
            return np.sort(distinct.rows())[: most + 1]

        own = {column: lowest(packed.codes(column)) for column in columns}
        return fold(self.team, own, lambda a, b: {c: lowest(a[c], b[c]) for c in columns})

    def packed_rows_at(self, rows: set[int]) -> PackedRows:
        """The packed rows that have these few first rows, on every rank. Collective."""
        own = [PackedRows.blank(0, self.packed.layout).table]
        wanted = [row for row in rows if row in self.numbering.own]
        for packed in filter(len, self.packed.holding(wanted)):
            first_rows = packed.first_rows
            inside = [row for row in wanted if first_rows[0] <= row <= first_rows[-1]]
            own.append(packed.table[[bisect_left(first_rows, row) for row in inside]])
        tables = self.team.allgather(np.concatenate(own))
        return PackedRows(np.concatenate(tables), self.packed.layout)

    def spell(self, codes: dict[int, Array]) -> Spelled:
        """The text of some packed codes, by column. Collective, with equal arguments."""
        least = self.packed.layout.least
        unpacked = {column: own.astype(np.uint64) + least[column] for column, own in codes.items()}
        spelled = self.legend.spell(self.team, unpacked)
        return {
            column: {
                code: spelled[column][whole]
                for code, whole in zip(own.tolist(), unpacked[column].tolist(), strict=True)
            }
            for column, own in codes.items()
        }

    def codebook(self, codes: dict[int, Array]) -> tuple[Codebook, list[Array]]:
        """A codebook of these distinct codes, by column, and each one's code in it. Collective."""
        least = self.packed.layout.least
        codings, new_codes = [], []
        for column, spelled in self.spell(codes).items():
            name = self.names[column]
            if column in self.legend.cuts:
                codings.append(Coding(name, cuts=self.legend.cuts[column].tolist()))
                new_codes.append((codes[column] + least[column]).astype(np.int64))
                continue
            texts, is_numeric = list(spelled.values()), column not in self.legend.words
            order = value_order(texts, is_numeric)
            codings.append(Coding(name, [texts[index] for index in order], is_numeric))
            new_codes.append(np.argsort(order))
        return Codebook(codings), new_codes


def read_coded_table(
    team: Team,
    source: Source,
    options: TableOptions,
    track_rows: bool = False,
    tidy: bool = False,
    cuts_later: bool = False,
    most_labels: int | None = None,
) -> CodedTable:
    """Read and code a table, in the phases `read` and `encode`. Collective.

    `track_rows` keeps each row's packed row, and `tidy` rounds cuts where that moves no value.
    With `cuts_later`, the attributes that are to be cut keep their numbers, as `Legend.floats`.
    Under `auto`, a numeric attribute with over `most_labels` values is a measurement.
    """
    # 1. Count the rows, in codes that are each rank's own.
    with team.phase("read"):
        table = open_table(team, source, options)
        columns, weight = pick_columns(team, table, options)
        named = [table.names[c] for c in table.find_all(options.measurements, "--measurements")]
    counts, values, legend = _count(team, table, columns, weight, options, track_rows)

    # 2. Leave out the ids.
    with team.phase("encode"):
        rows = table.numbering.total - table.numbering.filtered
        distinct = distinct_labels(team, counts, values, legend, rows)
        if distinct and distinct[-1].name == legend.names[-1]:
            del distinct[-1]
            if options.decision is None:
                diagnostics.judge_last_column(team, legend.names, is_constant=False)
        if options.cutting != "none" and options.measurements is None:  # some only seem to be ids
            seeming = [each.name for each in distinct]
            mixed = with_stray_words(team, values, legend, seeming)
            mixed |= judge_odd_measurements(team, counts, values, legend, seeming)
            distinct = [each for each in distinct if each.name not in mixed]
        ids = ids_among(distinct, options.cutting)
        if rows < FEWEST_ID_ROWS:
            ids = table.named_counters(columns[:-1])
        ids = [name for name in ids if name not in named]
        may_drop = options.columns is None and len(ids) < len(columns) - 1
        # A lone column of distinct whole numbers is a measurement if it tells of the decision.
        is_doubtful = len(distinct) == 1 and not ids and distinct[0].name not in named
        is_doubtful &= may_drop and options.cutting == "auto" and len(columns) > 2
        if is_doubtful and not _tells_of_decision(team, counts, values, legend, distinct[0].name):
            ids = [distinct[0].name]
    if ids and may_drop:
        # Rows that differ only in an id become equal without it, so they are counted anew.
        note_ids(team, ids)
        del counts, values
        *attributes, decision = columns
        columns = [*(column for column in attributes if table.names[column] not in ids), decision]
        counts, values, legend = _count(team, table, columns, weight, options, track_rows)

    with team.phase("encode"):
        # 3. Agree on which values are missing and which are equal, and cut the numbers into bins.
        _settle_missing(team, counts, values, legend, options)
        if columns[-1] in table.schema.free_text:
            _settle_decision_words(team, table, values, legend, options)
        _require_objects(team, table, counts, options)
        _settle_spellings(team, table, columns, counts, values, options)
        numbers = NumberColumns(team, counts, values, legend)
        to_cut = _columns_to_cut(numbers, options, named, rows, most_labels)
        _share_codes(team, counts, values, legend, to_cut)
        if options.decision is None and rows >= FEWEST_ID_ROWS and has_one_decision(team, counts):
            diagnostics.judge_last_column(team, legend.names, is_constant=True)
        if options.cutting != "none" and options.measurements is None:
            has_mixed = judge_mixed_columns(team, values, legend, options.cutting == "auto")
            if not (to_cut or has_mixed or options.cutting == "auto"):
                team.warn("--discretize changes nothing, as no attribute is numeric")
        if cuts_later:
            numbers.keep_as_floats(to_cut)
            legend.floats = to_cut
        elif to_cut:
            _cut(numbers, to_cut, options, tidy)
        team.refuse_if_ambiguous()

        # 4. Pack the codes.
        coded = CodedTable(team, pack_tables(team, counts), legend, table.numbering)
        if track_rows:
            coded.tracks = _tracks(team, counts)
        del counts, numbers
        give_back_memory()
    return coded


def _count(
    team: Team,
    table: Table,
    columns: list[int],
    weight: int | None,
    options: TableOptions,
    track_rows: bool,
) -> tuple[CountingTables, list[Values], Legend]:
    """The rows in this rank's own codes, and what those mean. Collective."""
    with team.phase("read"):
        copies = 1 if options.cutting in ("auto", "none") else COPIES_TO_CUT
        counts, entries = count_rows(team, table, columns, weight, track_rows, copies)
    with team.phase("encode"):
        values = interpret(team, table, columns, entries)
    return counts, values, _blank_legend(table, columns, values)


def _tells_of_decision(
    team: Team, counts: CountingTables, values: list[Values], legend: Legend, name: str
) -> bool:
    """Whether MDL cuts a numeric attribute, while all codes are each rank's own. Collective."""
    decision, shared = len(legend.names) - 1, None
    for part in values:
        if decision in part.spans:
            shared = share_codes(team, part.only(part.columns == decision)).codes
    column = legend.names.index(name)
    tallied = NumberColumns(team, counts, values, legend).tallied(
        [column], by_decision=True, shared_codes=shared
    )
    return len(for_each_column(team, tallied, telling_cuts, MDL_VALUE_BYTES)[0]) > 0


def _settle_missing(
    team: Team, counts: CountingTables, values: list[Values], legend: Legend, options: TableOptions
) -> None:
    names = legend.names
    examples = {names[c]: word for part in values for c, word in part.no_numbers.items()}
    diagnostics.note_no_numbers(team, examples)
    if options.missing == "drop":
        if has_word(team, values, "NA"):
            diagnostics.note_na_word(team)
        counts.change(partial(_drop_incomplete, values))
    elif options.missing is None:
        row = first_missing_decision(team, counts, values, len(names) - 1)
        if row is not None:
            diagnostics.judge_missing_decision(team, names[-1], row)


def _settle_decision_words(
    team: Team, table: Table, values: list[Values], legend: Legend, options: TableOptions
) -> None:
    if options.missing != "value" and may_be_padded(table.options.missing_words):
        words = words_in(team, values, len(legend.names) - 1, (*MARKS, "NA"))
        diagnostics.judge_decision_words(team, legend.names[-1], [w for w in words if w in MARKS])
        if options.missing is None:
            note_kept_words(team, {"NA"}.intersection(words), "a decision")


def _settle_spellings(
    team: Team,
    table: Table,
    columns: list[int],
    counts: CountingTables,
    values: list[Values],
    options: TableOptions,
) -> None:
    names, free_text = [table.names[column] for column in columns], table.schema.free_text
    for words in (part for part in values if part.numbers is None):
        chosen = [c for c in words.spans if is_folded(options.spelling, columns[c] in free_text)]
        if chosen:
            merge_spellings(team, counts, words, chosen, names, options.spelling)


def _columns_to_cut(
    numbers: NumberColumns,
    options: TableOptions,
    named: list[str],
    rows: int,
    most_labels: int | None,
) -> list[int]:
    names, cuttable = numbers.legend.names, numbers.legend.cuttable
    if options.measurements is not None:
        if others := sorted(set(named).difference(names[column] for column in cuttable)):
            raise UserError(
                f"--measurements takes numeric attributes, unlike {listed([*map(repr, others)])}; "
                "if a word among the numbers means missing, name it with --missing-words"
            )
        return [column for column in cuttable if names[column] in named]
    if options.cutting == "auto":
        return find_measurements(numbers, rows, most_labels)
    return [] if options.cutting == "none" else cuttable


def _cut(numbers: NumberColumns, columns: list[int], options: TableOptions, tidy: bool) -> None:
    team, legend, method = numbers.team, numbers.legend, options.cutting
    if method == "auto":
        legend.cuts, legend.uninformative = cut_coarsely(numbers, columns)
        bins = {legend.names[column]: len(cuts) + 1 for column, cuts in legend.cuts.items()}
        diagnostics.note_measurements(team, bins, [legend.names[c] for c in legend.uninformative])
        return
    tallied = numbers.tallied(columns, by_decision=method == "mdl")
    cuts = choose_cuts(team, tallied, method, options.bins, tidy)
    legend.cuts = dict(zip(columns, cuts, strict=True))
    numbers.put_in_bins(legend.cuts)
    if method == "mdl":
        whole = [legend.names[column] for column, own in legend.cuts.items() if not len(own)]
        diagnostics.note_single_bins(team, whole)


def _tracks(team: Team, counts: CountingTables) -> SpillPartitions:
    tracks = SpillPartitions(team.workspace)
    for table in counts:
        assert table.index_of_row is not None
        tracks.append(table.index_of_row, table.first_rows_of(slice(None)))
    return tracks


def _blank_legend(table: Table, columns: list[int], values: list[Values]) -> Legend:
    dtypes = [table.dtypes[column] for column in columns]
    words = {place for place, dtype in enumerate(dtypes) if dtype == np.bool_}
    words.update(*(part.spans for part in values if part.numbers is None))
    nominal = {place for place, column in enumerate(columns) if column in table.schema.nominal}
    return Legend([table.names[column] for column in columns], dtypes, nominal, words)


def _drop_incomplete(values: list[Values], counts: CountingTable) -> None:
    is_complete = np.ones(len(counts.codes), bool)
    for part in values:
        for column, span in part.spans.items():
            if part.is_missing[span].any():
                is_complete &= ~part.is_missing[span][counts.codes[:, column]]
    if not is_complete.all():
        counts.keep(np.flatnonzero(is_complete))


def _require_objects(
    team: Team, table: Table, counts: CountingTables, options: TableOptions
) -> None:
    if team.max(any(map(len, counts))):
        return
    causes = [] if options.weight is None else ["its --weight is zero"]
    if options.missing == "drop":
        causes.append("--missing drop removes it (--ignore a column that is mostly empty)")
    raise UserError(f"no rows of {table.where} are left: for each row, {' or '.join(causes)}")


def _share_codes(
    team: Team, counts: CountingTables, values: list[Values], legend: Legend, to_cut: list[int]
) -> None:
    for part in values:
        kept = part.only(~np.isin(part.columns, to_cut))
        if len(kept.columns):
            shared = share_codes(team, kept)
            counts.change(partial(_recode, shared))
            legend.shared |= dict.fromkeys(kept.spans, shared)


def _recode(shared: SharedValues, counts: CountingTable) -> None:
    recode(counts.codes, shared.values.columns, shared.values.bounds, shared.codes)


class TableResult(Protocol):
    """What the results of `core` and `induce` say of their table."""

    rows: int
    filtered: int

    @property
    def objects(self) -> int:
        """The total weight of the rows that count."""

    @property
    def attributes(self) -> list[str]:
        """The attributes' names."""

    @property
    def decision(self) -> str:
        """The decision's name."""


def size_line(result: TableResult) -> str:
    """Such as `300 rows, 6 attributes, decision: fault`, for a `Core` or `DecisionRules`."""
    size = counted(result.rows, "row")
    if result.objects != result.rows:
        size += f" ({counted(result.objects, 'object')})"
    if result.filtered:
        size += f" and {result.filtered:,} filtered out"
    return f"{size}, {counted(len(result.attributes), 'attribute')}, decision: {result.decision}"
