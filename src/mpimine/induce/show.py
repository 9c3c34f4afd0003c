"""Decision rules as text."""

import re
from itertools import islice

from mpimine._data.tables.showing import size_line
from mpimine._utils.formatting import aligned, counted
from mpimine.induce.result import DecisionRule, DecisionRules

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
