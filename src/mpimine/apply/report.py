"""The sections of a report on `apply`."""

import json

import h5py

from mpimine.apply.layout import read_blocks
from mpimine.apply.result import cells_of, spell
from mpimine.apply.shown import shown_by_model
from mpimine.report.markup import Page

MOST_ROWS = 1000
MOST_COLUMNS = 30


def add_sections(page: Page, file: h5py.File) -> None:
    """What the model counted, and the first rows."""
    facts = json.loads(file.attrs["totals"])
    for line in facts["heading"]:
        page.paragraph(line)
    page.heading("Rows")
    cells = []
    shown = shown_by_model(facts["model"], read_blocks(file, range(min(facts["rows"], MOST_ROWS))))
    for block in map(shown.spelled, shown.blocks):
        cells += [
            [cell if type(cell) in (int, float) else spell(cell) for cell in row]
            for row in cells_of(block, MOST_COLUMNS)
        ]
    page.table(block.column_names[:MOST_COLUMNS], cells, facts["rows"], shares=shown.shares)
