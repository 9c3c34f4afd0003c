"""The first look: the options that `rules` chooses when it is given baskets and no support.

Every choice is an ordinary option, and the job then runs as if the user had given it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import tee
from math import floor
from typing import Any

from mpimine._mpi.team import Team
from mpimine._utils.formatting import in_words
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.baskets import ItemCounts
from mpimine.rules.algorithm.filters import ItemConstraints
from mpimine.rules.algorithm.lowest_count import lowest_count
from mpimine.rules.algorithm.table import SIDES
from mpimine.rules.options import RuleOptions
from mpimine.rules.result import Rules

LONGEST = 3  # two items on the left are still easy to read
LEAST_COUNT = 3
SIGNIFICANCE = 0.05
IMPROVEMENT = 0.05
TOP_RULES = 200

RuleMaker = Callable[[RuleOptions], Rules]  # a whole run on the baskets


def first_look(team: Team, counted: ItemCounts, given: RuleOptions, make: RuleMaker) -> Rules:
    """The rules that `make` gives for the chosen options. Collective."""
    choices, same_choices = tee(_choices(team, counted, given))  # each costs a search to find
    best = _best_of(choices, make)
    if not len(best) and given.min_improvement is None:
        # Among many baskets, a small gain in confidence may be significant too.
        best = _best_of((replace(each, min_improvement=0) for each in same_choices), make)
    if not len(best):
        itemsets = best.itemsets
        constraints = ItemConstraints.of(
            given, itemsets.item_names, itemsets.scheme, given.spelling
        )
        if constraints.why_no_rules:
            team.warn(constraints.why_no_rules)
        best.advice = team.respell(constraints.why_no_rules or _advice(best, given, make))
    return best


def _best_of(choices: Iterable[RuleOptions], make: RuleMaker) -> Rules:
    """The first choice's rules, unless they are few and a later choice gives twice as many."""
    best = None
    for options in choices:
        rules = make(options)
        rules.chosen = options.as_chosen()
        # A rule of three items says what two pairs do, and more.
        if best is None or len(rules) > 2 * len(best) or not len(best):
            best = rules
        if 2 * len(best) >= (options.top_rules or 0):
            break
    assert best is not None
    return best


def _shortest(given: RuleOptions) -> int:
    """The fewest items that a rule can have."""
    sides = (given.antecedent, given.consequent)
    return max(given.min_length, sum(max(len(side or ()), 1) for side in sides))


def _with_defaults(given: RuleOptions) -> RuleOptions:
    """The given options, with the choices that need no baskets in place of those left out."""
    choices: dict[str, Any] = {
        "max_length": max(LONGEST, _shortest(given)),
        "max_consequent": max(len(given.consequent or ()), 1),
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
    """The options to try: first for rules of up to three items, and then for pairs. Collective."""
    options = _with_defaults(given)
    groups = [counted]
    if given.compare is not None:
        from mpimine.itemsets.second_pass import count_groups

        with team.phase("count items"):
            groups = count_groups(team, counted, given.compare)
    longer, counts = _with_threshold(team, groups, options)
    yield longer
    # In long baskets, sets of three may use up the limit while only the commonest items take part.
    required = len(given.antecedent or ()) + len(given.consequent or ())
    may_be_pairs = given.max_length is None and given.min_length <= 2 and required <= 1
    if may_be_pairs and max(counts) > LEAST_COUNT:
        pairs, _ = _with_threshold(team, groups, replace(options, max_length=2))
        if (pairs.min_count, pairs.min_support) != (longer.min_count, longer.min_support):
            yield pairs


def _with_threshold(
    team: Team, groups: list[ItemCounts], options: RuleOptions
) -> tuple[RuleOptions, list[int]]:
    """The options with the lowest threshold that bounds the itemsets, and each group's own count.

    Two groups get a support, since a count that suits the larger would silence the smaller.
    """
    most = max(min(tuning.rule_first_look_itemsets, options.max_results) // len(groups), 1)
    counts = [lowest_count(team, group, options, LEAST_COUNT, most) for group in groups]
    too_low = max(Fraction(n - 1, g.transactions or 1) for n, g in zip(counts, groups, strict=True))
    if len(groups) == 1 or too_low >= 1:
        return replace(options, min_count=max(counts)), counts
    scale = 1  # for the next support of two digits
    while too_low * scale < 10:
        scale *= 10
    return replace(options, min_support=(floor(too_low * scale) + 1) / scale), counts


def _advice(rules: Rules, given: RuleOptions, make: RuleMaker) -> str:
    """Why the first look has found no rule, and the options that would show some."""
    itemsets = rules.itemsets
    if not itemsets.trie.by_length[2:].any():
        found = f"No rule is significant: no two items share {itemsets.min_count:,} baskets."
        return f"{found} {itemsets.advice or ''}".strip()
    filters = ["min_confidence", "min_lift", "min_improvement", "max_p_value", "min_threshold"]
    if given.changed([*filters, "min_length"]) and rules.advice:
        return rules.advice
    count, length = itemsets.min_count, _shortest(given)
    loose = replace(given, min_count=count, max_length=length, min_confidence=0, significance=None)
    nearest = _nearest(make(replace(loose, sort="p_value", top_rules=1)))
    return (
        "No rule is significant: chance can explain how often these items meet, given the number "
        f"of baskets and of tests. {nearest}To see rules all the same, give --min-count {count} "
        f"--max-length {length} --min-confidence 0 --sort p_value --top-rules 20"
    )


def _nearest(rules: Rules) -> str:
    """A sentence on the first of these rules, if there is one."""
    if not len(rules):
        return ""
    names = rules.itemsets.shown_names
    left, right = (in_words([names[i] for i in rules.shown.side(side).items]) for side in SIDES)
    counts = rules.shown.counts()
    return (
        f"The nearest: {counts.count[0]:,} of the {counts.antecedent_count[0]:,} baskets with "
        f"{left} have {right}, as do {counts.consequent_count[0]:,} of all "
        f"{counts.transactions:,}. "
    )
