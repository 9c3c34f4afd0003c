"""What `--price` and `--compare` add to itemsets: their columns, and their part of the summary."""

from collections.abc import Iterator
from dataclasses import field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from mpimine._mpi.team import Team
from mpimine._native.keys import DistinctRows
from mpimine._utils.arrays import Array
from mpimine._utils.formatting import counted
from mpimine._utils.records import record
from mpimine.itemsets.algorithm.trie import SpelledSets, Trie
from mpimine.itemsets.kernels._fisher import log_p_two_sided

SHOWN_LEADERS = 10
COMPARED = ("count_a", "count_b", "support_a", "support_b", "p_difference")
FACTS = ("total_value", "transactions_a", "min_count_a", "min_count_b", "order")


class Leader(NamedTuple):
    """One of the first itemsets by value or by difference."""

    key: float  # lowest for the first
    items: list[int]
    columns: dict[str, Any]  # its count, and what `Sales.columns` gives


@record
class Sales:
    """The values of a result's itemsets, their counts in group a, or both."""

    transactions: int
    values: Array | None = None  # (this rank's itemsets,), as is `counts_a`
    item_values: Array | None = None  # (frequent items,)
    total_value: float | None = None  # of all items in all baskets
    counts_a: Array | None = None
    log_p_values: Array | None = None  # kept from sorting, since they take time
    transactions_a: int | None = None
    min_count_a: int | None = None  # None for a recommender, whose threshold is for all baskets
    min_count_b: int | None = None
    order: str | None = None  # the column that the itemsets are sorted by; None for the trie's
    leaders: dict[str, list[Leader]] = field(default_factory=dict)  # by column

    def facts(self) -> dict[str, Any]:
        """The single facts that are known, as they are stored."""
        return {name: fact for name in FACTS if (fact := getattr(self, name)) is not None}

    def summary(self) -> dict[str, Any]:
        """What `--json` adds."""
        facts = {name: fact for name, fact in self.facts().items() if name != "order"}
        if self.transactions_a is not None:
            facts["transactions_b"] = self.transactions - self.transactions_a
        return facts

    @property
    def orders(self) -> list[str]:
        """The columns that the itemsets could be sorted by."""
        known = {"value": self.values, "p_difference": self.counts_a}
        return [name for name, column in known.items() if column is not None]

    def columns(self, rows: slice | Array, counts: Array) -> dict[str, Array]:
        """The further columns of some of this rank's itemsets, which have these counts."""
        columns = {} if self.values is None else {"value": self.values[rows]}
        if self.counts_a is not None:
            in_a, of_a, in_b, of_b = self._table(rows, counts)
            p_values = np.exp(self.sort_key("p_difference", rows, counts))
            columns |= zip(COMPARED, (in_a, in_b, in_a / of_a, in_b / of_b, p_values), strict=True)
        return columns

    def sort_key(self, name: str, rows: slice | Array, counts: Array) -> Array:
        """Lowest for the first itemsets. It also tells apart p-values too small for a float."""
        if name == "p_difference" and self.log_p_values is not None:
            return self.log_p_values[rows]
        if name == "p_difference":
            return log_p_differences(*self._table(rows, counts))
        assert self.values is not None
        return -self.values[rows]

    def _table(self, rows: slice | Array, counts: Array) -> tuple[Array, int, Array, int]:
        assert self.counts_a is not None and self.transactions_a is not None
        in_a = self.counts_a[rows].astype(np.int64)
        return in_a, self.transactions_a, counts - in_a, self.transactions - self.transactions_a

    def find_leaders(self, team: Team, trie: Trie) -> None:
        """Single items lead by value only if there is nothing else. Collective."""
        for name in self.orders:
            shortest = 2 if name == "value" and trie.by_length[2:].any() else 1
            own: list[Leader] = []
            for rows, block in numbered_blocks(trie):
                own = _first([*own, *self._best(name, rows.start, block, shortest)])
                if name == self.order and len(own) == SHOWN_LEADERS:
                    break
            self.leaders[name] = _first(list(chain.from_iterable(team.allgather(own))))

    def _best(self, name: str, first: int, block: SpelledSets, shortest: int) -> Iterator[Leader]:
        offsets, items, counts = block
        sets = np.flatnonzero(np.diff(offsets) >= shortest)
        sets = sets[:SHOWN_LEADERS] if name == self.order else sets
        keys = self.sort_key(name, first + sets, counts[sets])
        best = np.argsort(keys, kind="stable")[:SHOWN_LEADERS]
        sets = sets[best]
        columns = {"count": counts[sets], **self.columns(first + sets, counts[sets])}
        for place, (key, at) in enumerate(zip(keys[best].tolist(), sets.tolist(), strict=True)):
            cells = {column: cells[place].item() for column, cells in columns.items()}
            yield Leader(key, items[offsets[at] : offsets[at + 1]].tolist(), cells)

    def heading(self, condition: str | None) -> list[str]:
        """Lines on all baskets, for the summary."""
        lines = [] if self.total_value is None else [f"Total value: {self.total_value:,.2f}"]
        if self.transactions_a is not None:
            lines.append(
                f"Group a ({condition}): {counted(self.transactions_a, 'transaction')}; "
                f"group b (the rest): {self.transactions - self.transactions_a:,}"
            )
        return lines


def _first(leaders: list[Leader]) -> list[Leader]:
    return sorted(leaders, key=lambda leader: leader.key)[:SHOWN_LEADERS]


def numbered_blocks(trie: Trie, dtype: Any = np.uint32) -> Iterator[tuple[slice, SpelledSets]]:
    """`trie.blocks`, each with its rows among this rank's itemsets."""
    start = 0
    for block in trie.blocks(dtype):
        yield slice(start, start + len(block.counts)), block
        start += len(block.counts)


def log_p_differences(in_a: Array, of_a: Array | int, in_b: Array, of_b: Array | int) -> Array:
    """The logarithm of Fisher's two-sided p-value, for `in_a / of_a` against `in_b / of_b`."""
    tables = np.empty((len(in_a), 4), np.uint32)
    for column, counts in enumerate([in_a, of_a, in_b, of_b]):
        tables[:, column] = counts
    distinct = DistinctRows(np.uint32, 4)  # since small counts come again and again
    numbers = distinct.add(tables)
    return log_p_two_sided(distinct.rows())[numbers]


def shown_cell(column: str, number: float) -> str:
    """One of the columns of this module, or a rule's like it, as a summary prints it."""
    if number != number:
        return "-"
    if column == "p_difference":
        return f"{number:.2g}" if number >= 1e-300 else "<1e-300"
    if column == "value":
        return f"{number:,.2f}"
    return f"{number:,}" if "count" in column else f"{number:.2%}"
