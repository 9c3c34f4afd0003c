"""The sections of a report on `apply`."""

import json

import h5py

from mpimine.apply.layout import read_blocks
from mpimine.apply.result import cells_of, spell
from mpimine.apply.shown import SHARES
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
    for block in read_blocks(file, range(min(facts["rows"], MOST_ROWS))):
        cells += [
            [cell if type(cell) in (int, float) else spell(cell) for cell in row]
            for row in cells_of(block, MOST_COLUMNS)
        ]
    shares = SHARES.get(facts["model"], ())
    page.table(block.column_names[:MOST_COLUMNS], cells, facts["rows"], shares=shares)
