"""Frequent, closed and maximal itemsets."""

from typing import TYPE_CHECKING

from mpimine._utils.lazy import exports

if TYPE_CHECKING:
    from mpimine.itemsets.api import frequent_itemsets
    from mpimine.itemsets.mlxtend_names import apriori, fpgrowth, fpmax
    from mpimine.itemsets.result import Itemsets

__all__ = ["Itemsets", "apriori", "fpgrowth", "fpmax", "frequent_itemsets"]
__getattr__, __dir__ = exports(
    __name__,
    frequent_itemsets="api",
    Itemsets="result",
    apriori="mlxtend_names",
    fpgrowth="mlxtend_names",
    fpmax="mlxtend_names",
)
