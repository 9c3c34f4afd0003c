"""The rules job, step by step."""

from dataclasses import asdict
from typing import Any

from mpimine._memory.workspace import give_back_memory
from mpimine._mpi.team import Team
from mpimine.itemsets.driver import prepare_search
from mpimine.itemsets.result import Itemsets
from mpimine.rules.algorithm.advice import advise
from mpimine.rules.algorithm.directory import Directory
from mpimine.rules.algorithm.making import make_rules
from mpimine.rules.algorithm.mined import mined_itemsets
from mpimine.rules.algorithm.selecting import mine_for_rules, require_selection_fits
from mpimine.rules.algorithm.sides import Sides
from mpimine.rules.options import RuleOptions
from mpimine.rules.result import Rules


def run_rules(team: Team, source: Any, options: RuleOptions) -> Rules:
    """Make rules from baskets, or from itemsets that are already mined. Collective."""
    itemsets, sides = _itemsets_and_sides(team, source, options)
    with team.phase("make rules"):
        give_back_memory()  # that of the baskets
        directory = Directory(team, itemsets)
        harvest = make_rules(team, directory, options, sides)
    with team.phase("sort rules"):
        run = harvest.finish(team, directory)
    with team.phase("finish rules"):
        advice = None
        if not team.sum(len(run)):
            advice = sides.obstacle or itemsets.advice or advise(team, directory, options, sides)
            advice = team.respell(advice)
        result = Rules.of(team, itemsets, run, _parameters(options, itemsets), advice)
        result.inputs = itemsets.inputs
        return result


def _itemsets_and_sides(team: Team, source: Any, options: RuleOptions) -> tuple[Itemsets, Sides]:
    itemsets = mined_itemsets(team, source, options)
    if itemsets is None:
        search = prepare_search(team, source, options, for_rules=True)
        sides = Sides.of(
            options, search.recoded.names, search.counted.baskets.scheme, options.spelling
        )
        itemsets = mine_for_rules(team, search, sides.required)
    else:
        spelling = itemsets.parameters.get("spelling")
        sides = Sides.of(options, itemsets.item_names, itemsets.scheme, spelling)
        require_selection_fits(itemsets, sides.required)
    if sides.obstacle:
        team.warn(sides.obstacle)
    return itemsets, sides


def _parameters(options: RuleOptions, itemsets: Itemsets) -> dict[str, Any]:
    """The options as they took effect."""
    in_effect = {"min_confidence": options.least_confidence, "sort": options.order}
    return {**asdict(options), **in_effect, "itemsets": itemsets.parameters}
