"""The sections of a report on decision rules."""

import h5py
import numpy as np

from mpimine._framework.results import stored_in
from mpimine.induce.layout import unpack
from mpimine.induce.result import DecisionRules
from mpimine.induce.show import conditions_text, heading
from mpimine.report.markup import Page

MOST_RULES = 2000
MOST_BARS = 40


def add_sections(page: Page, file: h5py.File) -> None:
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
            "Where equal attributes meet different decisions, these give the most frequent one. "
            "They classify only a row that meets none of the rules above."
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


def _add_rules(page: Page, result: DecisionRules, numbers: range) -> None:
    shown = {number: result.voter(number) for number in numbers[:MOST_RULES]}
    rows = [
        [number, conditions_text(rule), *rule[1:], rule.correct / rule.covered]
        for number, rule in shown.items()
    ]
    header = ["rule", "if", "then", "covered", "correct", "precision"]
    page.table(header, rows, len(numbers), "strongest")
