"""The itemsets job as a Python function."""

from typing import Any

from mpi4py import MPI

from mpimine.io.files import paths_in
from mpimine.itemsets.driver import run_itemsets
from mpimine.itemsets.result import Itemsets
from mpimine.parallel.team import Team


def frequent_itemsets(
    baskets: Any, min_support: Any = None, *, comm: MPI.Comm | None = None, **options: Any
) -> Itemsets:
    """Find the sets of items that lie together in enough baskets. Collective.

    `baskets` is this rank's own (collections of items, a 0/1 matrix, or a one-hot or long data frame) or a path that
    all ranks read. Give one of `min_support`, `min_count` and `top_k`. The other options are the command's too:
    `target`, `method`, `min_length`, `max_length`, `max_results`, `layout`, `basket_column`, `item_column`, `ignore`,
    and those for reading files.

    >>> baskets = [["bread", "milk"], ["bread", "jam", "milk"], ["jam"]]
    >>> list(frequent_itemsets(baskets, min_support=0.5, target="maximal"))
    [(('jam',), 2), (('milk', 'bread'), 2)]
    """
    with Team(comm) as team:
        team.require_same(path=paths_in(baskets), min_support=min_support, **options)
        return run_itemsets(team, baskets, min_support=min_support, **options)
