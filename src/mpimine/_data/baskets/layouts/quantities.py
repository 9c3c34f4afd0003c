"""The quantity of each row: `--quantity`, or a column that looks like one and may show returns."""

import numpy as np

from mpimine._data.baskets.scheme import ItemScheme
from mpimine._io.columns.schema import Column
from mpimine._io.columns.spellings import NO_NUMBER
from mpimine._io.diagnostics.basket_items import judge_returns
from mpimine._io.table import Table
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

_DIGITS = r"[0-9.,' ]*[1-9][0-9.,' ]*"
# Ledgers also write a negative number as (3) and as 3-.
_MINUS = "[-\N{MINUS SIGN}]"
NEGATIVE = rf"{_MINUS}{_DIGITS}(?:[eE][-+]?[0-9]+)?|\({_DIGITS}\)|{_DIGITS}{_MINUS}"


class Quantities:
    """Says which rows count, or else counts the negative cells of the `watched` columns."""

    def __init__(self, table: Table, scheme: ItemScheme, watched: list[int]) -> None:
        self._table = table
        self._scheme = scheme
        named = [] if scheme.quantity is None else [table.find(scheme.quantity, "--quantity")]
        self.columns = named or watched
        table.require_readable(self.columns)
        self._odd_rows = np.zeros(len(self.columns), np.int64)  # left out, or else negative

    def counting(self, cells: list[Column]) -> Array | None:
        """Which rows count, given their cells in `columns`. None is all."""
        if self._scheme.quantity is None:
            self._odd_rows += np.array([_are_negative(own).sum() for own in cells], np.int64)
            return None
        counts = self._are_positive(cells[0])
        self._odd_rows += np.count_nonzero(~counts)
        return counts

    def _are_positive(self, cells: Column) -> Array:
        if isinstance(cells, np.ndarray):
            return cells > 0
        from mpimine._io.columns.strings import as_text, is_among
        from mpimine._io.parse.numbers import NumberReader

        text = as_text(cells)
        numbers, wrong = NumberReader(self._table).parse(text)
        if (
            wrong.any()
            and (wrong := wrong & ~is_among(text, NO_NUMBER) & ~_are_negative(text)).any()
        ):
            raise UserError(
                f"--quantity: column {self._scheme.quantity!r} of {self._table.where} holds "
                f"{text[int(wrong.argmax())].as_py()!r}, which is no number; name it in "
                "--missing-words, or give --decimal if it groups thousands"
            )
        return numbers > 0

    def settle(self, team: Team) -> None:
        """Once all rows are read: tell what was seen. Collective."""
        if not self.columns:
            return
        numbering = self._table.numbering
        for column, rows in zip(self.columns, team.allreduce(self._odd_rows).tolist(), strict=True):
            name = self._table.names[column]
            if rows and self._scheme.quantity is None:
                judge_returns(team, name, rows, self._scheme.ignored)
            elif rows == numbering.total - numbering.filtered:
                raise UserError(
                    f"--quantity: no row of {self._table.where} has a positive {name!r}"
                )
            elif rows:
                team.note(f"left out {rows:,} row(s) in which {name!r} isn't positive")


def _are_negative(cells: Column) -> Array:
    if isinstance(cells, np.ndarray):
        return cells < 0
    from mpimine._io.columns.strings import as_text, keys_of, matches

    text = as_text(cells)
    keys = keys_of(text)
    negative = np.zeros(len(text), bool)
    # Regular expressions are slow, so only the cells with a sign's first byte try it.
    signs = np.flatnonzero((keys.data == ord("-")) | (keys.data == ord("(")) | (keys.data >= 128))
    if len(signs):
        rows = np.searchsorted(keys.offsets, signs, "right") - 1
        negative[rows] = matches(text.take(rows), NEGATIVE)
    return negative
