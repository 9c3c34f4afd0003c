"""Code the rows of another table with a codebook, whatever types its columns come in."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine._data.tables.bins import bins_of
from mpimine._data.tables.codebook import MISSING_NAME, Coding, names_of_numbers
from mpimine._io.columns.schema import Column, ColumnNames, columns_of
from mpimine._io.columns.spellings import MISSING, NO_NUMBER
from mpimine._io.options import ReadOptions
from mpimine._io.parse.required_numbers import NumericColumns
from mpimine._io.sampling import Source
from mpimine._io.sources import open_table
from mpimine._io.table import Table, TableBatch
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, listed

if TYPE_CHECKING:
    import pyarrow as pa

    from mpimine._io.matching import ColumnMatcher

UNSEEN = -1
TRUTHS = {"true": ("true", "True", "TRUE", "1"), "false": ("false", "False", "FALSE", "0")}


def open_new_table(
    team: Team, source: Source, options: ReadOptions, parameters: dict[str, Any]
) -> Table:
    """Open the input of a model that was made with `parameters`, whose missing words still hold."""
    if words := parameters.get("missing_words"):
        words = (*words, *options.missing_words)
        options = ReadOptions.among(vars(options) | {"missing_words": words})
    return open_table(team, source, options)


def column_named(table: Table, name: str) -> int | None:
    """The column that has a model's name, by the rule for options."""
    try:
        return table.find(name, "the model")
    except UserError:
        return None


def columns_named(table: Table, names: list[str]) -> list[int]:
    """The columns that a model needs."""
    columns = [column_named(table, name) for name in names]
    if None in columns:
        lacking = [repr(n) for n, column in zip(names, columns, strict=True) if column is None]
        raise UserError(
            f"the model needs {listed(lacking)}, and {table.where} has {listed(table.names)}; "
            "name the columns as in the table that it was made from"
        )
    return [column for column in columns if column is not None]


def kept_columns(table: Table, keep: ColumnNames | None, taken: list[str]) -> list[int]:
    """The columns that `--keep` names, none of which may share a name with the output's own."""
    kept = table.find_all(keep, "--keep")
    if twice := [table.names[column] for column in kept if table.names[column] in taken]:
        raise UserError(f"the output has a column {twice[0]!r} already; leave it out of --keep")
    return kept


def passing_originals(batch: TableBatch) -> list[Column]:
    """The batch's original columns, in the rows that pass `--where`."""
    if batch.passes is None:
        return batch.originals
    return [cells.filter(batch.passes) for cells in batch.originals]


