"""The distinct rows of a table, by column: what rules are learnt from, and tested on."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mpimine._data.tables.bins import Numbers, bins_of
from mpimine._data.tables.codebook import MISSING_NAME, Codebook, Coding
from mpimine._data.tables.coded import CodedTable
from mpimine._data.tables.counting import CountingTable, pack_rows
from mpimine._data.tables.packed import BLOCK_ROWS, KeyLayout, PackedBlocks, PackedRows
from mpimine._data.tables.shuffle import ClassShuffle
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

EXAMPLE_BYTES = 100  # beside its key and its codes: its class, seed key and place in the orders
ROUND_BYTES = 30 << 20  # the counts of a round of seeds


@record(frozen=True)
class ExampleTable:
    """This rank's distinct rows. Rows that agree on all attributes lie on one rank."""

    team: Team
    codebook: Codebook
    packed: PackedRows  # in codes that tell equal values, and may not be the codebook's
    codes: list[Array]  # by column, in the codebook's codes
    numeric: list[int]  # the attributes that can be cut
    floats: list[int]  # those that are yet to be cut, whose `codes` are their numbers

    @classmethod
    def of(cls, table: CodedTable) -> "ExampleTable":
        """Combine a table's equal rows, and put its values in order. Collective."""
        packed, floats = _distinct_rows(table.team, table.packed), table.legend.floats
        coded = [column for column in range(len(table.names)) if column not in floats]
        old_codes = table.distinct_codes(packed, coded, tuning.induce_most_values)
        _require_few_values(table, old_codes)
        codebook, new_codes = table.codebook(old_codes)
        codings, codes = dict(zip(coded, codebook.codings, strict=True)), {}
        for column, new in zip(coded, new_codes, strict=True):
            new = new.astype(np.min_scalar_type(codings[column].size))
            codes[column] = new[_places(old_codes[column], packed.codes(column))]
        for column in floats:
            codings[column] = Coding(table.names[column], cuts=[])
            codes[column] = (packed.codes(column) + packed.layout.least[column]).view(np.float64)
        columns = range(len(table.names))
        codebook = Codebook([codings[column] for column in columns])
        by_column = [codes[column] for column in columns]
        return cls(table.team, codebook, packed, by_column, table.legend.cuttable, floats)

    @property
    def weights(self) -> Array:
        """How many objects each row stands for."""
        return self.packed.weights

    def hashes(self) -> Array:
        """A random-looking number for each row, from its values alone, as uint64."""
        hashes = np.ones(len(self.packed), np.uint64)
        for column in self.codes:
            hashes += column.view(np.uint64) if column.dtype.kind == "f" else column
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(29)
        return hashes

    def take(self, rows: Array) -> "ExampleTable":
        """The rows with these indexes."""
        return replace(self, packed=self.packed.take(rows), codes=[c[rows] for c in self.codes])

    def is_small(self) -> bool:
        """Whether a search of many short steps is quicker on one rank than on all. Collective."""
        cells = self.team.sum(len(self.packed)) * len(self.codes)
        return self.team.size > 1 and cells <= tuning.induce_small_cells

    def gathered(self) -> "ExampleTable":
        """A copy of all ranks' few rows, for this rank to work on alone. Collective."""
        parts = self.team.allgather((self.packed.table, *self.codes))
        table, *codes = map(np.concatenate, zip(*parts, strict=True))
        packed = PackedRows(table, self.packed.layout)
        return replace(self, team=self.team.alone(), packed=packed, codes=codes)

    def weighted(self, weights: Array) -> "ExampleTable":
        """The same rows with other weights. Those of weight 0 go."""
        rows = np.flatnonzero(weights)
        some = self.take(rows)
        some.weights[:] = weights[rows]
        return some

    def numbers(self, column: int) -> Array:
        """Each row's number in a numeric attribute that is not cut. A missing one is NaN."""
        if column in self.floats:
            return self.codes[column]
        values = self.codebook.codings[column].values
        numbers = np.array([np.nan if text == MISSING_NAME else float(text) for text in values])
        return numbers[self.codes[column]]

    def tallied(self, columns: list[int]) -> Iterator[Numbers]:
        """Some numeric attributes, as `for_each_column` takes them."""
        return (Numbers(self.numbers(column), self.weights, self.codes[-1]) for column in columns)

    def codes_under(self, codebook: Codebook, column: int) -> Array:
        """A column's codes in a codebook that may cut more attributes than this table's."""
        coding = codebook.codings[column]
        is_cut = self.codebook.codings[column].cuts is not None and column not in self.floats
        if coding.cuts is None or is_cut:
            return self.codes[column]
        bins = bins_of(np.array(coding.cuts), self.numbers(column))
        return bins.astype(np.min_scalar_type(coding.size))

    def cut(self, cuts: dict[int, Array]) -> "ExampleTable":
        """The table with these attributes in bins, all `floats` among them. Collective."""
        if not cuts:
            return self
        codings = list(self.codebook.codings)
        for column, own in cuts.items():
            codings[column] = Coding(codings[column].name, cuts=own.tolist())
        codebook, columns = Codebook(codings), range(len(codings))
        sizes = np.array([coding.size for coding in codings])
        layout = KeyLayout.of(np.zeros_like(sizes), sizes - 1, list(columns))
        codes = [self.codes_under(codebook, column) for column in columns]
        blocks = PackedBlocks(self.team.workspace, layout)
        for span in spans(0, len(self.packed), min(BLOCK_ROWS, blocks.block_rows)):
            matrix = np.column_stack([column[span] for column in codes])
            some = CountingTable(matrix, self.weights[span], range(span.start, span.stop))
            blocks.append(pack_rows(some, slice(0, len(some)), layout))
        packed = _distinct_rows(self.team, blocks)
        codes = [packed.codes(column).astype(codes[column].dtype) for column in columns]
        return ExampleTable(self.team, codebook, packed, codes, self.numeric, [])


