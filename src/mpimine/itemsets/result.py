"""The result of the itemsets job, and its printed summary."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from mpi4py import MPI

from mpimine._data.baskets.scheme import ItemScheme
from mpimine._framework.results import Result
from mpimine._mpi.shuffle import send_to
from mpimine._mpi.team import Team
from mpimine._native._objects import frozensets
from mpimine._utils.arrays import Array, pieces_of
from mpimine._utils.formatting import aligned, counted, in_words, percent
from mpimine.itemsets.algorithm.trie import Trie

if TYPE_CHECKING:
    import pandas as pd

    from mpimine.itemsets.sales import Sales


SHOWN_ITEMSETS = 10  # itemsets in the summary
SHOWN_ITEMS = 12  # items of each
TOTALS = ("transactions", "items", "min_count", "method", "candidates", "advice")


@dataclass(repr=False, eq=False)
class Itemsets(Result):
    """Itemsets with their counts.

    They stay spread over the ranks; `len` and the other totals are the same on all.
    Iterating gives this rank's own, each as a tuple of items and a count.

    Attributes
    ----------
    transactions : int
        The number of baskets.
    items : int
        The number of distinct items in them.
    min_count : int
        The least count, however it was asked for.
    item_names : list of str
        The frequent items, the most frequent first.
    descriptions : list of str
        With `item_names=`, what each of those is shown as; else it is empty.
    item_counts : ndarray of shape (len(item_names),)
        The count of each.
    method : str
        The one that ran: "son" or "prefix".
    candidates : int or None
        How many itemsets SON counted.
    advice : str or None
        For an empty answer, the options that would give one.
    filtered : int or None
        How many rows `where` left out.
    scheme : ItemScheme
        How the input's columns became items, with the `cuts` of numeric ones.
    parameters : dict
        The options of the job.

    Examples
    --------
    >>> from mpimine.itemsets import frequent_itemsets
    >>> found = frequent_itemsets([["tea", "jam"], ["tea"], ["tea", "jam"]], min_count=2)
    >>> list(found)
    [(('tea',), 3), (('jam',), 2), (('jam', 'tea'), 2)]
    >>> found.to_pandas().columns.tolist()
    ['support', 'itemsets']
    >>> found.totals()["transactions"]
    3
    """

    job = "itemsets"

    comm: MPI.Comm
    trie: Trie
    item_names: list[str]
    item_counts: Array
    parameters: dict[str, Any]
    transactions: int
    items: int
    min_count: int
    method: str
    candidates: int | None
    advice: str | None
    originals: dict[str, Any] = field(default_factory=dict)  # the caller's objects, by name
    top: list[tuple[int, list[int]]] = field(default_factory=list)  # from `top_itemsets`
    scheme: ItemScheme = field(default_factory=ItemScheme)
    filtered: int | None = None
    descriptions: list[str] = field(default_factory=list)
    sales: "Sales | None" = None  # with --price or --compare

    @classmethod
    def of(
        cls,
        team: Team,
        trie: Trie,
        names: list[str],
        counts: Array,
        parameters: dict[str, Any],
        **totals: Any,
    ) -> "Itemsets":
        """Complete a result from each rank's trie. `totals` are the other fields. Collective."""
        top = top_itemsets(team, trie)
        return cls(team.comm, trie, names, counts, parameters, top=top, **totals)

    def __len__(self) -> int:
        return self.trie.total

    def __iter__(self) -> Iterator[tuple[tuple[Any, ...], int]]:
        """This rank's own itemsets, each with its count."""
        labels = self.labels()
        for block in self.trie.blocks():
            itemsets = map(tuple, pieces_of(labels[block.items].tolist(), block.offsets))
            yield from zip(itemsets, block.counts.tolist(), strict=True)

    @property
    def shown_names(self) -> list[str]:
        """What each frequent item is called in any output."""
        return self.descriptions or self.item_names

    def labels(self) -> Array:
        """The items as the caller gave them, or else their descriptions."""
        if self.descriptions:
            return np.array(self.descriptions, object)
        return np.fromiter((self.originals.get(name, name) for name in self.item_names), object)

    def to_pandas(self) -> "pd.DataFrame":
        """All itemsets on rank 0, and none elsewhere. Collective.

        The columns are mlxtend's: `support`, and `itemsets`, each a frozenset. Those of `price`
        and `compare` follow.
        """
        import pandas as pd

        with Team(self.comm) as team:
            trie = Trie(Team(MPI.COMM_SELF), send_to(team, self.trie.records))
            more = self.sales.columns(slice(None), self.trie.counts()) if self.sales else {}
            more = {name: send_to(team, column) for name, column in more.items()}
        labels = self.labels()
        sets = np.concatenate([frozensets(labels, b.offsets, b.items) for b in trie.blocks()])
        supports = trie.counts() / self.transactions
        frame = pd.DataFrame({"support": supports, "itemsets": sets, **more})
        frame.attrs["num_itemsets"] = self.transactions  # mlxtend's name; rules need it
        return frame

    def totals(self) -> dict[str, Any]:
        """The single facts that a saved result keeps."""
        optional = {
            "filtered": self.filtered,
            "scheme": None if self.scheme == ItemScheme() else self.scheme.to_json(),
            "sales": self.sales and self.sales.facts(),
        }
        present = {name: fact for name, fact in optional.items() if fact is not None}
        return {name: getattr(self, name) for name in TOTALS} | present

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        facts = {name: getattr(self, name) for name in (*TOTALS, "filtered")}
        if cuts := self.scheme.cuts:  # JSON has no infinity
            facts["cuts"] = {name: np.nan_to_num(at).tolist() for name, at in cuts.items()}
        known = {name: value for name, value in facts.items() if value is not None}
        by_length = np.trim_zeros(self.trie.by_length[1:], "b").tolist()
        return {
            **known,
            "target": self.parameters["target"],
            "itemsets": len(self),
            "by_length": by_length,
            **(self.sales.summary() if self.sales else {}),
        }

    def spell(self, items: list[int]) -> str:
        """The names of numbered items, cut short to fit a line."""
        names = [self.shown_names[item] for item in items[:SHOWN_ITEMS]]
        return ", ".join(names if len(items) <= SHOWN_ITEMS else [*names, "..."])