class RowCoder:
    """Codes the batches of some `columns`, one for each coding. Making one is collective."""

    def __init__(
        self,
        team: Team,
        table: Table,
        columns: list[int],
        codings: list[Coding],
        spelling: str | None = None,
        model_date_format: str | None = None,
    ) -> None:
        self._team, self._table, self._columns, self._codings = team, table, columns, codings
        self._matchers: dict[str, ColumnMatcher] = {}  # by name, for the columns of words
        for column, coding in zip(columns, codings, strict=True):
            if not coding.is_numeric:
                from mpimine._io import matching

                self._matchers[coding.name] = matching.ColumnMatcher(
                    team, table, column, coding.values, spelling, model_date_format
                )
        team.refuse_if_ambiguous()
        self._has_known = np.zeros(len(codings), bool)  # by column; a missing value doesn't count
        self._unknown: dict[int, str] = {}  # by column, the least value that the model lacks
        self._numbers = NumericColumns(table, columns)
        self._rows = 0
        self._reader = None
        if any(dtype is None for dtype in table.dtypes):
            from mpimine._io.parse.numbers import NumberReader

            self._reader = NumberReader(table)

    def batches(
        self, more: Sequence[int] = (), originals: Sequence[int] = ()
    ) -> Iterator[TableBatch]:
        """The table's batches of the coder's columns and then `more`. Collective."""
        schema = self._table.schema
        columns = [*self._columns, *more]
        if not columns:  # any will do, to count the rows by
            columns = [min(set(range(len(schema.names))) - schema.lists - set(schema.unreadable))]
        return self._table.batches(columns, originals)

    def codes(self, batch: TableBatch) -> Array:
        """The codes of the rows that pass, as (rows, columns). `UNSEEN` is a value with none."""
        places, block = batch.places(), columns_of(batch.passing())
        codes = np.empty((len(self._codings), len(places)), np.int32)
        for index, coding in enumerate(self._codings if len(places) else []):
            if coding.cuts is None:
                codes[index] = self._value_codes(index, block[index])
            else:
                hint = "if it means missing, name it with --missing-words"
                numbers = self._numbers.floats(block[index], self._columns[index], self._rows, hint)
                codes[index] = bins_of(np.array(coding.cuts), numbers.astype(np.float64))
                self._has_known[index] |= codes[index].min() < coding.size - 1
        self._rows += len(places)
        return codes.T

    def _value_codes(self, index: int, cells: Column) -> Array:
        coding = self._codings[index]
        names, numbers = self.values_in(cells, coding)
        if not self._has_known[index]:
            # A dictionary may hold values that no row of the batch has.
            present = {names[at] for at in np.flatnonzero(np.bincount(numbers))} - {MISSING_NAME}
            self._has_known[index] = not coding.code_of.keys().isdisjoint(present)
            if present:
                least = min(present)
                self._unknown[index] = min(least, self._unknown.get(index, least))
        return np.array([coding.code_of.get(name, UNSEEN) for name in names], np.int32)[numbers]

    def settle(self) -> None:
        """After the last batch, refuse a cell that should have been a number. Collective."""
        team = self._team
        self._numbers.settle(team)
        if self._reader and (
            ambiguity := self._reader.ambiguity(team.allgather(self._reader.marks))
        ):
            raise UserError(f"in {self._table.where}, {ambiguity}")
        for matcher in self._matchers.values():
            matcher.report(team)

    def check_known_values(self) -> None:
        """After the last batch, note each column that has no value of the model's. Collective.

        If no column has one, the data is refused.
        """
        if not self._codings:
            return
        team, where = self._team, self._table.where
        has_known = team.allreduce(self._has_known.astype(np.int64)) > 0
        everyone, contrasts = team.allgather(self._unknown), []
        for index in np.flatnonzero(~has_known).tolist():
            if examples := [own[index] for own in everyone if index in own]:
                coding = self._codings[index]
                contrasts.append(
                    f"{coding.name!r} holds values such as {min(examples)!r} in {where}, but "
                    f"{listed(list(map(repr, coding.values)), 3)} in the model"
                )
        if contrasts and not has_known.any():
            hint = "spell the values as in the table that the model was made from"
            if any(coding.is_numeric for coding in self._codings):
                hint += ", or cut measurements into bins by making the model with --discretize"
            raise UserError(
                f"the model knows no value of the attributes that its rules use: {contrasts[0]}; "
                f"{hint}"
            )
        for contrast in contrasts:
            team.note(f"{contrast}; none matches, so no row meets a condition on that attribute")

    def values_in(self, cells: Column, coding: Coding) -> tuple[list[str], Array]:
        """The cells' distinct values, as the coding would hold them, and each cell's number."""
        if isinstance(cells, np.ndarray):
            distinct = DistinctRows(cells.dtype)
            numbers = distinct.add(cells)
            names = _number_names(distinct.rows(), coding)
        else:
            encoded = cells if hasattr(cells, "dictionary") else cells.dictionary_encode()
            numbers, names = encoded.indices.to_numpy(), self._names(encoded.dictionary, coding)
        spellings = _truth_spellings(coding)
        names = [spellings.get(name, name) for name in names]
        return names if coding.is_numeric else self._as_known(names, coding), numbers

    def _as_known(self, words: list[str], coding: Coding) -> list[str]:
        """The words, each spelled as in the coding where it means one of its values."""
        import pyarrow as pa

        found = self._matchers[coding.name].find(pa.array(words, pa.string())).tolist()
        return [
            coding.values[at] if at >= 0 else _unknown(word, coding)
            for word, at in zip(words, found, strict=True)
        ]

    def _names(self, text: "pa.Array", coding: Coding) -> list[str]:
        """Cells of text as a codebook would hold them."""
        from mpimine._io.parse.numbers import exact_spellings

        missing = MISSING + NO_NUMBER if coding.is_numeric else MISSING
        cells = [MISSING_NAME if cell in missing else cell for cell in text.to_pylist()]
        if not coding.is_numeric:
            return cells
        assert self._reader
        numbers, _ = self._reader.read(text)
        spelled = exact_spellings(text, numbers).texts()
        return [name if name != "nan" else cell for cell, name in zip(cells, spelled, strict=True)]


def _unknown(word: str, coding: Coding) -> str:
    """A name for an unmatched word. A date may read like one of the model's, in another order."""
    return f"{word} (another day)" if word in coding.code_of else word


def _number_names(numbers: Array, coding: Coding) -> list[str]:
    """A float that has changed its width since training goes by the name that it had then."""
    if numbers.dtype.kind == "b" and coding.is_numeric:
        return names_of_numbers(numbers.view(np.uint8))
    names = names_of_numbers(numbers)
    if numbers.dtype.kind == "f":
        with np.errstate(over="ignore"):
            other_width = numbers.astype(np.float64 if numbers.itemsize < 8 else np.float32)
        equal = np.flatnonzero(other_width == numbers)
        for place, name in zip(equal, names_of_numbers(other_width[equal]), strict=True):
            if names[place] not in coding.code_of and name in coding.code_of:
                names[place] = name
    return names


def _truth_spellings(coding: Coding) -> dict[str, str]:
    """For a column of truth values, its own spelling of each other tool's."""
    values = [value for value in coding.values[:4] if value != MISSING_NAME]
    if len(values) > 2 or not {value.lower() for value in values} <= set(TRUTHS):
        return {}
    return {
        other: value for value in values for other in TRUTHS[value.lower()] if other not in values
    }
