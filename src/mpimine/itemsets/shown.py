"""Itemsets as a workbook and a notebook show them."""

from mpimine._io.write.shown import ShownTable, SortKey
from mpimine.itemsets.layout import rows
from mpimine.itemsets.result import Itemsets

# Where the rows have these columns, they are what the user asked about.
ASKED_FOR: list[SortKey] = [("p_difference", "ascending"), ("value", "descending")]
SHARES = ("support", "support_a", "support_b")
SALES_MEANINGS = {
    "value": "what these items earn, in the baskets that have all of them",
    "count_a": "the count in group a, the baskets for which the compared condition holds",
    "count_b": "the count in group b, the rest",
    "support_a": "the support in group a",
    "support_b": "the support in group b",
    "p_difference": "the chance of so large a difference between groups that are alike; among "
    "many rows, some are low by luck",
}
MEANINGS = {
    "count": "the number of baskets that have all of the itemset's items",
    "support": "their share of all baskets",
    **SALES_MEANINGS,
}


def shown_itemsets(result: Itemsets) -> ShownTable:
    """The most frequent first, unless the job sorted them."""
    ranking: list[SortKey] = [*ASKED_FOR, ("count", "descending")]
    return ShownTable(
        rows(result),
        ranking=() if result.sales and result.sales.order else ranking,
        shares=SHARES,
        amounts=["value"],
        spellings={"itemset": result.scheme.readable} if result.scheme.cuts else {},
        meanings=MEANINGS,
    )
