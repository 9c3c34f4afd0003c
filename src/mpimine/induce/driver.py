"""The induce job, step by step."""

from dataclasses import asdict

import numpy as np

from mpimine._data.tables.codebook import Codebook
from mpimine._data.tables.coded import CodedTable, read_coded_table
from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.arrays import offsets_of
from mpimine._utils.errors import exact, listed
from mpimine.induce.algorithm.conditions import AttributeTests
from mpimine.induce.algorithm.covering import cover_boundary, cover_goal, drop_redundant
from mpimine.induce.algorithm.examples import make_examples
from mpimine.induce.algorithm.growing import CountedRules, RuleRequirements
from mpimine.induce.options import InduceOptions
from mpimine.induce.result import DecisionRules, DecisionRuleTable

MANY_NUMBERS = 20  # in an attribute that is probably a measurement, and no code


def run_induce(team: Team, source: Source, options: InduceOptions) -> DecisionRules:
    """Find rules that cover the table. Collective."""
    requirements = RuleRequirements(
        exact("--min-precision", options.min_precision), options.min_coverage
    )

    # 1. Read the table into packed rows.
    table = read_coded_table(team, source, options, tidy=True)

    # 2. Turn the distinct rows into bit vectors, and mark the goal that rules should cover.
    with team.phase("prepare"):
        examples = make_examples(table, requirements.precision)
        if options.discretize is None:
            _note_measurements(table, examples.tests.codebook)

    # 3. Grow rules until the goal is covered.
    with team.phase("cover"):
        rules = cover_goal(examples, requirements)

    # 4. Drop the rules that cover no object of their own.
    with team.phase("prune"):
        rules = drop_redundant(examples, rules)

    # 5. Find less precise rules for the inconsistent classes that remain.
    with team.phase("fall back"):
        fallbacks = cover_boundary(examples, rules, requirements)
        result = DecisionRules(
            comm=team.comm,
            parameters=asdict(options),
            codebook=examples.tests.codebook,
            table=_in_order(examples.tests, rules),
            fallback_table=_in_order(examples.tests, fallbacks),
            objects_by_decision=examples.objects,
            rows=table.rows,
            filtered=table.filtered,
            uncovered=examples.uncovered_by(rules.candidates),
        )
    result.inputs = table.numbering.inputs
    if not len(result):
        team.warn(f"no rule was found: {_why_none(requirements)}")
    return result


def _in_order(tests: AttributeTests, rules: CountedRules) -> DecisionRuleTable:
    """Strongest first, then the most precise, then by decision, and then as they were found."""
    rules = rules.take(np.lexsort([rules.candidates.decisions, rules.covered, -rules.correct]))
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


def _note_measurements(table: CodedTable, codebook: Codebook) -> None:
    codings = [codebook.codings[column] for column in table.legend.cuttable]
    if uncut := [repr(coding.name) for coding in codings if len(coding.values) > MANY_NUMBERS]:
        table.team.note(
            f"the numbers in {listed(uncut, 3)} are only tested for equality, so a new one meets "
            "no condition",
            reading("for intervals", discretize="quantile", bins=16),
        )


def _why_none(requirements: RuleRequirements) -> str:
    if requirements.coverage > 1:
        return "no precise rule covers so many objects; lower --min-coverage or --min-precision"
    return "rows with equal attributes always differ in decision; lower --min-precision"