def top_itemsets(team: Team, trie: Trie) -> list[tuple[int, list[int]]]:
    """The count and items of the most frequent itemsets of all ranks. Collective."""
    from_all_ranks = chain.from_iterable(team.allgather(trie.top(SHOWN_ITEMSETS)))
    return sorted(from_all_ranks, key=lambda found: -found[0])[:SHOWN_ITEMSETS]


def describe(result: Itemsets) -> str:
    """The readable summary."""
    if not len(result):
        return "\n".join([*heading(result), result.advice or ""])
    by_length = enumerate(result.trie.by_length.tolist())
    lengths = ", ".join(f"{length}: {sets:,}" for length, sets in by_length if sets)
    if result.sales:
        return "\n".join([*heading(result), f"By length: {lengths}", *_sales_tables(result)])
    rows = [
        [result.spell(items), f"{count:,}", f"{count / result.transactions:.4g}"]
        for count, items in result.top
    ]
    has_combinations = result.trie.by_length[2:].any()
    title = "most frequent combinations" if has_combinations else "most frequent"
    table = aligned([title, "count", "support"], rows)
    return "\n".join([*heading(result), f"By length: {lengths}", *table])


def finding(result: Itemsets) -> str:
    """What earns or differs most; or else the most frequent combination, and the total."""
    noun = basket_noun(result.scheme)
    baskets, least = counted(result.transactions, noun), counted(result.min_count, noun)
    if not result.top:
        return f"No itemset that fits the options is in {least} or more, of {baskets}."
    if result.sales:
        return " ".join(sales_findings(result, result.sales.orders))
    count, items = result.top[0]
    names = _in_words(result, items)
    target = result.parameters["target"]
    kind = f"{target} itemset" if target in ("closed", "maximal") else "itemset"
    return (
        f"The most common {'combination' if len(items) > 1 else 'item'} that was found is {names}, "
        f"in {count:,} of {baskets} ({percent(count / result.transactions)}). "
        f"The result has {counted(len(result), kind)}, each in at least {least}."
    )


def sales_findings(result: Itemsets, orders: list[str]) -> Iterator[str]:
    """A sentence on the first itemset in each of these orders."""
    assert result.sales
    noun = basket_noun(result.scheme)
    for order in orders:
        for _, items, cells in result.sales.leaders[order][:1]:
            kind, names = "combination" if len(items) > 1 else "item", _in_words(result, items)
            if order == "value":
                yield (
                    f"The {kind} that earns most is {names}: {cells['value']:,.2f} in "
                    f"{counted(cells['count'], noun)}, of {result.sales.total_value:,.2f} in all."
                )
            else:
                yield (
                    f"The clearest difference is in {names}: in {percent(cells['support_a'])} of "
                    f"the {noun}s with {result.parameters['compare']}, and in "
                    f"{percent(cells['support_b'])} of the rest."
                )


def _in_words(result: Itemsets, items: list[int]) -> str:
    return in_words([result.scheme.readable(result.shown_names[item]) for item in items])


def basket_noun(scheme: ItemScheme) -> str:
    """What a reader would call one transaction."""
    return "row" if scheme.layout == "table" else "basket"


def _sales_tables(result: Itemsets) -> list[str]:
    """What earns most, and what differs most."""
    from mpimine.itemsets.sales import COMPARED, shown_cell

    assert result.sales
    lines = []
    for order, leaders in result.sales.leaders.items():
        title, columns = "differs most", list(COMPARED)
        if order == "value":
            title = "combinations that earn most" if len(leaders[0].items) > 1 else "earns most"
            columns = ["value", "count"]
        rows = [
            [result.spell(items), *(shown_cell(name, cells[name]) for name in columns)]
            for _, items, cells in leaders
        ]
        lines += aligned([title, *(name.replace("_", " ") for name in columns)], rows)
    return lines


def heading(result: Itemsets) -> list[str]:
    """The first lines of the summary: what was read, and how many itemsets it has."""
    method = result.method
    if result.candidates is not None:
        method += f", {counted(result.candidates, 'candidate')}"
    itemsets = counted(len(result), f"{result.parameters['target']} itemset")
    read = f"{counted(result.transactions, 'transaction')}, {counted(result.items, 'item')}"
    if result.filtered:
        read += f"; {counted(result.filtered, 'row')} filtered out"
    sales, least = result.sales, f"{result.min_count:,} or more"
    if sales and sales.min_count_a:
        least = f"{sales.min_count_a:,} or more in group a, or {sales.min_count_b:,} in group b"
    return [
        read,
        *(sales.heading(result.parameters.get("compare")) if sales else []),
        f"{itemsets} at a count of {least} (method: {method})",
    ]
