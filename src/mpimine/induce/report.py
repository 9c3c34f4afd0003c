"""Decision rules as a printed summary, and as the sections of a report."""

from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from mpimine._data.tables.coded import size_line
from mpimine._framework.results import stored_in
from mpimine._utils.formatting import aligned, condition_text, counted, in_words, percent
from mpimine.induce.layout import unpack
from mpimine.induce.result import DecisionRule, DecisionRules

if TYPE_CHECKING:  # a plain run prints the summary, and needs neither
    import h5py

    from mpimine.report.markup import Page

SHOWN = 10
SHOWN_OF_LIST = 40
SHOWN_ATTRIBUTES = 3
SUSPECT_RULES = 1000


def describe(result: DecisionRules) -> str:
    """The readable summary."""
    lines, is_list = heading(result), result.decided is not None
    rules = list(islice(result, SHOWN_OF_LIST if is_list else SHOWN))
    texts = [[conditions_text(rule), rule.decision] for rule in rules]
    header, counts = ["covered", "correct"], [[rule.covered, rule.correct] for rule in rules]
    if result.decided is not None:
        header, counts = ["decided", "right"], result.decided.tolist()
        texts += [["otherwise", str(result.default)]] * (len(rules) == len(result))
    rows = [[*text, f"{a:,}", f"{b:,}"] for text, (a, b) in zip(texts, counts, strict=False)]
    if rows:
        lines += aligned(["if", "then", *header], rows, left=2)
    if more := len(result) - len(rules):
        shorter = "" if is_list else ", and --max-rules 16 a short list"
        lines.append(f"  ... and {more:,} more; -o FILE.csv gives them all{shorter}")
    if len(result) >= SUSPECT_RULES and not (is_list or result.validation):
        lines.append("So many rules may fit noise; --folds 5 tells how they do on new rows")
    return "\n".join(lines)


def heading(result: DecisionRules) -> list[str]:
    """The first lines of the summary."""
    rules = counted(len(result), "rule")
    if result.default is not None:
        default = f'{result.decision} = "{result.default}"'
        reach = (
            f"A list of {rules}. The first that a row meets decides; a row that meets none gets "
            f"{default}"
            if len(result)
            else f"No rules: every row gets {default}"
        )
    elif result.uncovered:
        reach = f"{rules}, covering all but {counted(result.uncovered, 'object')}"
    else:
        reach = f"{rules}, covering every object"
    lines = [size_line(result), reach]
    if count := len(result.fallback_table.decision):
        table = "the table, once cut," if result.cuts else "the table"
        lines.append(f"{counted(count, 'fallback')} for where {table} contradicts itself")
    if len(result) > SHOWN and (names := _leading_attributes(result)):
        lines.append(f"The rules rest most on {', '.join(names)}")
    if found := result.validation:
        usual = result.decisions[int(np.argmax(result.objects_by_decision))]
        lines.append(
            f"On rows held out, in {found['folds']} folds, such rules are right "
            f'{found["accuracy"]:.1%} of the time; always guessing "{usual}" is right '
            f"{found['majority']:.1%}"
        )
    return lines


def finding(result: DecisionRules) -> str:
    """What the rules predict and from what; and how well, or else the first of them."""
    noun = "object" if result.parameters.get("weight") is not None else "row"
    objects, most = counted(result.objects, noun), max(result.objects_by_decision)
    usual = result.decisions[result.objects_by_decision.index(most)]
    if not len(result):
        return (
            f'No rule was found that predicts "{result.decision}" in {objects}. '
            f'Its most common value is "{usual}" ({percent(most / result.objects)}).'
        )
    names = _leading_attributes(result)
    found = (
        f"{counted(len(result), 'rule')} {'predicts' if len(result) == 1 else 'predict'} "
        f'"{result.decision}"{f", mainly from {in_words(names)}" if names else ""}.'
    )
    if tested := result.validation:
        return (
            f"{found} On rows that they weren't learnt from, such rules are right "
            f"{percent(tested['accuracy'])} of the time, against {percent(tested['majority'])} "
            f'for always guessing "{usual}".'
        )
    first = result[0]
    return (
        f'{found} The first says "{first.decision}" if {conditions_text(first)}, and is right in '
        f"{first.correct:,} of the {first.covered:,} such {noun}s in this table."
    )


def _leading_attributes(result: DecisionRules) -> list[str]:
    """The attributes whose rules are correct on the most objects."""
    table = result.table
    objects = np.bincount(table.attribute, np.repeat(table.correct, np.diff(table.offsets)))
    ranked = np.argsort(-objects, kind="stable")[: min(np.count_nonzero(objects), SHOWN_ATTRIBUTES)]
    return [result.codebook.codings[attribute].name for attribute in ranked]


def conditions_text(rule: DecisionRule) -> str:
    """Such as `oil = low and 2.5 <= speed < 7 and age < 45`."""
    conditions = rule.conditions.items()
    texts = (condition_text(name, value) or f"{name} = {value}" for name, value in conditions)
    return " and ".join(texts) or "always"


MOST_RULES = 2000
MOST_BARS = 40


def add_sections(page: "Page", file: "h5py.File") -> None:
    """Add the strongest rules, and what all of them use."""
    result = unpack(stored_in(file))
    table = result.table
    for line in heading(result):
        page.paragraph(line)

    page.heading("Rules")
    if result.decided is None:
        page.paragraph(
            "A rule covers the objects that meet its conditions, and is correct on those of them "
            "that have its decision. Trust one that covers many."
        )
        _add_rules(page, result, range(len(result)))
    else:
        _add_list(page, result, result.decided.tolist())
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
    page.table(header, rows, len(numbers), "strongest", ["precision"])


def _add_list(page: "Page", result: DecisionRules, decided: list[list[int]]) -> None:
    page.paragraph(
        "Read from the top: a rule decides the objects that meet it and no rule above it, and is "
        "right on those of them that have its decision."
    )
    texts = [[conditions_text(rule), rule.decision] for rule in islice(result, MOST_RULES)]
    texts += [["otherwise", str(result.default)]] * (len(texts) == len(result))
    rows = [
        [number, *text, objects, right, right / objects if objects else ""]
        for number, (text, (objects, right)) in enumerate(zip(texts, decided, strict=False))
    ]
    header = ["rule", "if", "then", "decided", "right", "share right"]
    page.table(header, rows, len(decided), shares=["share right"])
