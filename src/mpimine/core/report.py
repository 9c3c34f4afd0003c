"""A core as a printed summary, and as the sections of a report."""

from typing import TYPE_CHECKING, Any

from mpimine._data.tables.coded import size_line
from mpimine._framework.results import stored_in
from mpimine._utils.errors import exact
from mpimine._utils.formatting import aligned, counted, in_words, percent
from mpimine.core.layout import unpack
from mpimine.core.result import Core

if TYPE_CHECKING:  # a plain run prints the summary, and needs neither
    import h5py

    from mpimine.report.markup import Page

SHOWN = 30
SHOWN_REDUCTS = 10
NAMED = 10  # attributes in the finding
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
    if (
        result.reduct is None
        and result.reducts is None
        and result.measures()[0]
        and not result.core
    ):
        lines.append("Others can stand in for each attribute; --reduct finds a set that is enough")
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
        table = "The table, once cut," if result.cuts else "The table"
        lines.append(
            f"{table} is inconsistent: {counted(result.objects - result.positive, 'object')} "
            "lie in the boundary, where rows with equal attributes have different decisions."
        )
    core = ", ".join(result.core) or "empty; no single attribute is indispensable"
    lines.append(f"Core ({len(result.core)}): {core}")
    lines.append(f"With all attributes: {_amount(result.measures()[0])} {UNITS[result.criterion]}")
    return lines


def finding(result: Core) -> str:
    """Which columns are enough to predict the decision, and which can't be left out."""
    columns, decision = counted(len(result.attributes), "column"), f'"{result.decision}"'
    core = sorted(result.core, key=result.measures()[1].__getitem__)
    reduct = result.reducts[0] if result.reduct is None and result.reducts else result.reduct
    if not result.measures()[0] or reduct == []:
        return f"By this measure, no column is needed to tell the values of {decision} apart."
    if reduct:
        in_order = [*(step["attribute"] for step in result.steps or ()), *reduct]
        is_exact = not exact("--tolerance", result.parameters.get("tolerance") or 0)
        found = (
            f"Of {columns}, {len(reduct):,} {'tells' if len(reduct) == 1 else 'tell'} the values "
            f"of {decision} apart {'' if is_exact else 'nearly '}as well as all do: "
            f"{in_words(sorted(reduct, key=in_order.index), NAMED)}."
        )
        if is_exact and core:
            found += f" No other column can stand in for {len(core):,} of them."
        return found
    found = f"Of {columns}, any one can be left out without losing anything about {decision}."
    if core:
        found = (
            f"Of {columns}, {len(core):,} can't be left out without losing something about "
            f"{decision}: {in_words(core, NAMED)}."
        )
    if not result.consistent:
        share = percent(1 - result.positive / result.objects)
        cut = ", with the numbers cut into bins" if result.cuts else ""
        return f"{found} In {share} of the cases, even all columns together don't settle it{cut}."
    if alone := result.information_alone:
        return f"{found} By itself, {max(alone, key=alone.__getitem__)} tells the most."
    return found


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


MOST_BARS = 40
MOST_REDUCTS = 1000


def add_sections(page: "Page", file: "h5py.File") -> None:
    """Add all that a saved core holds."""
    result = unpack(stored_in(file))
    for line in heading(result):
        page.paragraph(line)
    _add_attributes(page, result)
    if result.core:
        _add_witnesses(page, result)
    if result.approximations and not result.consistent:
        page.heading("Approximations")
        page.paragraph("The objects that surely have each decision, and those that may have it.")
        rows = [[name, *size.values()] for name, size in result.approximations.items()]
        page.table([result.decision, "lower", "upper"], rows)
    if result.reduct is not None:
        page.heading("Reduct")
        page.paragraph(", ".join(result.reduct) or "No attribute is needed.")
    if result.steps:
        page.paragraph(f"Its steps, in the order added. The unit: {UNITS[result.criterion]}.")
        steps = [[number, *step] for number, step in enumerate(gains_by_step(result), 1)]
        page.table(["step", "attribute", "gain", "reached"], steps)
    if result.reducts is not None:
        page.heading("All reducts")
        rows = [[", ".join(reduct), len(reduct)] for reduct in result.reducts[:MOST_REDUCTS]]
        page.table(["attributes", "size"], rows, len(result.reducts), "shortest")
    if result.cuts:
        page.heading("Cuts")
        rows = [[name, ", ".join(f"{x:g}" for x in cuts)] for name, cuts in result.cuts.items()]
        page.table(["attribute", "cuts"], rows)


def _add_attributes(page: "Page", result: Core) -> None:
    significance, alone = result.significance, result.information_alone or {}
    whole, without = result.measures()
    ranked = sorted(result.attributes, key=lambda name: (without[name], -alone.get(name, 0)))
    page.heading("Attributes by significance")
    page.paragraph(
        "Significance is the share of the measure that is lost without an attribute. Those that "
        "lose any are the core. A good predictor scores 0 if others can replace it."
    )
    if result.core:
        _add_bars(page, result, significance, "significance")
    header = ["attribute", "in the core", "significance", "lost without it"]
    rows: list[list[Any]] = [
        [
            name,
            "core" if name in result.witnesses else "",
            significance[name],
            whole - without[name],
        ]
        for name in ranked
    ]
    if alone:
        page.paragraph("What an attribute tells alone is its information about the decision.")
        _add_bars(page, result, alone, "bits alone")
        header.append("bits alone")
        rows = [[*row, alone[name]] for row, name in zip(rows, ranked, strict=True)]
    page.table(header, rows, shares=["significance"])


def _add_bars(page: "Page", result: Core, values: dict[str, float], label: str) -> None:
    names = sorted(values, key=values.__getitem__, reverse=True)[:MOST_BARS]
    if len(values) > MOST_BARS:
        page.paragraph(f"The plot shows a sample: the first {MOST_BARS}.")
    labels = [f"\N{BLACK STAR} {name}" if name in result.witnesses else name for name in names]
    title = f"{label} (\N{BLACK STAR} core)"
    page.bars(labels, [values[name] for name in names], title, are_shares=label == "significance")


def _add_witnesses(page: "Page", result: Core) -> None:
    page.heading("Witnesses")
    page.paragraph(
        "Two data rows, counted from 0, that differ in decision and in this attribute alone."
    )
    header = ["attribute", "row", "other row"]
    rows: list[list[Any]] = [[name, *result.witnesses[name]] for name in result.core]
    if found := result.witness_values:
        header += ["value", "other value", "decision", "other decision"]
        for row, name in zip(rows, result.core, strict=True):
            row += found[name]["values"] + found[name]["decisions"]
    page.table(header, rows)
