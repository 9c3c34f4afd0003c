"""The sections of a report on a core."""

from typing import Any

import h5py

from mpimine._framework.results import stored_in
from mpimine.core.layout import unpack
from mpimine.core.result import Core
from mpimine.core.show import UNITS, gains_by_step, heading
from mpimine.report.markup import Page

MOST_BARS = 40
MOST_REDUCTS = 1000


def add_sections(page: Page, file: h5py.File) -> None:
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


def _add_attributes(page: Page, result: Core) -> None:
    significance, alone = result.significance, result.information_alone or {}
    whole, without = result.measures()
    ranked = sorted(result.attributes, key=lambda name: (without[name], -alone.get(name, 0)))
    page.heading("Attributes by significance")
    page.paragraph(
        "Significance is the share of the measure that is lost without an attribute. Those that "
        "lose any are the core. A good predictor scores 0 if others can stand in for it."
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
    page.table(header, rows)


def _add_bars(page: Page, result: Core, values: dict[str, float], label: str) -> None:
    names = sorted(values, key=values.__getitem__, reverse=True)[:MOST_BARS]
    if len(values) > MOST_BARS:
        page.paragraph(f"The plot shows a sample: the first {MOST_BARS}.")
    labels = [f"\N{BLACK STAR} {name}" if name in result.witnesses else name for name in names]
    page.bars(labels, [values[name] for name in names], f"{label} (\N{BLACK STAR} core)")


def _add_witnesses(page: Page, result: Core) -> None:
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
