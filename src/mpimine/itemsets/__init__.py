"""Frequent, closed and maximal itemsets.

An itemset is *frequent* if at least `min_count` baskets hold all of its items. Start at
`driver.py`, which has the steps. `algorithm` spreads the search over the ranks, and `kernels` has
the search itself. `result.py` and `layout.py` have the answer, in memory and as it is stored.
`sales_driver.py` and `second_pass.py` have the further steps of `--price` and `--compare`, and
`sales.py` has the columns that those add.
"""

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
