"""The first look: the options that `rules` chooses when it is given baskets and no support.

Every choice is an ordinary option, and the job then runs as if the user had given it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from mpimine._mpi.team import Team
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import ItemCounts
from mpimine.rules.algorithm.filters import ItemConstraints
from mpimine.rules.algorithm.lowest_count import lowest_count
from mpimine.rules.options import RuleOptions
from mpimine.rules.result import Rules

LONGEST = 3  # two items on the left are still easy to read
LEAST_COUNT = 3
SIGNIFICANCE = 0.05
IMPROVEMENT = 0.05
TOP_RULES = 200


def first_look(
    team: Team, counted: ItemCounts, given: RuleOptions, make: Callable[[RuleOptions], Rules]
) -> Rules:
    """The rules that `make` gives for the chosen options. Collective."""

    def best_of(choices: Iterable[RuleOptions]) -> Rules:
        best = None
        for options in choices:
            rules = make(options)
            rules.chosen = options.as_chosen()
            # A rule of three items says what two pairs do, and more.
            if best is None or len(rules) > 2 * len(best) or not len(best):
                best = rules
            tried.append(options)
            if 2 * len(best) >= (options.top_rules or 0):
                break
        assert best is not None
        return best

    tried: list[RuleOptions] = []
    best = best_of(_choices(team, counted, given))
    if not len(best) and given.min_improvement is None:
        # Among many baskets, a small gain in confidence may be significant too.
        best = best_of([replace(options, min_improvement=0) for options in tried])
    if not len(best):
        best.advice = team.respell(_advice(best, given))
    return best


def _with_defaults(given: RuleOptions) -> RuleOptions:
    """The given options, with the choices that need no baskets in place of those left out."""
    on_left, on_right = (max(len(side or ()), 1) for side in (given.antecedent, given.consequent))
    choices: dict[str, Any] = {
        "max_length": max(LONGEST, given.min_length, on_left + on_right),
        "max_consequent": on_right,
        "min_improvement": IMPROVEMENT,
        "sort": "leverage" if given.compare is None else "p_difference",
        "top_rules": min(TOP_RULES, given.max_results),
    }
    if not given.threshold:
        choices["min_confidence"] = 0
    if given.max_p_value is None:
        choices["significance"] = SIGNIFICANCE
    left_out = {name: value for name, value in choices.items() if getattr(given, name) is None}
    return replace(given, diverse=True, **left_out)


def _choices(team: Team, counted: ItemCounts, given: RuleOptions) -> Iterator[RuleOptions]:
    options = _with_defaults(given)
    most = tuning.rule_first_look_itemsets
    options = replace(options, min_count=lowest_count(team, counted, options, LEAST_COUNT, most))
    yield options
    # In long baskets, sets of three may use up the limit while only the commonest items take part.
    required = len(given.antecedent or ()) + len(given.consequent or ())
    may_be_pairs = given.max_length is None and given.min_length <= 2 and required <= 1
    if may_be_pairs and options.min_count != LEAST_COUNT:
        pairs = replace(options, max_length=2)
        count = lowest_count(team, counted, pairs, LEAST_COUNT, most)
        if count < (options.min_count or 0):
            yield replace(pairs, min_count=count)


def _advice(rules: Rules, given: RuleOptions) -> str:
    itemsets = rules.itemsets
    constraints = ItemConstraints.of(given, itemsets.item_names, itemsets.scheme, given.spelling)
    if constraints.why_no_rules:
        return constraints.why_no_rules
    if not itemsets.trie.by_length[2:].any():
        found = f"No rule is significant: no two items share {itemsets.min_count:,} baskets."
        return f"{found} {itemsets.advice or ''}".strip()
    filters = ["min_confidence", "min_lift", "min_improvement", "max_p_value", "min_threshold"]
    if given.given([*filters, "min_length"]) and rules.advice:
        return rules.advice
    return (
        "No rule is significant: chance can explain how often these items meet, given the number "
        f"of rules that were tested. To see rules all the same, give --min-count "
        f"{itemsets.min_count} --max-length 2 --min-confidence 0 --sort p_value --top-rules 20"
    )
