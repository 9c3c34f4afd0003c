"""Choose a support for a job that was given none: as low as a bounded number of itemsets allows."""

from math import isqrt

import numpy as np

from mpimine._mpi.team import Team
from mpimine.itemsets.algorithm.baskets import ItemCounts, keep_frequent
from mpimine.itemsets.algorithm.methods import by_prefix_if_possible
from mpimine.itemsets.algorithm.search import LimitPassed, Query
from mpimine.itemsets.algorithm.trie import Trie
from mpimine.rules.algorithm.filters import ItemConstraints
from mpimine.rules.options import RuleOptions

NEAR_ENOUGH = 1 / 2  # of the limit on itemsets


def lowest_count(
    team: Team, counted: ItemCounts, options: RuleOptions, floor: int, most_itemsets: int
) -> int:
    """A count from `floor` up that gives nearly `most_itemsets`, and no more. Collective.

    Only itemsets of up to `options.max_length` items count, among the baskets that hold the items
    which the options require. A trial search stops as soon as it passes the limit.
    """
    assert options.max_length
    limit = min(most_itemsets, options.max_results)
    if len(counted.counts) > limit:  # single items are itemsets too
        floor = max(floor, int(np.sort(counted.counts)[-limit - 1]) + 1)
    with team.phase("find count"):
        recoded = keep_frequent(team, counted, floor)
        scheme = counted.baskets.scheme
        required = ItemConstraints.of(options, recoded.names, scheme, options.spelling).required
        if len(required):
            recoded = recoded.holding(required)
        too_low = floor - 1
        fits = int(recoded.counts[required].min(initial=recoded.counts.max(initial=floor)))
        count = floor
        while fits - too_low > 1:
            items = int((recoded.counts >= count).sum())
            baskets = recoded if items == len(recoded.names) else recoded.below(items)
            query = Query(count, "frequent", 1, options.max_length, limit)
            try:
                found = Trie(team, by_prefix_if_possible(team, baskets, query).records).total
            except LimitPassed:
                too_low = count
            else:
                fits = count
                if found >= NEAR_ENOUGH * limit:
                    break
            count = max(isqrt(too_low * fits), too_low + 1)
    return fits
