"""Learn rules from a table: choose the cuts, and then cover the table or make a short list."""

from contextlib import suppress
from fractions import Fraction
from itertools import islice

import numpy as np

from mpimine._data.tables.bins import choose_cuts
from mpimine._io.diagnostics.columns import MOST_LABEL_NUMBERS
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.tuning import tuning
from mpimine.induce.algorithm.conditions import AttributeTests
from mpimine.induce.algorithm.covering import (
    TooManyRulesError,
    cover_boundary,
    cover_goal,
    drop_redundant,
)
from mpimine.induce.algorithm.examples import Examples, make_examples
from mpimine.induce.algorithm.growing import CountedRules, RuleRequirements
from mpimine.induce.algorithm.intervals import candidate_cuts, count_numbers, unordered_among
from mpimine.induce.algorithm.rule_list import RuleList, rule_lists
from mpimine.induce.algorithm.table import ExampleTable, scrambled
from mpimine.induce.algorithm.validation import count_right, folds_of, is_right
from mpimine.induce.options import NOISY_LIST_RULES, InduceOptions
from mpimine.induce.result import DecisionRuleTable, RuleSet

CERTAIN = RuleRequirements(Fraction(1), 1)
PRUNING_SEED, TRIAL_SEED, SAMPLE_SEED = 2, 3, 4

TRIAL_ROWS = 1500  # on which intervals are tried against equality
TRIAL_CELLS = 1 << 19
TRIAL_FOLDS = 3
CLEAR_LEAD = 1.645  # standard errors: the sign test, one-sided at 5%
LASTING_LEAD = 4  # for a far longer table, in which equality catches up, and is twice as quick

PRUNING_FOLDS = 5
ENOUGH_HELD_OUT = 2000  # objects, after which no more of those folds are tried
CLEAR_GAIN = 3  # standard errors, for a rule that was picked from many


def learn(table: ExampleTable, options: InduceOptions) -> RuleSet:
    """The rules of a table. Collective."""
    if options.may_choose_list:
        return _certain_unless_noisy(table, options)
    requirements = RuleRequirements(options.least_precision, options.min_coverage)
    if options.max_rules is None:
        by_nearness = options.cutting == "auto"
        return _covering_rules(_cut(table, options), requirements, by_nearness=by_nearness)
    return _short_list(_cut(table, options), requirements, options.max_rules)


