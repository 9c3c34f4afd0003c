"""A core as text."""

from mpimine._data.tables.showing import size_line
from mpimine._utils.formatting import aligned, counted
from mpimine.core.result import Core

SHOWN = 30
SHOWN_REDUCTS = 10
UNITS = {
    "discernibility": "pairs told apart",
    "positive-region": "objects in the positive region",
    "entropy": "bits of information about the decision",
}


def describe(result: Core) -> str:
    """The readable summary."""
    lines = heading(result) + _core_lines(result)
    if not result.consistent and result.approximations:
        rows = [
            [name, f"{size['lower']:,}", f"{size['upper']:,}"]
            for name, size in result.approximations.items()
        ]
        lines.append("Objects that surely have each decision, and that may have it:")
        lines += _first_rows(["decision", "lower", "upper"], rows)
    if result.reduct is not None:
        lines.append(f"Reduct ({len(result.reduct)}): {', '.join(result.reduct) or 'empty'}")
    if result.steps:
        rows = [[name, _amount(gain), _amount(to)] for name, gain, to in gains_by_step(result)]
        lines += _first_rows(["step", "gain", "reached"], rows)
    if result.reducts is not None:
        lines.append(f"{counted(len(result.reducts), 'reduct')}, shortest first:")
        lines += [f"  {', '.join(reduct) or 'empty'}" for reduct in result.reducts[:SHOWN_REDUCTS]]
        if len(result.reducts) > SHOWN_REDUCTS:
            lines.append("  ... --json or -o FILE.h5 gives them all")
    return "\n".join(lines)


def heading(result: Core) -> list[str]:
    """The first lines of the summary."""
    lines = [size_line(result)]
    if not result.consistent:
        lines.append(
            f"The table is inconsistent: {counted(result.objects - result.positive, 'object')} "
            "lie in the boundary, where equal attributes meet different decisions."
        )
    core = ", ".join(result.core) or "empty; any one attribute can be left out"
    lines.append(f"Core ({len(result.core)}): {core}")
    lines.append(f"With all attributes: {_amount(result.measures()[0])} {UNITS[result.criterion]}")
    return lines


def gains_by_step(result: Core) -> list[tuple[str, float, float]]:
    """Each step's attribute, what it adds to the measure, and the measure reached."""
    rows, before = [], 0
    for step in result.steps or []:
        rows.append((step["attribute"], step["measure"] - before, step["measure"]))
        before = step["measure"]
    return rows


def _core_lines(result: Core) -> list[str]:
    whole, without = result.measures()
    significance = result.significance
    rows = [
        [
            name,
            _amount(whole - without[name]),
            f"{significance[name]:.3g}",
            "{} and {}".format(*result.witnesses[name]),
        ]
        for name in sorted(result.core, key=without.__getitem__)
    ]
    header = ["attribute", "lost without it", "significance", "witness rows (from 0)"]
    return _first_rows(header, rows) if rows else []


def _first_rows(header: list[str], rows: list[list[str]]) -> list[str]:
    lines = aligned(header, rows[:SHOWN])
    if len(rows) > SHOWN:
        lines.append(f"  ... and {len(rows) - SHOWN:,} more")
    return lines


def _amount(measure: float) -> str:
    return f"{measure:,}" if isinstance(measure, int) else f"{measure:.4g}"
