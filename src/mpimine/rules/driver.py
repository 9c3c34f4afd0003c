"""The rules job, step by step."""

from dataclasses import asdict, replace
from typing import Any

from mpimine._framework.estimates import Estimate
from mpimine._io.sampling import Source
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._utils.tuning import tuning
from mpimine.itemsets.driver import prepare_search
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.advice import advise
from mpimine.rules.algorithm.filters import ItemConstraints
from mpimine.rules.algorithm.generation import make_rules
from mpimine.rules.algorithm.itemset_index import LEAST_WORKING_BYTES, ItemsetIndex, index_bytes
from mpimine.rules.algorithm.selection import mine_for_rules, require_selection_fits
from mpimine.rules.mined import mined_itemsets
from mpimine.rules.options import RuleOptions
from mpimine.rules.result import Rules


def run_rules(team: Team, source: Source, options: RuleOptions) -> Rules:
    """Make rules from baskets, or from itemsets that are already mined. Collective."""
    # 1. Mine the frequent itemsets, unless the source holds them.
    itemsets, constraints = _itemsets_and_constraints(team, source, options)

    with team.phase("make rules"):
        # 2. Index the itemsets, so that any rank can find the count of any subset.
        give_back_memory()  # that of the baskets
        index = ItemsetIndex(team, itemsets)
        # 3. Split each itemset into an antecedent and a consequent, in each way that passes.
        collector = make_rules(team, index, options, constraints)

    # 4. Sort the rules over all ranks.
    with team.phase("sort rules"):
        own = collector.finish(team, index)

    # 5. If no rule passed, find out which option to change.
    with team.phase("finish rules"):
        advice = None
        if not team.sum(len(own)):
            known_reason = constraints.why_no_rules or itemsets.advice
            advice = team.respell(known_reason or advise(team, index, options, constraints))
        result = Rules.of(team, itemsets, own, _parameters(options, itemsets), advice)
        result.inputs = itemsets.inputs
        return result


def estimate_rules(team: Team, source: Source, options: RuleOptions) -> Estimate:
    """For `--estimate`: the memory that can be told before the rules are made. Collective."""
    rules = "the rules, which take about 45 bytes each over all ranks, or else 70 of scratch"
    itemsets = mined_itemsets(team, source, options)
    if itemsets is None:
        from mpimine.itemsets.algorithm.estimating import estimate_itemsets

        each = f"about {tuning.rule_itemset_bytes} bytes each"
        unknown = f"the itemsets, which must fit in memory at {each}; and {rules}"
        return replace(estimate_itemsets(team, source, options, is_timed=False), unknown=unknown)
    needed = index_bytes(team, itemsets.trie) + LEAST_WORKING_BYTES
    return Estimate.of(team.workspace, needed, 0, rules)


def _itemsets_and_constraints(
    team: Team, source: Source, options: RuleOptions
) -> tuple[Itemsets, ItemConstraints]:
    itemsets = mined_itemsets(team, source, options)
    if itemsets is None:
        search = prepare_search(team, source, options, for_rules=True)
        constraints = ItemConstraints.of(
            options, search.recoded.names, search.counted.baskets.scheme, options.spelling
        )
        itemsets = mine_for_rules(team, search, constraints.required)
    else:
        team.checkpoints.decline("making rules from saved itemsets")
        spelling = itemsets.parameters.get("spelling")
        constraints = ItemConstraints.of(options, itemsets.item_names, itemsets.scheme, spelling)
        require_selection_fits(itemsets, constraints.required)
    if constraints.why_no_rules:
        team.warn(constraints.why_no_rules)
    return itemsets, constraints


def _parameters(options: RuleOptions, itemsets: Itemsets) -> dict[str, Any]:
    """The options as they took effect."""
    in_effect = {"min_confidence": options.least_confidence, "sort": options.order}
    return {**asdict(options), **in_effect, "itemsets": itemsets.parameters}
