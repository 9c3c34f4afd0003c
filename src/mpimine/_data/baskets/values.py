"""Turn the cells of `--layout table` and `--context` into the items COLUMN=value."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from mpi4py import MPI

from mpimine._data.baskets.blocks import BasketBlock, cells_of
from mpimine._data.baskets.names import NO_ITEM, ItemNumbers
from mpimine._data.baskets.options import BasketOptions
from mpimine._data.baskets.scheme import ItemScheme, number_spelling
from mpimine._data.tables.bins import Numbers, bin_names, bins_of, choose_cuts
from mpimine._io.columns.schema import Column
from mpimine._io.columns.spellings import MISSING, NO_NUMBER
from mpimine._io.columns.strings import (
    as_text,
    end_to_end,
    is_among,
    is_filled,
    keys_of,
    text_of_keys,
    without,
)
from mpimine._io.diagnostics.basket_items import (
    MARKS,
    judge_words_among_numbers,
    may_be_padded,
    note_kept_words,
    note_many_numbers,
    note_padding,
)
from mpimine._io.diagnostics.columns import (
    FEWEST_ID_ROWS,
    Distinct,
    ids_among,
    is_id,
    judge_decimal_mark,
    note_ids,
)
from mpimine._io.diagnostics.spelling import is_folded, usual_spellings
from mpimine._io.limits import require_distinct_to_fit
from mpimine._io.parse.numbers import NumberReader, TypeInference
from mpimine._io.table import Table
from mpimine._mpi.dictionary import global_numbers
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys, Vocabulary
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

MANY_VALUES = 100  # of a number, past which bins are likely to serve better


def with_nulls(cells: Column) -> pa.Array:
    """A column for `BasketBlock.metadata`: in its own type, with a null for each missing cell."""
    if isinstance(cells, np.ndarray):
        return pa.array(cells.copy(), from_pandas=True)
    text = as_text(cells)
    missing = is_among(text, MISSING)
    return pc.if_else(missing, None, text) if missing.any() else text


def has_folded_values(table: Table, column: int) -> bool:
    """Whether the spellings in a column count as one value."""
    is_text = table.dtypes[column] is None
    return is_text and is_folded(table.options.spelling, column in table.schema.free_text)


@record
class _Values:
    """The distinct cells of one column."""

    text: pa.Array  # with "" for a missing one
    numbers: Array | None  # the same as floats, if they were stored as numbers

    @classmethod
    def of(cls, text: pa.Array, is_number: bool) -> "_Values":
        if not is_number:
            return cls(text, None)
        # By way of text, so that a float32 is the 0.1 that it was meant to be.
        numbers = pc.if_else(is_filled(text), text, None).cast(pa.float64())
        return cls(text, numbers.to_numpy(zero_copy_only=False))


def _encoded(cells: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    """An index for each cell, into the text of the distinct ones."""
    coded = cells.dictionary_encode("encode").combine_chunks()
    return coded.indices.to_numpy(), as_text(coded.dictionary.cast(pa.string()))


class ValueItems:
    """Adds the items COLUMN=value to baskets.

    Mining takes three steps: `coded` numbers the cells of each block, `learn` finds the items from
    those codes, and `with_items` adds them. With a model's scheme, `added` does all in one step.
    """

    def __init__(self, team: Team, table: Table, numbers: ItemNumbers) -> None:
        self._team = team
        self._table = table
        self._numbers = numbers
        self._reader = NumberReader(table)
        self._seen: defaultdict[str, Vocabulary] = defaultdict(Vocabulary)  # by column
        self._items: list[Array] = []  # for each column: the item of each code

    def coded(self, block: BasketBlock, scheme: ItemScheme) -> Array:
        """A row for each basket, with the number of each cell among its column's values so far."""
        codes = np.empty((len(block), len(scheme.valued)), np.uint32)
        for index, name in enumerate(scheme.valued):
            own, text = _encoded(cells_of(block.metadata, name))
            codes[:, index] = self._seen[name].add(keys_of(text))[own]
        what = f"the distinct values of {self._table.where}"
        require_distinct_to_fit(self._team.workspace, self._seen.values(), what)
        return codes

    def learn(
        self,
        codes: Callable[[], Iterator[Array]],
        scheme: ItemScheme,
        how: BasketOptions,
        baskets: int,
    ) -> ItemScheme:
        """From the codes of all `baskets`: find the ids, numbers, cuts and items. Collective."""
        if scheme.context:
            self._refuse_like_items(scheme)
        columns = {
            name: _Values.of(text_of_keys(self._seen[name].keys()), self._is_number(name))
            for name in scheme.valued
        }
        self._seen.clear()
        numeric = self._numeric(columns, how)
        counts = cache(lambda: _counts(columns, codes()))
        if how.columns is None and (ids := self._ids(columns, scheme, how, baskets)):
            note_ids(self._team, ids)
            scheme = replace(scheme, columns=tuple(n for n in scheme.columns if n not in ids))
            numeric = [name for name in numeric if name not in ids]
        self._respell([n for n in scheme.valued if n not in numeric], columns, counts)
        scheme = replace(scheme, numeric=tuple(numeric))
        if how.cuts_numbers:
            assert how.discretize
            counted = (Numbers(_numbers_of(columns[name]), counts()[name]) for name in numeric)
            cuts = choose_cuts(self._team, counted, how.discretize, how.bins)
            scheme = replace(
                scheme, cuts={n: c.tolist() for n, c in zip(numeric, cuts, strict=True)}
            )
            if not numeric:
                self._team.warn("--discretize has no effect: none of the columns is numeric")
        elif how.discretize is None:
            self._note_many_values({name: columns[name] for name in numeric})
        self._name_items(columns, scheme)
        return scheme

    def added(self, block: BasketBlock, scheme: ItemScheme) -> BasketBlock:
        """The block with its items COLUMN=value, as a known scheme makes them."""
        codes = np.empty((len(block), len(scheme.valued)), np.uint32)
        columns = {}
        for index, name in enumerate(scheme.valued):
            codes[:, index], text = _encoded(cells_of(block.metadata, name))
            columns[name] = _Values.of(text, self._is_number(name))
        for name in set(scheme.numeric).intersection(columns):
            if columns[name].numbers is None:
                columns[name].numbers = self._parsed(columns[name].text, name, name in scheme.cuts)
        self._name_items(columns, scheme)
        return self.with_items(block, codes)

    def with_items(self, block: BasketBlock, codes: Array) -> BasketBlock:
        """The block with the items that its codes stand for. The codes are overwritten."""
        for index, items in enumerate(self._items):
            codes[:, index] = items[codes[:, index]]
        cells = BasketBlock(np.full(len(block), len(self._items)), codes.ravel(), block.metadata)
        cells = cells.keeping(cells.items != NO_ITEM)
        if len(block.items) or block.amounts is not None:
            return block.beside(cells)
        return replace(cells, groups=block.groups)

    def finish(self) -> None:
        """Refuse the numbers that `added` has read, if their decimal mark is open. Collective."""
        if ambiguity := self._reader.ambiguity(self._team.allgather(self._reader.marks)):
            raise UserError(f"in {self._table.where}, {ambiguity}")

    def _refuse_like_items(self, scheme: ItemScheme) -> None:
        names = self._numbers.names().texts()
        if (alike := scheme.is_context(names)).any():
            raise UserError(
                f"the item {names[alike.argmax()]!r} would pass for one of --context; "
                "rename that column"
            )

    def _is_number(self, name: str) -> bool:
        dtype = self._table.dtypes[self._table.find(name, "--context")]
        return dtype is not None and dtype.kind in "iuf"

    def _parsed(self, text: pa.Array, name: str, is_cut: bool) -> Array:
        numbers, wrong = self._reader.read(text)
        wrong &= ~is_among(text, NO_NUMBER)
        if is_cut and wrong.any():
            raise UserError(
                f"column {name!r} of {self._table.where} was cut into bins, but holds "
                f"{text[int(wrong.argmax())].as_py()!r}; mend it, or name it in --missing-words"
            )
        return numbers

    def _numeric(self, columns: dict[str, _Values], how: BasketOptions) -> list[str]:
        """The columns that hold only numbers on all ranks. It fills in their `numbers`."""
        table = self._table
        labels = {table.names[column] for column in table.schema.nominal}
        texts = {n: c for n, c in columns.items() if c.numbers is None and n not in labels}
        may_be_gaps = may_be_padded(table.options.missing_words)
        gaps, words = set(), set()
        if texts:
            survey = TypeInference(table, len(texts))
            bounds = offsets_of([len(column.text) for column in texts.values()])
            numbers = survey.read(end_to_end([column.text for column in texts.values()]), bounds)
            by_column, findings = (
                np.split(numbers, bounds[1:-1]),
                TypeInference.agree(self._team, [survey]),
            )
            for name, own, found in zip(texts, by_column, findings, strict=True):
                if found.no_number and not may_be_gaps:
                    continue
                if found.is_numeric and found.has_numbers:
                    texts[name].numbers = own
                    if found.no_number:
                        text = texts[name].text
                        texts[name].text = without(text, is_among(text, NO_NUMBER))
                        gaps.add(found.no_number)
                elif how.cuts_numbers and found.has_numbers and found.word:
                    self._judge_words(name, texts[name].text, own)
                elif how.cuts_numbers and found.has_numbers and found.ambiguity:
                    judge_decimal_mark(self._team, name, found.ambiguity)
                elif may_be_gaps and found.no_number in MARKS:
                    words.add(found.no_number)
            note_padding(self._team, gaps)
            note_kept_words(self._team, words, "a value")
        return [n for n, c in columns.items() if c.numbers is not None and n not in labels]

    def _judge_words(self, name: str, text: pa.Array, numbers: Array) -> None:
        is_word = np.isnan(numbers) & ~is_among(text, MISSING + NO_NUMBER)
        words = self._some_distinct(text.filter(is_word))
        distinct = len(self._some_distinct(text.filter(~np.isnan(numbers))))
        is_settled = not may_be_padded(self._table.options.missing_words)
        judge_words_among_numbers(self._team, name, words, distinct, is_settled)

    def _some_distinct(self, text: pa.Array) -> list[str]:
        """The least of all ranks' cells: all of them, or else over `MANY_VALUES`. Collective."""
        own = text.take(pc.sort_indices(text)[: MANY_VALUES + 1]).to_pylist()
        return sorted(set().union(*self._team.allgather(own)))[: MANY_VALUES + 1]

    def _ids(
        self, columns: dict[str, _Values], scheme: ItemScheme, how: BasketOptions, baskets: int
    ) -> list[str]:
        """The columns of the table layout that only tell the baskets apart. Collective."""
        team, differing, table = self._team, [], self._table
        if baskets < FEWEST_ID_ROWS:
            ids = table.named_counters(table.find_all(scheme.columns, "--columns"))
            return ids if len(ids) < len(scheme.columns) else []
        at_most = team.allreduce(np.array([len(columns[n].text) for n in scheme.columns], np.int64))
        for name, most in zip(scheme.columns, at_most.tolist(), strict=True):
            if not is_id(most, baskets):
                continue
            text, numbers = columns[name].text, columns[name].numbers
            _, distinct = global_numbers(team, keys_of(text))
            span = None if numbers is None else self._span_of_integers(numbers)
            if is_id(distinct, baskets) and (span is not None or numbers is None):
                differing.append(Distinct(name, distinct, span))
        ids = ids_among(differing, how.discretize) if differing else []
        return ids if len(ids) < len(scheme.columns) else []

    def _span_of_integers(self, numbers: Array) -> float | None:
        """How many integers lie from the least to the greatest. None for fractions. Collective."""
        finite = numbers[np.isfinite(numbers)]
        own = [(finite % 1).any(), -finite.min(initial=np.inf), finite.max(initial=-np.inf)]
        has_fractions, below, above = self._team.allreduce(np.array(own), MPI.MAX).tolist()
        return None if has_fractions else below + above + 1

    def _respell(
        self, names: list[str], columns: dict[str, _Values], counts: Callable[[], dict[str, Array]]
    ) -> None:
        """Give the words of the named columns their usual spellings. Collective."""
        table = self._table
        if not (names := [n for n in names if has_folded_values(table, table.find(n, ""))]):
            return
        lengths = [len(columns[name].text) for name in names]
        usual = usual_spellings(
            self._team,
            keys_of(end_to_end([columns[name].text for name in names])),
            lambda: np.concatenate([counts()[name] for name in names]),
            table.options.spelling,
            lambda column: f"the values of {names[column]!r}",
            np.repeat(np.arange(len(names)), lengths),
        )
        if usual is not None:
            text, starts = text_of_keys(usual), offsets_of(lengths).tolist()
            for name, start, length in zip(names, starts, lengths, strict=False):
                columns[name].text = text.slice(start, length)

    def _note_many_values(self, numeric: dict[str, _Values]) -> None:
        own = {name: c.text[: MANY_VALUES + 1].to_pylist() for name, c in numeric.items()}
        everyone = self._team.allgather(own)
        counts = {name: len(set().union(*(each[name] for each in everyone))) for name in numeric}
        note_many_numbers(self._team, [name for name in numeric if counts[name] > MANY_VALUES])

    def _name_items(self, columns: dict[str, _Values], scheme: ItemScheme) -> None:
        numeric, valued = set(scheme.numeric), set(scheme.valued)
        self._items = []
        for name, column in columns.items():
            if name not in valued:  # an id
                self._items.append(np.full(len(column.text), NO_ITEM))
                continue
            choices, values = _values(column, scheme.cuts.get(name), name in numeric)
            numbers = np.full(len(values), NO_ITEM, np.uint32)
            names = Keys.of_texts(f"{name}={value}" for value in values if value)
            numbers[np.flatnonzero(list(map(bool, values)))] = self._numbers.of_names(names)
            self._items.append(numbers[choices])


def _counts(columns: dict[str, _Values], codes: Iterator[Array]) -> dict[str, Array]:
    """For each column, how many of this rank's baskets have each of its values."""
    counts = {name: np.zeros(len(column.text), np.int64) for name, column in columns.items()}
    for block_codes in codes:
        for index, name in enumerate(columns):
            np.add.at(counts[name], block_codes[:, index], 1)
    return counts


def _numbers_of(column: _Values) -> Array:
    assert column.numbers is not None
    return column.numbers


def _values(column: _Values, cuts: list[float] | None, is_numeric: bool) -> tuple[Array, list[str]]:
    """For each distinct cell an index, into the texts that follow `COLUMN=`. "" is no item."""
    each = np.arange(len(column.text))
    if column.numbers is None or not is_numeric:
        return each, column.text.to_pylist()
    if cuts is None:
        return each, list(map(number_spelling, column.text.to_pylist(), column.numbers.tolist()))
    return bins_of(np.array(cuts), column.numbers), [*bin_names(np.array(cuts)), ""]
