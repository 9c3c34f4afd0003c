"""The induce job, step by step."""

from dataclasses import asdict
from typing import Any

import numpy as np

from mpimine._data.tables.codebook import Codebook
from mpimine._data.tables.coded import CodedTable, read_coded_table
from mpimine._mpi.team import Team
from mpimine._utils.ambiguity import reading
from mpimine._utils.arrays import offsets_of
from mpimine._utils.errors import exact, listed
from mpimine.induce.algorithm.covering import cover_boundary, cover_goal, drop_needless
from mpimine.induce.algorithm.examples import make_examples
from mpimine.induce.algorithm.growing import Counted, Demands
from mpimine.induce.algorithm.questions import Questions
from mpimine.induce.options import InduceOptions
from mpimine.induce.result import DecisionRules, RuleTable

MANY_NUMBERS = 20  # in an attribute that is probably a measurement, and no code


def run_induce(team: Team, source: Any, options: InduceOptions) -> DecisionRules:
    """Find rules that cover the table. Collective."""
    demands = Demands(exact("--min-precision", options.min_precision), options.min_coverage)
    table = read_coded_table(team, source, options, tidy=True)
    with team.phase("prepare"):
        examples = make_examples(table, demands.precision)
        if options.discretize is None:
            _note_measurements(table, examples.questions.codebook)
    with team.phase("cover"):
        rules = cover_goal(examples, demands)
    with team.phase("prune"):
        rules = drop_needless(examples, rules)
    with team.phase("fall back"):
        fallbacks = cover_boundary(examples, rules, demands)
        result = DecisionRules(
            comm=team.comm,
            parameters=asdict(options),
            codebook=examples.questions.codebook,
            table=_in_order(examples.questions, rules),
            fallback_table=_in_order(examples.questions, fallbacks),
            objects_by_decision=examples.objects,
            rows=table.rows,
            filtered=table.filtered,
            uncovered=examples.uncovered_by(rules.drafts),
        )
    result.inputs = table.numbering.inputs
    if not len(result):
        team.warn(f"no rule was found: {_why_none(demands)}")
    return result


def _in_order(questions: Questions, rules: Counted) -> RuleTable:
    """Strongest first, then the most precise, then by decision, and then as they were found."""
    rules = rules.take(np.lexsort([rules.drafts.decisions, rules.covered, -rules.correct]))
    ranges = questions.ranges(rules.drafts)
    return RuleTable(
        offsets=offsets_of(np.bincount(ranges.rule, minlength=len(rules))),
        attribute=ranges.attribute,
        low=ranges.low,
        high=ranges.high,
        decision=rules.drafts.decisions.astype(np.int32),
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


def _why_none(demands: Demands) -> str:
    if demands.coverage > 1:
        return "none that is so precise covers so many; lower --min-coverage or --min-precision"
    return "rows with equal attributes always differ in decision; lower --min-precision"
