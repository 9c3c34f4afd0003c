"""Rows as a sheet for people to read: lists as plain text, and measures shown rounded.

Only the display is rounded, not the value. Text is always text, never a formula or a link.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from mpimine._io.columns.arrow import is_list
from mpimine._io.write.cells import copied, iso_text, simple_columns, stacked, with_members
from mpimine._io.write.shared import write_at
from mpimine._io.write.shown import ShownTable
from mpimine._memory.scratch import table_to_bytes, tables_from_bytes, using_scratch
from mpimine._mpi.shuffle import send_to
from mpimine._mpi.team import Team
from mpimine._utils.arrays import spans
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import short
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

# Excel's limits. Those on rows and columns are in `tuning`, for the tests to lower.
MOST_CHARACTERS = 32_767
MOST_DIGITS = 15
FIRST_YEAR = 1901  # it has no earlier dates but 1900's, which it gets wrong
LAST_YEAR = 9999

COPIES = 4  # of the cells, on rank 0
HINT = "write .csv or .parquet instead"
HEADER_STYLE = {"bold": True, "bottom": 1, "bg_color": "#EEEEEE"}
HEADER_MARGIN = 4  # characters, for the filter's button
WIDEST = 60
FEWEST_DECIMALS, MOST_DECIMALS = 3, 6
MOST_PERCENT_DECIMALS = 4
ABOUT = "About"  # a name that marks a sheet of notes, which our reader passes over
ABOUT_WIDTHS = 18, 110
LISTED_CELLS = 1 << 16  # that are Python objects at a time


@record
class SheetColumn:
    """Cells as a sheet takes them, and how to show them."""

    cells: pa.Array
    width: int  # in characters
    style: dict[str, str] = field(default_factory=dict)


def write_xlsx(team: Team, path: Path, blocks: Iterator[pa.Table]) -> None:
    """Rows as they are, on one sheet. Collective."""
    write_workbook(team, path, ShownTable(blocks))


def write_workbook(
    team: Team, path: Path, shown: ShownTable, about: Sequence[tuple[str, str]] = ()
) -> None:
    """Rank 0 writes the rows, best first, under a header that stays in view. Collective.

    The labels and texts `about` the run, if there are any, go on a second sheet.
    """
    own: list[pa.Table] = []
    rows = size = 0
    for block in shown.blocks:
        simple = pa.table(simple_columns(copied(block)), block.column_names)
        rows += len(block)
        size += simple.nbytes
        _require_to_fit(rows, block.num_columns)
        if not own or team.workspace.allows(COPIES * size):
            own.append(simple)  # or else it is about to be refused, with what it needs
    _require_to_fit(team.sum(rows), own[0].num_columns)
    team.workspace.require(COPIES * team.sum(size), "a sheet", HINT, on_others=0)
    arrived = send_to(team, table_to_bytes(stacked(own)))
    if team.is_root:
        table = shown.spelled(shown.ranked(stacked(list(tables_from_bytes(arrived)))))
        write_at(path, [(0, _workbook(table, shown, about, team.workspace.folder))])


def _require_to_fit(rows: int, columns: int) -> None:
    most_rows, most_columns = tuning.sheet_most_rows, tuning.sheet_most_columns
    if rows > most_rows:
        raise UserError(f"the result has more than the {most_rows:,} rows of a sheet; {HINT}")
    if columns > most_columns:
        raise UserError(f"the result has more than the {most_columns:,} columns of a sheet; {HINT}")


def _workbook(
    table: pa.Table, shown: ShownTable, about: Sequence[tuple[str, str]], scratch: Path
) -> memoryview:
    names = table.column_names
    columns = [_for_sheet(table[name].combine_chunks(), name, shown) for name in names]
    content = BytesIO()
    with using_scratch(scratch, HINT), TemporaryDirectory(dir=scratch) as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(content, options)
        sheet = book.add_worksheet("result")
        for index, (name, column) in enumerate(zip(names, columns, strict=True)):
            width = min(max(column.width + 2, len(name) + HEADER_MARGIN), WIDEST)
            sheet.set_column(index, index, width, book.add_format(column.style))
            sheet.write_string(0, index, name, book.add_format(HEADER_STYLE))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), len(names) - 1)
        _fill(sheet, [column.cells for column in columns])
        if about:
            _add_about(book, about, table, shown)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as wrapped:
            raise wrapped.args[0] from None
    return content.getbuffer()


def _add_about(
    book: xlsxwriter.Workbook, about: Sequence[tuple[str, str]], table: pa.Table, shown: ShownTable
) -> None:
    """The sheet on the run, and below that the order of the rows and what the columns mean."""
    lines = list(about)
    if keys := shown.keys_in(table):
        ways = {"ascending": "lowest", "descending": "highest"}
        (first, way), *rest = keys
        ties = "".join(f"; then by {name}" for name, _ in rest)
        lines.append(("Order", f"By {first}, the {ways[way]} first{ties}"))
    if explained := [name for name in table.column_names if name in shown.meanings]:
        lines += [("", ""), ("Column", "Meaning")]
        lines += [(name, shown.meanings[name]) for name in explained]
    sheet = book.add_worksheet(ABOUT)
    sheet.hide_gridlines(2)
    sheet.fit_to_pages(1, 0)
    styles = {"bold": True}, {"text_wrap": True}
    formats = [book.add_format(style | {"valign": "top"}) for style in styles]
    for index, width in enumerate(ABOUT_WIDTHS):
        sheet.set_column(index, index, width)
    for row, line in enumerate(lines):
        for index, text in enumerate(line):
            sheet.write_string(row, index, short(text, MOST_CHARACTERS), formats[index])


def _fill(sheet: xlsxwriter.worksheet.Worksheet, columns: list[pa.Array]) -> None:
    for span in spans(0, len(columns[0]), LISTED_CELLS // len(columns)):
        rows = zip(*(column[span].to_pylist() for column in columns), strict=True)
        for row, cells in enumerate(rows, 1 + span.start):
            for index, cell in enumerate(cells):
                if isinstance(cell, str):
                    sheet.write_string(row, index, cell)
                elif isinstance(cell, float) and math.isinf(cell):
                    sheet.write_string(row, index, str(cell))
                elif cell is not None and cell == cell:  # NaN is missing too
                    sheet.write(row, index, cell)


def _for_sheet(cells: pa.Array, name: str, shown: ShownTable) -> SheetColumn:
    kind = cells.type
    if pa.types.is_boolean(kind):
        return SheetColumn(cells, len("FALSE"))
    if pa.types.is_floating(kind):
        return _measures(cells, name in shown.shares, name in shown.amounts)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        if _are_in_a_sheets_years(cells):
            return _times(cells)
        cells, kind = iso_text(cells), pa.string()
    if is_list(kind):
        cells = _in_words(cells)
    text = cells.cast(pa.string())
    width = pc.max(pc.utf8_length(text)).as_py() or 0
    if width > MOST_CHARACTERS:
        raise UserError(
            f"a cell of {name!r} has more than a sheet's {MOST_CHARACTERS:,} characters; {HINT}"
        )
    is_number = pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    if is_number and width <= MOST_DIGITS:  # a longer one, such as an id, would lose digits
        style = {"num_format": "0"} if pa.types.is_integer(kind) else {}
        return SheetColumn(cells, width, style)
    return SheetColumn(text, width, {"num_format": "@"})


def _in_words(lists: pa.Array) -> pa.Array:
    members = lists.flatten()
    words = _in_words(members) if is_list(members.type) else members.cast(pa.string())
    return pc.binary_join(with_members(lists, words.fill_null("")), ", ")


def _measures(cells: pa.Array, is_share: bool, is_amount: bool) -> SheetColumn:
    """With decimals enough to show two digits of the smallest, or else as powers of ten."""
    if pa.types.is_float32(cells.type):
        cells = cells.cast(pa.string()).cast(pa.float64())  # 0.1, and not 0.10000000149
    sizes = np.abs(cells.drop_null().to_numpy())
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    digits = int(np.log10(sizes.max(initial=1))) + 1
    decimals = max(1 - math.floor(np.log10(sizes.min(initial=1))), FEWEST_DECIMALS)
    if is_share:
        decimals = min(decimals - 2, MOST_PERCENT_DECIMALS)
        pattern, width = f"{0:.{decimals}%}", len("100.%") + decimals
    elif is_amount:
        pattern, width = "#,##0.00", len("-.00") + digits + digits // 3
    elif decimals > MOST_DECIMALS or digits > MOST_DIGITS:
        pattern, width = "0.00E+00", len("-0.00E+000")
    elif (sizes == sizes.round()).all():
        pattern, width = "0", len("-") + digits
    else:
        pattern, width = f"{0:.{decimals}f}", len("-.") + digits + decimals
    return SheetColumn(cells, width, {"num_format": pattern, "align": "right"})


def _are_in_a_sheets_years(times: pa.Array) -> bool:
    years = pc.year(times).drop_null().to_numpy()
    return bool(((years >= FIRST_YEAR) & (years <= LAST_YEAR)).all())


def _times(cells: pa.Array) -> SheetColumn:
    """A sheet knows no time zones, so a time is that on the clock of its own."""
    pattern = "yyyy-mm-dd"
    if pa.types.is_timestamp(cells.type):
        cells = pc.local_timestamp(cells).cast(pa.timestamp("us"), safe=False)
        pattern += " hh:mm:ss"
    return SheetColumn(cells, len(pattern), {"num_format": pattern})
