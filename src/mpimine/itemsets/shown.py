"""Itemsets as a workbook and a notebook show them."""

from mpimine._io.write.shown import ShownTable, SortKey
from mpimine.itemsets.layout import rows
from mpimine.itemsets.result import Itemsets

# Where the rows have these columns, they are what the user asked about.
ASKED_FOR: list[SortKey] = [("p_difference", "ascending"), ("value", "descending")]
SHARES = ("support", "support_a", "support_b")
MEANINGS = {
    "count": "the number of baskets that have all of the itemset's items",
    "support": "their share of all baskets",
}


def shown_itemsets(result: Itemsets) -> ShownTable:
    """The most frequent first, unless the job sorted them."""
    ranking: list[SortKey] = [*ASKED_FOR, ("count", "descending")]
    return ShownTable(
        rows(result),
        ranking=() if result.parameters.get("sort") else ranking,
        shares=SHARES,
        spellings={"itemset": result.scheme.readable} if result.scheme.cuts else {},
        meanings=MEANINGS,
    )
