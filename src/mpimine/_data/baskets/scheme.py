"""How a table's columns became items, in a form that is saved with a result."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, field
from itertools import compress
from typing import Any

import numpy as np

from mpimine._data.baskets.names import item_name
from mpimine._io.columns.spellings import MISSING, NO_NUMBER, is_number
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError, listed
from mpimine._utils.formatting import condition_text
from mpimine._utils.records import record


@record(frozen=True)
class ItemScheme:
    """The recipe by which new rows give the same items as the mined rows did. Columns go by name.

    The fields are stored as JSON, so their names must stay.
    """

    layout: str | None = None  # None if the input was no table
    basket_columns: tuple[str, ...] = ()
    item_columns: tuple[str, ...] = ()
    item_delimiter: str | None = None
    ignored: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # these and the context give the items COLUMN=value
    context: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()  # those of them in which 1 and 1.0 are one value
    cuts: dict[str, list[float]] = field(default_factory=dict)
    excluded: tuple[str, ...] = ()
    quantity: str | None = None
    is_free_text: bool = False  # the items came from text or a sheet, where spellings vary
    rows: int | None = None  # of the table, with those that were left out
    # For a sample of the baskets, the hash of the id and that of the items, in turn.
    fingerprints: tuple[int, ...] = field(default=(), repr=False)

    def to_json(self) -> str:
        """The scheme as it is stored."""
        return json.dumps(asdict(self), ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> "ItemScheme":
        """The reverse of `to_json`."""
        stored = json.loads(text)
        stored |= {name: tuple(value) for name, value in stored.items() if isinstance(value, list)}
        scheme = cls(**stored)
        if not all((np.diff(cuts) >= 0).all() for cuts in scheme.cuts.values()):
            raise ValueError("its cuts are out of order")
        return scheme

    @property
    def valued(self) -> tuple[str, ...]:
        """All the columns that give items COLUMN=value."""
        return self.columns + self.context

    def is_context(self, names: Sequence[str]) -> Array:
        """Which of the items came from a context column."""
        return _start_with(names, tuple(f"{column}=" for column in self.context))

    def without_context(self, names: Sequence[str]) -> list[str]:
        """Those of the items that came from no context column."""
        return list(compress(names, ~self.is_context(names)))

    def column_of(self, name: str) -> str:
        """The column of an item COLUMN=value, and "" for any other item."""
        if "=" not in name:
            return ""
        return next((column for column in self.valued if name.startswith(f"{column}=")), "")

    def readable(self, name: str) -> str:
        """An item for people to read: a bin is `age < 45`, and any other item stays as it is."""
        column, _, value = name.rpartition("=")
        return (column in self.cuts and condition_text(column, value)) or name

    def of_column(self, names: Sequence[str], column: str | int) -> Array:
        """Which of the items came from the column that `--consequent-column` names."""
        known = self.valued + self.item_columns
        close = [name for name in known if name.casefold() == str(column).strip().casefold()]
        name = close[0] if len(close) == 1 else str(column)
        if name in self.context:
            raise UserError(
                f"--consequent-column: {name!r} is also a --context, whose items stand only on a "
                "rule's left; leave it out of one"
            )
        if self.layout == "onehot" and name in self.item_columns:
            return np.array([item == name for item in names], bool)
        if self.item_columns == (name,):
            return ~self.is_context(names)
        chosen = _start_with(names, (f"{name}=",))  # also where the input spells its items so
        if name not in self.columns and not chosen.any():
            offered = (
                f"pick one of {listed(self.columns)}" if self.columns else "use --layout table"
            )
            raise UserError(f"--consequent-column: no item is a value of {name!r}; {offered}")
        return chosen

    def items_of(self, cells: Mapping[Any, Any]) -> list[str]:
        """The items COLUMN=value of one row. A missing cell gives none."""
        names = []
        for column, cell in cells.items():
            if value := self._value_name(str(column).strip(), cell):
                names.append(f"{str(column).strip()}={value}")
        return names

    def _value_name(self, column: str, cell: Any) -> str:
        text = str(cell).lower() if isinstance(cell, bool | np.bool_) else item_name(cell)
        if text in MISSING or (column in self.cuts and text in NO_NUMBER):
            return ""
        number = float(text.replace(",", ".")) if is_number(text) else np.nan
        if column not in self.cuts:
            return number_spelling(text, number) if column in self.numeric else text
        if np.isnan(number):
            raise UserError(f"{column!r} was cut into bins, and {text!r} is not a number")
        from mpimine._data.tables.bins import bin_names, bins_of

        cuts = np.array(self.cuts[column])
        return bin_names(cuts)[int(bins_of(cuts, np.array(number)))]


def number_spelling(text: str, number: float) -> str:
    """One spelling for 1, 1.0 and 1,00, and for 0 and -0. Plain digits, such as 007, stay."""
    is_plain = text.isdecimal() or (text.removeprefix("-").isdecimal() and number != 0)
    if is_plain or number != number:
        return text
    return str(int(number)) if number.is_integer() and abs(number) < 2**64 else repr(number)


def _start_with(names: Sequence[str], prefixes: tuple[str, ...]) -> Array:
    if not prefixes:
        return np.zeros(len(names), bool)
    return np.array([name.startswith(prefixes) for name in names], bool)
