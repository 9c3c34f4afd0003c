"""Store each column in the narrowest type that gives every job the same answer as the input."""

from collections.abc import Iterator
from itertools import starmap

import numpy as np

from mpimine._io.columns.schema import Column, columns_of
from mpimine._io.columns.strings import as_text, keys_of, matches
from mpimine._io.limits import require_distinct_to_fit
from mpimine._io.parse.numbers import InferredType, NumberReader, TypeInference
from mpimine._io.table import Table
from mpimine._io.write.hdf5 import index_type
from mpimine._io.write.inputs import StoredTable
from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.dictionary import shared_vocabulary
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys, Vocabulary
from mpimine._utils.arrays import Array, DType
from mpimine._utils.records import record

WHOLE_OR_MISSING = r"-?[0-9]{1,15}|\??"
CODE = r"-?0[0-9].*|\+.*|-0"  # as 007, which is another item or id than 7


@record
class Extent:
    """What the numbers of a column are like."""

    least: float = 0
    greatest: float = 0
    has_fractions: bool = False
    has_gaps: bool = False
    has_codes: bool = False
    longest: int = 0  # the bytes of the longest cell
    is_respelled: bool = False  # whether a float would print otherwise, as 1.10 does

    def __or__(self, other: "Extent") -> "Extent":
        return Extent(
            least=min(self.least, other.least),
            greatest=max(self.greatest, other.greatest),
            has_fractions=self.has_fractions or other.has_fractions,
            has_gaps=self.has_gaps or other.has_gaps,
            has_codes=self.has_codes or other.has_codes,
            longest=max(self.longest, other.longest),
            is_respelled=self.is_respelled or other.is_respelled,
        )

    def integer_type(self) -> DType:
        """The narrowest that holds them all."""
        least, greatest = int(self.least), int(self.greatest)
        return np.min_scalar_type(min(least, -1 - greatest) if least < 0 else greatest)


def store_table(team: Team, table: Table) -> StoredTable:
    """Reads the table twice: for the types, and then for the values, which wait. Collective."""
    chosen, spelling_types = _choose_types(team, table)
    vocabularies = {column: Vocabulary() for column, dtype in enumerate(chosen) if dtype is None}
    waiting, reader = SpillPartitions(team.workspace), NumberReader(table)

    def stored(column: int, cells: Column) -> Array:
        if column in vocabularies:
            codes = vocabularies[column].add(keys_of(as_text(cells)))
            return codes.astype(index_type(len(vocabularies[column])))
        numbers = cells if isinstance(cells, np.ndarray) else reader.read(as_text(cells))[0]
        return numbers.astype(chosen[column])

    for block in map(columns_of, table.blocks(range(len(chosen)))):
        # The stored table won't know which mark grouped thousands.
        written = (reader.without_thousands(as_text(block[column])) for column in spelling_types)
        spelled = map(_padded, map(keys_of, written), spelling_types.values())
        waiting.append(*starmap(stored, enumerate(block)), *spelled)
        what = f"the distinct values of {table.where}"
        require_distinct_to_fit(team.workspace, vocabularies.values(), what)

    values, shared_codes = {}, {}
    for column in list(vocabularies):
        numbers, texts = shared_vocabulary(team, vocabularies.pop(column).keys())
        values[column] = texts.texts() if team.is_root else []
        shared_codes[column] = numbers.astype(index_type(len(texts)))

    def blocks() -> Iterator[list[Array]]:
        for block in waiting.blocks():
            yield [shared_codes[c][own] if c in values else own for c, own in enumerate(block)]

    return StoredTable(
        names=table.names,
        dtypes=[shared_codes[c].dtype if own is None else own for c, own in enumerate(chosen)],
        rows=int(waiting.rows[0]),
        blocks=blocks,
        values=values,
        nominal=table.schema.nominal,
        spellings=spelling_types,
        free_text=set() if table.options.spelling == "exact" else table.schema.free_text,
        row_labels=table.schema.row_labels,
        units=table.schema.units,
        inputs=table.numbering.inputs,
    )


def _padded(cells: Keys, dtype: DType) -> Array:
    """Text as NumPy's strings of one width, which ranks can write side by side."""
    padded = np.zeros((len(cells), dtype.itemsize), np.uint8)
    padded[np.arange(dtype.itemsize) < np.diff(cells.offsets)[:, None]] = cells.data
    return padded.view(dtype).ravel()


def _choose_types(team: Team, table: Table) -> tuple[list[DType | None], dict[int, DType]]:
    """Each column's type, None where it stays text; and that of the text to keep beside floats."""
    columns = range(len(table.names))
    table.use_spellings(columns)
    surveys = [TypeInference(table) for _ in columns]
    extents = [Extent() for _ in columns]
    for block in table.blocks(columns):
        for column, cells in enumerate(columns_of(block)):
            if isinstance(cells, np.ndarray):
                extents[column] |= Extent(cells.min().item(), cells.max().item())
            elif not surveys[column].has_word:
                extents[column] |= _extent_of(as_text(cells), surveys[column], extents[column])
    extents = fold(team, extents, lambda first, second: list(map(Extent.__or__, first, second)))
    findings = TypeInference.agree(team, surveys)
    dtypes = [_stored_type(table, c, findings[c], extents[c]) for c in columns]
    spelling_types = {
        column: np.dtype(f"S{extent.longest}")
        for column, (extent, dtype) in enumerate(zip(extents, dtypes, strict=True))
        if extent.is_respelled and dtype is not None and dtype.kind == "f"
    }
    return dtypes, spelling_types


def _stored_type(table: Table, column: int, found: InferredType, extent: Extent) -> DType | None:
    if (given := table.dtypes[column]) is not None:
        return extent.integer_type() if given.kind in "iu" else given
    are_labels = extent.has_codes or column in table.schema.nominal
    if are_labels or found.has_long_integers or not found.is_numeric:
        return None
    if extent.has_fractions:
        return np.dtype(float)
    # A few integers with gaps are narrower as text than as floats.
    return None if extent.has_gaps else extent.integer_type()


def _extent_of(text: Column, survey: TypeInference, so_far: Extent) -> Extent:
    values = survey.read(text)
    known = values[~np.isnan(values)]
    has_gaps = len(known) < len(values)
    return Extent(
        least=known.min(initial=0),
        greatest=known.max(initial=0),
        has_fractions=not matches(text, WHOLE_OR_MISSING).all(),
        has_gaps=has_gaps,
        has_codes=bool(matches(text, CODE).any()),
        longest=int(np.diff(keys_of(text).offsets).max()),
        is_respelled=so_far.is_respelled or has_gaps or not as_text(values).equals(text),
    )