def scrambled(hashes: Array, seed: int) -> Array:
    """A number from 0 to 2^52 for each hash. Those of different seeds are unrelated."""
    for _ in range(2):
        hashes = (hashes + np.uint64(seed)) * np.uint64(0xBF58476D1CE4E5B9)
        hashes ^= hashes >> np.uint64(31)
    return (hashes >> np.uint64(12)).astype(np.int64)


def working_bytes(layout: KeyLayout, rows: float, planes: int | None = None) -> int:
    """The most memory that the job takes for so many distinct rows on a rank."""
    planes = int(layout.bits.sum()) if planes is None else planes
    codes = sum(np.min_scalar_type(2**bits - 1).itemsize for bits in layout.bits.tolist())
    return int(rows * (4 * layout.row_bytes + 2 * codes + planes / 8 + EXAMPLE_BYTES))


def require_to_fit(team: Team, layout: KeyLayout, rows: int, planes: int | None = None) -> None:
    """Refuse distinct rows that are too many for the budget. Collective."""
    needed = working_bytes(layout, team.max(rows), planes) + ROUND_BYTES
    team.workspace.require(needed, "for decision rules, the table of distinct rows")


def _distinct_rows(team: Team, blocks: PackedBlocks) -> PackedRows:
    layout = blocks.layout
    require_to_fit(team, layout, len(blocks))
    distinct = PackedBlocks(team.workspace, layout)
    for packed in ClassShuffle(team, blocks, layout.attribute_mask):
        distinct.append(packed.combined(layout.attribute_mask))
    return distinct.whole()


def _require_few_values(table: CodedTable, codes: dict[int, Array]) -> None:
    for column, own in codes.items():
        if len(own) > tuning.induce_most_values:
            hint = "--ignore it"
            if column == len(table.names) - 1:
                hint = "name the right one with --decision"
            elif column in table.legend.cuttable:
                hint = "--ignore it, or let --discretize auto cut it"
            raise UserError(
                f"{table.names[column]!r} has over {tuning.induce_most_values:,} values, "
                f"the limit for rules; {hint}"
            )


def _places(ascending: Array, codes: Array) -> Array:
    is_dense = ascending[-1] == len(ascending) - 1
    return codes.view(np.int64) if is_dense else np.searchsorted(ascending, codes)
