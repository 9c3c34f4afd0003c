"""Decision rules as a printed summary, and as the sections of a report."""

import re
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from mpimine._data.tables.coded import size_line
from mpimine._framework.results import stored_in
from mpimine._utils.formatting import aligned, counted
from mpimine.induce.layout import unpack
from mpimine.induce.result import DecisionRule, DecisionRules

if TYPE_CHECKING:  # a plain run prints the summary, and needs neither
    import h5py

    from mpimine.report.markup import Page

SHOWN = 10
INTERVAL = re.compile(r"[\[(]\S+, \S+\)")


def describe(result: DecisionRules) -> str:
    """The readable summary."""
    lines = heading(result)
    rows = [
        [conditions_text(rule), rule.decision, f"{rule.covered:,}", f"{rule.correct:,}"]
        for rule in islice(result, SHOWN)
    ]
    if rows:
        lines += aligned(["if", "then", "covered", "correct"], rows, left=2)
    if len(result) > SHOWN:
        lines.append(f"  ... and {len(result) - SHOWN:,} more; -o FILE.csv gives them all")
    return "\n".join(lines)


def heading(result: DecisionRules) -> list[str]:
    """The first lines of the summary."""
    reach = "every object"
    if result.uncovered:
        reach = f"all but {counted(result.uncovered, 'object')}"
    lines = [size_line(result), f"{counted(len(result), 'rule')}, covering {reach}"]
    if count := len(result.fallback_table.decision):
        lines.append(f"{counted(count, 'fallback')} for where the table contradicts itself")
    return lines


def conditions_text(rule: DecisionRule) -> str:
    """Such as `oil = low and speed in [2.5, 7)`."""
    parts = [
        f"{name} in {value}" if INTERVAL.fullmatch(value) else f"{name} = {value}"
        for name, value in rule.conditions.items()
    ]
    return " and ".join(parts) or "always"


MOST_RULES = 2000
MOST_BARS = 40


def add_sections(page: "Page", file: "h5py.File") -> None:
    """Add the strongest rules, and what all of them use."""
    result = unpack(stored_in(file))
    table = result.table
    for line in heading(result):
        page.paragraph(line)

    page.heading("Rules")
    page.paragraph(
        "A rule covers the objects that meet its conditions, and is correct on those of them that "
        "have its decision. Trust one that covers many."
    )
    _add_rules(page, result, range(len(result)))
    if count := len(result.fallback_table.decision):
        page.heading("Fallbacks")
        page.paragraph(
            "Where rows with equal attributes differ in decision, these give the most frequent "
            "one. They classify only a row that meets none of the rules above."
        )
        _add_rules(page, result, range(len(result), len(result) + count))

    page.heading("Decisions")
    counts = np.bincount(table.decision, minlength=len(result.decisions)).tolist()
    decisions = zip(result.decisions, result.objects_by_decision, counts, strict=True)
    page.table([result.decision, "objects", "rules"], list(decisions))

    if len(table.attribute):
        page.heading("Attributes")
        uses = np.bincount(table.attribute)
        ranked = np.argsort(-uses, kind="stable")[: min(np.count_nonzero(uses), MOST_BARS)]
        names = [result.codebook.codings[attribute].name for attribute in ranked]
        page.bars(names, uses[ranked].tolist(), "rules that use it")


def _add_rules(page: "Page", result: DecisionRules, numbers: range) -> None:
    shown = {number: result.voter(number) for number in numbers[:MOST_RULES]}
    rows = [
        [number, conditions_text(rule), *rule[1:], rule.correct / rule.covered]
        for number, rule in shown.items()
    ]
    header = ["rule", "if", "then", "covered", "correct", "precision"]
    page.table(header, rows, len(numbers), "strongest")
