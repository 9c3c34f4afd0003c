"""Read two further columns of the long layout: the rows' prices, and their items' descriptions.

A row's value, its price times its quantity, becomes an *amount*: a whole number of millionths.
Sums of amounts are exact, so they depend neither on the ranks nor on the passes.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mpimine._data.baskets.names import NO_ITEM, ItemNumbers
from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.schema import Column
from mpimine._io.columns.spellings import MISSING, NO_NUMBER
from mpimine._io.columns.strings import as_text, is_among, keys_of
from mpimine._io.limits import require_distinct_to_fit
from mpimine._io.parse.numbers import NumberReader
from mpimine._io.table import Table
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows, Keys, Vocabulary
from mpimine._utils.ambiguity import reading
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, listed

DECIMALS = 6
MOST_ROW_VALUE = 9e12  # whose millionths fit in 63 bits
ONLY_CENTS_FROM = 1e8  # where a float's further digits begin to be noise
PAIR_BYTES = 300  # of an item and one of its descriptions, as Python holds them

_BLANK = r"[\s\x{a0}\x{202f}]*"
_CURRENCY = r"[A-Z]{0,3}\p{Sc}|[A-Z]{3}|[Kk]r\.?|Fr\.?|Rs\.?|Rp|RM|R|zł|Kč|Ft|lei|円|元"
_MINUS = "[-\N{MINUS SIGN}]"
# As in £2.55, -$3, 2,55 €, EUR 2.55 and, in ledgers, (2.55) and 2.55-.
MONEY = (
    rf"^(?P<open>\()?(?P<minus>{_MINUS})?{_BLANK}(?P<before>{_CURRENCY})?{_BLANK}"
    rf"(?P<inner>{_MINUS})?(?P<number>\+?[.,]?[0-9](?:.*[0-9])?)(?:[.,]--?|[.,])?{_BLANK}"
    rf"(?P<after>{_CURRENCY})?(?P<last>{_MINUS})?(?P<close>\))?$"
)
SIGN_OF_CODE = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"}


class Prices:
    """Makes the rows' amounts. After `finish`, each is a multiple of `unit`.

    The sum of any amounts, divided by `unit`, fits in 63 bits.
    """

    def __init__(
        self, table: Table, scheme: ItemScheme, name: str | int, suspected: list[int]
    ) -> None:
        """The `suspected` columns are named like quantities, though no option names them."""
        self.column = table.find(name, "--price")
        self._table, self._name, self._quantity = table, table.names[self.column], scheme.quantity
        if self._name in (*scheme.basket_columns, *scheme.item_columns):
            raise UserError(f"--price: {self._name!r} names the baskets or the items; name another")
        self._unused = [table.names[column] for column in suspected]
        self._reader, self.quantity_reader = NumberReader(table), NumberReader(table)
        self._currencies: set[str] = set()
        self._rows: Counter[str] = Counter()  # by what is odd about them
        self._size = 0  # the sum of the amounts without their signs
        self.unit = 10**DECIMALS

    def amounts(self, cells: Column, quantities: Array | None, lengths: Array) -> Array:
        """An amount for each row that has an item, as `lengths` says. A missing price gives 0."""
        prices = self._parsed(cells)
        counts = lengths > 0 if quantities is None else (lengths > 0) & (quantities > 0)
        with np.errstate(over="ignore", invalid="ignore"):
            values = prices if quantities is None else prices * _as_written(quantities)
        is_priced = counts & ~np.isnan(prices)
        values = np.where(is_priced, values, 0)
        largest = np.abs(values).max(initial=0)
        if not largest < MOST_ROW_VALUE:
            raise UserError(
                f"--price: a row of {self._table.where} has a value over {MOST_ROW_VALUE:,.0f}, "
                f"the limit; mend it, or give {self._name!r} in a larger unit"
            )
        millionths = values * 10**DECIMALS
        amounts = np.rint(millionths).astype(np.int64)
        if largest >= ONLY_CENTS_FROM:
            cents = np.rint(values * 100).astype(np.int64) * 10 ** (DECIMALS - 2)
            amounts = np.where(np.abs(values) < ONLY_CENTS_FROM, amounts, cents)
        errors = np.abs(millionths - amounts)
        sizes = np.abs(amounts)
        self._rows.update(
            priced=int(np.count_nonzero(is_priced)),
            missing=int(np.count_nonzero(counts & ~is_priced)),
            negative=int(np.count_nonzero(amounts < 0)),
            rounded=int(np.count_nonzero(errors > 1e-14 * sizes)),
        )
        self._size += (int((sizes >> 32).sum()) << 32) + int((sizes & 0xFFFFFFFF).sum())
        while self.unit > 1 and (sizes // self.unit * self.unit != sizes).any():
            self.unit //= 10
        return amounts if lengths.all() else amounts[lengths > 0]

    def _parsed(self, cells: Column) -> Array:
        if isinstance(cells, np.ndarray):
            return _as_written(cells)
        text = as_text(cells)
        data = keys_of(text).data
        if ord(",") <= data.min(initial=ord("0")) and data.max(initial=0) <= ord("9"):
            numbers, wrong = self._reader.read(text)
            if not wrong.any():
                return numbers
        coded = text.dictionary_encode()  # patterns are slow, and prices repeat
        return self._of_money(coded.dictionary)[coded.indices.to_numpy()]

    def _of_money(self, text: pa.Array) -> Array:
        found = pc.extract_regex(text, MONEY)

        def part(name: str) -> pa.Array:
            return pc.struct_field(found, name).fill_null("")

        def has(name: str) -> Array:
            return pc.binary_length(part(name)).to_numpy() > 0

        numbers, wrong = self._reader.read(part("number"))
        signs = sum(has(name).astype(int) for name in ("open", "minus", "inner", "last"))
        wrong = wrong | (signs > 1) | (has("open") != has("close"))
        wrong |= ~has("number") & ~is_among(text, MISSING + NO_NUMBER)
        if wrong.any():
            raise UserError(
                f"--price: column {self._name!r} of {self._table.where} holds "
                f"{text[int(wrong.argmax())].as_py()!r}, which is not a price; name it in "
                "--missing-words, or give --decimal if it groups thousands"
            )
        for name in ("before", "after"):
            self._currencies.update(filter(None, part(name).unique().to_pylist()))
        return np.where(signs > 0, -numbers, numbers)

    def finish(self, team: Team) -> None:
        """Once all rows are read: agree on the unit, and tell what was odd. Collective."""
        name, where = self._name, self._table.where
        for column, reader in [(name, self._reader), (self._quantity, self.quantity_reader)]:
            if ambiguity := reader.ambiguity(team.allgather(reader.marks)):
                raise UserError(f"in column {column!r} of {where}, {ambiguity}")
        own = self._rows, self._currencies, self._size, self.unit
        all_rows, all_currencies, sizes, units = zip(*team.allgather(own), strict=True)
        rows, self.unit = sum(all_rows, Counter[str]()), min(units)
        currencies = sorted({SIGN_OF_CODE.get(each, each) for each in set().union(*all_currencies)})
        if len(currencies) > 1:
            raise UserError(
                f"--price: column {name!r} of {where} has prices in {listed(currencies)}, which "
                "can't be added; convert them to one currency, or pick rows with --where"
            )
        if sum(sizes) // self.unit >= 2**63:
            raise UserError(
                f"--price: the values in {where} add up to more than 18 digits; round the prices, "
                f"or give {name!r} in a larger unit"
            )
        if rows["missing"] and not rows["priced"]:
            raise UserError(f"--price: no row of {where} has a price in {name!r}")
        if currencies:
            team.note(f"read {name!r} as prices in {currencies[0]}")
        if rows["missing"]:
            team.note(
                f"{rows['missing']:,} row(s) have no price in {name!r}; their items count, with "
                "no value",
                reading("to leave those rows out", where=f"{name} != NA"),
            )
        if rows["negative"]:
            team.note(
                f"{rows['negative']:,} row(s) have a negative {name!r}, and lower the value",
                reading("to leave those rows out", where=f"{name} >= 0"),
            )
        if rows["rounded"]:
            team.note(
                f"rounded the value of {rows['rounded']:,} row(s) to {DECIMALS} decimals, or to 2 "
                f"from {ONLY_CENTS_FROM:,.0f} on, so that sums are exact"
            )
        if self._unused:
            team.note(
                f"a row's value is its {name!r} alone",
                reading(f"to multiply it by {self._unused[0]!r}", quantity=self._unused[0]),
            )


def _as_written(numbers: Array) -> Array:
    """As float64. A float32 goes by way of text, so that it is the 2.55 that it was meant to be."""
    if numbers.dtype.kind != "f" or numbers.itemsize >= 8:
        return numbers.astype(np.float64, copy=False)
    distinct, places = np.unique(numbers, return_inverse=True)
    return distinct.astype(str).astype(np.float64)[places]


class Descriptions:
    """Counts the rows of each item with each description, for `--item-names`."""

    def __init__(self, team: Team, table: Table, name: str | int) -> None:
        self.column = table.find(name, "--item-names")
        table.use_spellings([self.column])
        self._team, self._what = team, f"the distinct values of {table.names[self.column]!r}"
        self._texts, self._pairs = Vocabulary(), DistinctRows(np.uint32, 2)
        self._counts = np.zeros(0, np.int64)  # by pair
        self._items = Keys.of_texts([])  # by pair

    def add(self, cells: Column, is_counted: Array | None, lengths: Array, items: Array) -> None:
        """Count some rows. Those with a length of 1 have the `items`, and the others have none."""
        pairs = np.column_stack([items, self._texts.add(keys_of(as_text(cells)))[lengths > 0]])
        numbers = self._pairs.add(pairs if is_counted is None else pairs[is_counted[lengths > 0]])
        if len(self._pairs) > len(self._counts):
            self._counts = np.pad(self._counts, (0, len(self._pairs)))
        np.add.at(self._counts, numbers, 1)
        require_distinct_to_fit(self._team.workspace, [self._texts], self._what)

    def name_items(self, numbers: ItemNumbers) -> None:
        """Call it after the last row, while the items still have the numbers that `add` got."""
        self._items = numbers.names().take(self._pairs.rows()[:, 0].copy())

    def shown_names(self, read: ItemNumbers, final: Array, names: Sequence[str]) -> list[str]:
        """What each of the `names` is shown as. No two are alike. Collective.

        `final` has the index among the `names` of each of the `read` numbers.
        """
        team = self._team
        hint = "name a column with fewer values in --item-names"
        team.workspace.require(team.max(len(self._pairs)) * PAIR_BYTES, self._what, hint)
        items = final[read.of_names(self._items)].tolist()
        texts = self._texts.keys().take(self._pairs.rows()[:, 1].copy()).texts()
        own: Counter[tuple[int, str]] = Counter()
        for item, text, rows in zip(items, texts, self._counts.tolist(), strict=False):
            if item != NO_ITEM and text not in MISSING + NO_NUMBER:
                own[item, " ".join(text.split())] += rows
        counts = fold(team, own, Counter.__add__)
        shown = list(names)
        # The last one stays: the most frequent, and of equals the first in the alphabet.
        for item, text in sorted(sorted(counts, reverse=True), key=counts.__getitem__):
            shown[item] = text
        return told_apart(shown, names)


def told_apart(shown: list[str], names: Sequence[str]) -> list[str]:
    """Add an item's name to a description that is another item's description or name too."""
    known = set(names)
    while True:
        uses = Counter(shown)
        apart = [
            f"{text} ({name})" if text != name and (uses[text] > 1 or text in known) else text
            for text, name in zip(shown, names, strict=True)
        ]
        if apart == shown:
            return shown
        shown = apart
