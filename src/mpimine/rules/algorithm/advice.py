"""What to change when no rule passes.

A value is named only once a rule is seen to pass with it, under all the other filters. That search
stops at the shortest consequents, so it is at most the first level of making the rules.
"""

from dataclasses import replace
from decimal import ROUND_DOWN, Context, Decimal
from typing import Any

from mpimine._mpi.team import Team
from mpimine._utils.errors import exact, listed
from mpimine._utils.options import flag_of
from mpimine.rules.algorithm.filters import ItemConstraints
from mpimine.rules.algorithm.generation import make_rules
from mpimine.rules.algorithm.itemset_index import ItemsetIndex
from mpimine.rules.options import MOST_LIFT, RuleOptions

FILTERS = (
    "min_confidence",
    "min_lift",
    "min_improvement",
    "max_p_value",
    "significance",
    "non_redundant",
    "antecedent",
    "consequent",
    "consequent_column",
    "min_length",
    "min_threshold",
)


def advise(
    team: Team, itemset_index: ItemsetIndex, options: RuleOptions, constraints: ItemConstraints
) -> str:
    """Say why there is no rule, and what would give one. Collective."""
    default = ""
    if options.min_confidence is None and not options.threshold:
        default = f"The default confidence of {options.least_confidence} applies. "
    metric, _ = options.threshold or (None, 0)
    for measure, least in [("confidence", options.least_confidence), ("lift", options.least_lift)]:
        if itemset_index.sales.groups or not exact(measure, least, MOST_LIFT):
            continue
        option = "min_threshold" if measure == metric else f"min_{measure}"
        unfiltered: dict[str, Any] = {option: 0}
        best = _highest(team, itemset_index, replace(options, **unfiltered), constraints, measure)
        if best is not None:
            hint = f"try {flag_of(option)} {best:f} or lower"
            return f"{default}With the other filters, {measure} reaches {best:f}: {hint}."
    filters = listed(options.changed(FILTERS)) or "the filters"
    return f"{default}No rule passes: lower the support, or loosen {filters}."


def _highest(
    team: Team,
    itemset_index: ItemsetIndex,
    options: RuleOptions,
    constraints: ItemConstraints,
    measure: str,
) -> Decimal | None:
    """The highest confidence or lift of a rule with the shortest consequent, rounded down."""
    shortest = max(int(constraints.on_right.sum()), 1)
    search = replace(options, sort=measure, top_rules=1, max_consequent=shortest)
    found = make_rules(team, itemset_index, search, constraints).finish(team, itemset_index)
    best = team.broadcast(found.whole().gathered(team)).counts()
    if not len(best.count):
        return None
    top, bottom = int(best.count[0]), int(best.antecedent_count[0])
    if measure == "lift":
        top *= best.transactions
        bottom *= int(best.consequent_count[0])
    return Context(3, ROUND_DOWN).divide(top, bottom)
