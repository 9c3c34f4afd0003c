"""What the summaries of all jobs on a decision table start with."""

from typing import Any

from mpimine._utils.formatting import counted


def size_line(result: Any) -> str:
    """Such as `300 rows, 6 attributes, decision: fault`, for a `Core` or `DecisionRules`."""
    size = counted(result.rows, "row")
    if result.objects != result.rows:
        size += f" ({counted(result.objects, 'object')})"
    if result.filtered:
        size += f" and {result.filtered:,} filtered out"
    return f"{size}, {counted(len(result.attributes), 'attribute')}, decision: {result.decision}"
