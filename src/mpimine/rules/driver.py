"""The rules job, step by step."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from mpimine._data.baskets.names import by_description
from mpimine._framework.estimates import Estimate
from mpimine._io.sampling import Source
from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import ItemCounts
from mpimine.itemsets.driver import Search, read_and_count, search_among
from mpimine.itemsets.options import THRESHOLDS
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
    itemsets = mined_itemsets(team, source, options)
    if itemsets is not None:
        options = _by_name(options, itemsets.item_names, itemsets.descriptions)
        if itemsets.sales and "p_difference" in itemsets.sales.orders:
            options = replace(options, sort=options.sort or "p_difference")
        spelling = itemsets.parameters.get("spelling")
        constraints = ItemConstraints.of(options, itemsets.item_names, itemsets.scheme, spelling)
        require_selection_fits(itemsets, constraints.required)
    else:
        if options.given(THRESHOLDS):
            options.require_threshold()
        counted = read_and_count(team, source, options)
        if descriptions := counted.baskets.descriptions:
            options = _by_name(options, counted.baskets.names.texts(), descriptions)
        if options.recommender:
            from mpimine.rules.recommender.choosing import make_recommender

            return make_recommender(team, counted, options)
        if not options.given(THRESHOLDS):
            from mpimine.rules.first_look import first_look

            return first_look(team, counted, options, partial(_try_options, team, counted))
        itemsets, constraints = _mine(team, counted, options)
        del counted  # the baskets are freed before the rules are made
    if constraints.why_no_rules:
        team.warn(constraints.why_no_rules)
    return _rules_of(team, itemsets, constraints, options)


def _by_name(options: RuleOptions, names: list[str], descriptions: Sequence[str]) -> RuleOptions:
    """The options may name an item by the description that it is shown under."""
    sides = (options.antecedent, options.consequent)
    left, right = (by_description(side, names, descriptions) for side in sides)
    return replace(options, antecedent=left, consequent=right)


def _try_options(team: Team, counted: ItemCounts, options: RuleOptions) -> Rules:
    """A whole run on baskets that are read already. It leaves the budget as it was."""
    workspace = team.workspace
    before = workspace.available_bytes, workspace.limits
    rules = _rules_of(team, *_mine(team, counted, options), options)
    workspace.available_bytes, workspace.limits = before  # its index is freed
    return rules


def _mine(
    team: Team, counted: ItemCounts, options: RuleOptions
) -> tuple[Itemsets, ItemConstraints]:
    # 1. Mine the frequent itemsets.
    def constraints_on(names: list[str]) -> ItemConstraints:
        return ItemConstraints.of(options, names, counted.baskets.scheme, options.spelling)

    def mine(team: Team, search: Search) -> Itemsets:
        return mine_for_rules(team, search, constraints_on(search.recoded.names).required)

    if options.needs_second_pass:
        from mpimine.itemsets.sales_driver import mine_with_sales

        itemsets = mine_with_sales(team, counted, options, for_rules=True, mine=mine)
    else:
        itemsets = mine(team, search_among(team, counted, options, for_rules=True))
    return itemsets, constraints_on(itemsets.item_names)


def _rules_of(
    team: Team, itemsets: Itemsets, constraints: ItemConstraints, options: RuleOptions
) -> Rules:
    with team.phase("make rules"):
        # 2. Index the itemsets, so that any rank can find the count of any subset.
        give_back_memory()  # that of the baskets
        index = ItemsetIndex(team, itemsets)
        # 3. Split each itemset into an antecedent and a consequent, in each way that passes.
        wanted = replace(options, top_rules=None) if options.diverse else options
        collector = make_rules(team, index, wanted, constraints)

    # 4. Sort the rules over all ranks, and for --diverse drop those that repeat better ones.
    with team.phase("sort rules"):
        own = collector.finish(team, index)
        if options.diverse:
            from mpimine.rules.algorithm.diversity import keep_diverse

            own = keep_diverse(team, own, constraints, options)

    # 5. If no rule passed, find out which option to change.
    with team.phase("finish rules"):
        advice = None
        if not team.sum(len(own)):
            known_reason = constraints.why_no_rules or itemsets.advice
            advice = team.respell(known_reason or advise(team, index, options, constraints))
        result = Rules.of(team, itemsets, own, options.in_effect(itemsets.parameters), advice)
        result.inputs = itemsets.inputs
        return result


def estimate_rules(team: Team, source: Source, options: RuleOptions) -> Estimate:
    """For `--estimate`: the memory that can be told before the rules are made. Collective."""
    rules = "the rules, which take about 45 bytes each over all ranks, or else 70 of scratch"
    itemsets = mined_itemsets(team, source, options)
    if itemsets is None:
        from mpimine.itemsets.algorithm.estimating import estimate_itemsets

        if not options.given(THRESHOLDS):  # the job will choose a count that gives about so many
            most = tuning.rule_first_look_itemsets
            most = tuning.rule_recommender_itemsets if options.recommender else most
            longest = options.max_length or (
                2 if options.recommender else max(options.min_length, 3)
            )
            options = replace(options, top_k=min(most, options.max_results), max_length=longest)
        each = f"about {tuning.rule_itemset_bytes} bytes each"
        unknown = f"the itemsets, which must fit in memory at {each}; and {rules}"
        return replace(estimate_itemsets(team, source, options, is_timed=False), unknown=unknown)
    needed = index_bytes(team, itemsets.trie) + LEAST_WORKING_BYTES
    return Estimate.of(team.workspace, needed, 0, rules)
