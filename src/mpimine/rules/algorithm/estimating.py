"""What making rules will need, as far as that can be told before they are made."""

from dataclasses import replace
from typing import Any

from mpimine._framework.estimates import Estimate
from mpimine._mpi.team import Team
from mpimine.itemsets.algorithm.estimating import estimate_itemsets
from mpimine.rules.algorithm.directory import LEAST_WORKING_BYTES, OWN_BYTES, index_bytes
from mpimine.rules.algorithm.mined import mined_itemsets
from mpimine.rules.options import RuleOptions

RULES = "the rules, which take about 45 bytes each over all ranks, or else 70 of scratch"
ITEMSETS = f"the itemsets, which must fit in memory at about {OWN_BYTES} bytes each"


def estimate_rules(team: Team, source: Any, options: RuleOptions) -> Estimate:
    """For `--estimate`. Collective."""
    itemsets = mined_itemsets(team, source, options)
    if itemsets is None:
        mining = estimate_itemsets(team, source, options)
        return replace(mining, unknown=f"{ITEMSETS}; and {RULES}")
    needed = index_bytes(team, itemsets.trie) + LEAST_WORKING_BYTES
    return Estimate.of(team.workspace, needed, 0, RULES)
