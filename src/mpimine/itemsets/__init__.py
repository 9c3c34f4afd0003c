"""Frequent, closed and maximal itemsets."""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.itemsets.api import apriori, fpgrowth, fpmax, frequent_itemsets
    from mpimine.itemsets.result import Itemsets

__all__ = ["Itemsets", "apriori", "fpgrowth", "fpmax", "frequent_itemsets"]
__getattr__, __dir__ = exports(
    __name__,
    frequent_itemsets="api",
    Itemsets="result",
    apriori="api",
    fpgrowth="api",
    fpmax="api",
)