def _certain_unless_noisy(table: ExampleTable, options: InduceOptions) -> RuleSet:
    """Certain rules; or a short list, if certain rules pass the limit or seem to fit only noise."""
    cut = _cut(table, options)
    cells = table.team.sum(len(cut.packed)) * len(AttributeTests.of(cut.codebook).columns)
    many = max(tuning.induce_many_rules, tuning.induce_long_search // cells)
    with suppress(TooManyRulesError):
        return _covering_rules(cut, CERTAIN, early_limit=min(many, tuning.induce_most_rules))
    # Measurements are cut alike for a list. Other numbers may not be.
    list_cut = _cut(table, options.for_noisy_table()) if count_numbers(table) else cut
    found = _short_list(list_cut, RuleRequirements(Fraction(0), 1), NOISY_LIST_RULES)
    # If pruning leaves the list mostly full, the table has more to tell than a list can hold.
    if len(found.table.decision) > NOISY_LIST_RULES // 2:
        with suppress(TooManyRulesError):
            return _covering_rules(cut, CERTAIN)
    return found


def _cut(table: ExampleTable, options: InduceOptions) -> ExampleTable:
    with table.team.phase("prepare"):
        return table.cut(_choose_cuts(table, options))


def _choose_cuts(table: ExampleTable, options: InduceOptions) -> dict[int, Array]:
    """The cuts of the attributes that get intervals. `intervals` says which those are."""
    if options.cutting != "auto":
        named = choose_cuts(table.team, table.tallied(table.floats), options.cutting, options.bins)
        return dict(zip(table.floats, named, strict=True))
    if options.measurements is not None:
        return candidate_cuts(table, table.floats)
    numbers = count_numbers(table)
    is_list = options.max_rules is not None
    many = [column for column, count in numbers.items() if count > MOST_LABEL_NUMBERS]
    few = [column for column, count in numbers.items() if 2 < count <= MOST_LABEL_NUMBERS]
    ordered = set(many).difference(unordered_among(table, many, is_list))
    cuts = candidate_cuts(table, sorted([*table.floats, *ordered, *few]))
    fewer = {column: own for column, own in cuts.items() if column not in few}
    return cuts if not few or is_list or _classify_better(table, cuts, fewer) else fewer


def _classify_better(table: ExampleTable, cuts: dict[int, Array], others: dict[int, Array]) -> bool:
    """Whether rules with these cuts clearly beat those with the others, on a sample. Collective.

    Each distinct row counts once, as a row that was seen before is classified alike by both.
    """
    team = table.team
    wanted = min(TRIAL_ROWS, TRIAL_CELLS // len(table.codes) + 100)
    rows = team.sum(len(table.packed))
    below = 2**52 * wanted // max(rows, wanted)
    sample = table.take(np.flatnonzero(scrambled(table.hashes(), SAMPLE_SEED) < below)).gathered()

    def decide() -> bool:
        sample.weights[:] = 1
        lead = differing = 0
        for known, new in folds_of(sample, TRIAL_FOLDS, TRIAL_SEED):
            first, second = (
                is_right(_covering_rules(known.cut(each), CERTAIN), new) for each in (cuts, others)
            )
            lead += int(first.sum()) - int(second.sum())
            differing += int((first != second).sum())
        return lead > (CLEAR_LEAD if rows <= 2 * wanted else LASTING_LEAD) * differing**0.5

    return team.on_root(decide)


def _covering_rules(
    table: ExampleTable,
    requirements: RuleRequirements,
    *,
    by_nearness: bool = True,
    early_limit: int | None = None,
) -> RuleSet:
    """Rules that cover the table, and their fallbacks. voting.py explains `by_nearness`."""
    team = table.team
    # 1. Turn the rows into bit vectors, and mark the goal that rules should cover.
    with team.phase("prepare"):
        examples = make_examples(table, requirements.precision)

    # 2. Grow rules until the goal is covered.
    with team.phase("cover"):
        rules = cover_goal(examples, requirements, early_limit=early_limit)

    # 3. Drop the rules that cover no object of their own.
    with team.phase("prune"):
        rules = drop_redundant(examples, rules)

    # 4. Find less precise rules for the inconsistent classes that remain.
    with team.phase("fall back"):
        fallbacks = cover_boundary(examples, rules, requirements)
        return RuleSet(
            codebook=table.codebook,
            table=_as_table(examples.tests, _in_order(rules)),
            fallback_table=_as_table(examples.tests, _in_order(fallbacks)),
            objects_by_decision=examples.objects,
            uncovered=examples.uncovered_by(rules.candidates),
            by_nearness=by_nearness,
        )


def _short_list(table: ExampleTable, requirements: RuleRequirements, most_rules: int) -> RuleSet:
    """The list at the penalty that does best on objects that are held out."""
    with table.team.phase("cover"):
        if table.is_small():
            whole = table.gathered()
            return table.team.on_root(lambda: _short_list(whole, requirements, most_rules))
        examples = make_examples(table, CERTAIN.precision)
        lists = rule_lists(examples, requirements, most_rules)
        found = next(lists)
    with table.team.phase("prune"):
        # By chance alone, a rule's gain varies by about the square root of its objects.
        if (found.gains < CLEAR_GAIN * np.sqrt(found.rules.covered)).any():
            found = [found, *islice(lists, _best_step(table, requirements, most_rules))][-1]
        return _as_rule_set(examples, found)


def _best_step(table: ExampleTable, requirements: RuleRequirements, most_rules: int) -> int:
    """How often the penalty should double, by cross-validation. On a tie, the least."""
    scores, held_out = [], 0
    for known, new in folds_of(table, PRUNING_FOLDS, PRUNING_SEED):
        examples = make_examples(known, CERTAIN.precision)
        lists = rule_lists(examples, requirements, most_rules)
        scores.append([count_right(_as_rule_set(examples, found), new) for found in lists])
        held_out += table.team.sum(new.weights.sum())
        if held_out >= ENOUGH_HELD_OUT:
            break
    steps = range(max(map(len, scores), default=1))
    return max(steps, key=lambda step: sum(own[min(step, len(own) - 1)] for own in scores))


def _as_rule_set(examples: Examples, found: RuleList) -> RuleSet:
    return RuleSet(
        codebook=examples.tests.codebook,
        table=_as_table(examples.tests, found.rules),
        fallback_table=_as_table(examples.tests, CountedRules.none()),
        objects_by_decision=examples.objects,
        uncovered=int(found.decided[-1, 0]),
        default_code=found.default,
        decided=found.decided,
    )


def _in_order(rules: CountedRules) -> CountedRules:
    """Strongest first, then the most precise, then by decision, and then as they were found."""
    return rules.take(np.lexsort([rules.candidates.decisions, rules.covered, -rules.correct]))


def _as_table(tests: AttributeTests, rules: CountedRules) -> DecisionRuleTable:
    ranges = tests.ranges(rules.candidates)
    return DecisionRuleTable(
        offsets=offsets_of(np.bincount(ranges.rule, minlength=len(rules))),
        attribute=ranges.attribute,
        low=ranges.low,
        high=ranges.high,
        decision=rules.candidates.decisions.astype(np.int32),
        covered=rules.covered,
        correct=rules.correct,
    )
