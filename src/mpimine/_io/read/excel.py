"""Excel's workbooks, through python-calamine.

A sheet is turned into CSV, so that its titles, empty rows and layouts are read just as in text.
It has a million rows at most and can't be read in parts, so rank 0 does that for all ranks.

A sheet shows two kinds of cell otherwise than it stores them: merged cells, and formulas with no
result. Excel stores each formula's result, but a program that writes a workbook computes none:
openpyxl stores nothing, and XlsxWriter stores 0 and asks Excel to compute all on loading.
"""

import csv
import io
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree
from zipfile import ZipFile

from mpimine._io.columns.spellings import NO_RESULT
from mpimine._io.diagnostics.inputs import sheet_with_table
from mpimine._io.files import InputFile, reading_file
from mpimine._io.options import ReadOptions
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError, listed

if TYPE_CHECKING:
    import pyarrow as pa
    from python_calamine import CalamineSheet, CalamineWorkbook

Place = tuple[int, int]  # a row and a column, from 0
Range = tuple[Place, Place]  # its first and last cell

FORMULA = re.compile(rb"[<:]f[ >/]")
REFERENCE = re.compile(r"([A-Z]+)(\d+)")
MEMORY_PER_XML_BYTE = 3


def fill_merged(rows: list[list[Any]], start: Place, ranges: Sequence[Range]) -> int:
    """Give each cell of a merged range its value. Returns the number of ranges that were filled.

    `rows` begin at `start`. A title, a group's heading or a footnote stays in its first cell, and
    a row with no cell of its own stays empty.
    """
    top, left = start
    areas = [
        (range(first[0] - top, last[0] - top + 1), range(first[1] - left, last[1] - left + 1))
        for first, last in ranges
        if top <= first[0] < top + len(rows) and left <= first[1] < left + len(rows[0])
    ]
    filled = [len(row) - row.count("") for row in rows]
    spanned = {row for down, across in areas if len(across) > 1 for row in down}
    continued = {row for down, _ in areas for row in down[1:]}
    plain = (row for row, count in enumerate(filled) if count > 1 and row not in spanned)
    first_plain, count = next(plain, len(rows)), 0
    for down, across in areas:
        value = rows[down.start][across.start]
        is_alone = filled[down.start] == 1 and down.start not in continued
        is_heading = len(across) > 1 and (down.start < first_plain or is_alone)
        if is_heading or value == "":
            continue
        count += 1
        for row in range(down.start, min(down.stop, len(rows))):
            if filled[row]:
                width = len(rows[row][across.start : across.stop])
                rows[row][across.start : across.stop] = [value] * width
    return count


def formulas_without_results(book: ZipFile, sheet: str) -> list[Place]:
    """The cells of the named sheet whose formulas no spreadsheet program has computed."""
    members = {name.replace("\\", "/").lower(): name for name in book.namelist()}
    main = next((name for name in members if posixpath.basename(name) == "workbook.xml"), None)
    if main is None:  # a binary workbook, which only Excel writes
        return []
    folder = posixpath.dirname(main)
    workbook = ElementTree.fromstring(book.read(members[main]))
    links = ElementTree.fromstring(
        book.read(members[posixpath.join(folder, "_rels/workbook.xml.rels")])
    )
    entry = next(e for e in workbook.iterfind(".//{*}sheet") if e.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(e.attrib["Target"] for e in links if e.get("Id") == link).replace("\\", "/")
    path = posixpath.normpath(posixpath.join(folder, target)).lstrip("/").lower()
    xml = book.read(members[path if path in members else target.lower()])
    if not FORMULA.search(xml):
        return []
    settings = workbook.find("{*}calcPr")
    is_stale = settings is not None and settings.get("fullCalcOnLoad") in ("1", "true")
    by_column = defaultdict(list)
    for place, result in _formulas(xml):
        by_column[place[1]].append((place, result))
    places = []
    for formulas in by_column.values():
        are_placeholders = is_stale and all(result in (None, "0") for _, result in formulas)
        places += [place for place, result in formulas if result is None or are_placeholders]
    return places


def _formulas(xml: bytes) -> Iterator[tuple[Place, str | None]]:
    """Each formula's cell and stored result. A row or cell with no reference follows the last."""
    row = -1
    for _, element in ElementTree.iterparse(BytesIO(xml)):
        if element.tag.rpartition("}")[2] != "row":
            continue
        row, column = int(element.get("r", row + 2)) - 1, -1
        for cell in element:
            reference = REFERENCE.fullmatch(cell.get("r", ""))
            column = _column_number(reference[1]) if reference else column + 1
            if cell.find("{*}f") is not None and cell.find("{*}is") is None:
                result = cell.findtext("{*}v")
                yield (row, column), result if cell.get("t") == "str" else result or None
        element.clear()


def _column_number(letters: str) -> int:
    return sum((ord(a) - ord("A") + 1) * 26**power for power, a in enumerate(letters[::-1])) - 1


def sheets_as_text(
    team: Team, files: list[InputFile], options: ReadOptions
) -> tuple[list[InputFile], ReadOptions]:
    """Each workbook's sheet as a text file in memory, and the options that read it. Collective."""
    options.warn_if_given(team, ["delimiter", "encoding"], "a sheet has cells of its own")
    texts = team.on_root(lambda: [_as_csv(team, file.path, options) for file in files])
    files = [
        replace(
            file,
            format="text",
            size=len(text),
            content=text,
            lacks_results=NO_RESULT.encode() in text,
        )
        for file, text in zip(files, texts, strict=True)
    ]
    return files, replace(options, dataset=None, delimiter=",", encoding="utf-8")


def require_results(file: InputFile, block: list["pa.Array"], names: list[str]) -> None:
    """Refuse a block of a sheet's named columns that has a formula with no result."""
    import pyarrow.compute as pc

    for name, cells in zip(names, block, strict=True):
        if pc.equal(cells.flatten() if cells.type.num_fields else cells, NO_RESULT).true_count:
            hint = ", or leave out that column or, by --skip-footer, a last row of totals"
            raise no_results(f"column {name!r} of {file.path}", hint)


def no_results(what: str, other_hint: str = "") -> UserError:
    """The refusal of formulas with no result."""
    return UserError(
        f"{what} has formulas whose results are not stored, as when a program wrote the workbook; "
        f"open it in Excel or LibreOffice, recalculate and save it{other_hint}"
    )


def _as_csv(team: Team, path: Path, options: ReadOptions) -> bytes:
    try:
        from python_calamine import CalamineWorkbook
    except ImportError:
        raise UserError(
            f"{path} is an Excel workbook, which needs python-calamine: "
            "pip install 'mpimine[excel]', or save the sheet as CSV"
        ) from None
    text = io.StringIO()
    with reading_file(path, Exception), path.open("rb") as file:
        archive = ZipFile(file)
        unpacked = sum(member.file_size for member in archive.infolist())
        needed = int(MEMORY_PER_XML_BYTE * unpacked)
        team.workspace.require(needed, f"the workbook {path}", "save its sheet as CSV", on_others=0)
        file.seek(0)
        sheet = _sheet_of(team, CalamineWorkbook.from_filelike(file), path, options.dataset)
        rows, start = sheet.to_python(skip_empty_area=True), sheet.start
        if places := formulas_without_results(archive, sheet.name):
            rows, start = _with_marks(rows, start, places)
        if merged := fill_merged(rows, start, sheet.merged_cell_ranges or []):
            team.note(
                f"read {merged:,} merged range(s) of {path} with the value in each of their cells; "
                "to read those cells as empty, unmerge them"
            )
        text.write("\n" * start[0])  # so that a line's number is its row's in the sheet
    point = options.decimal or "."
    csv.writer(text).writerows([_spelled(cell, point) for cell in row] for row in rows)
    return text.getvalue().encode()


def _with_marks(
    rows: list[list[Any]], start: Place, places: list[Place]
) -> tuple[list[list[Any]], Place]:
    """The rows with `NO_RESULT` in these cells, and where they now start."""
    corners = [start, (start[0] + len(rows) - 1, start[1] + len(rows[0]) - 1), *places]
    (top, bottom), (left, right) = ((min(side), max(side)) for side in zip(*corners, strict=True))
    marked = [[""] * (right - left + 1) for _ in range(top, bottom + 1)]
    for row, cells in enumerate(rows, start[0] - top):
        marked[row][start[1] - left : start[1] - left + len(cells)] = cells
    for row, column in places:
        marked[row - top][column - left] = NO_RESULT
    return marked, (top, left)


def _sheet_of(
    team: Team, workbook: "CalamineWorkbook", path: Path, name: str | None
) -> "CalamineSheet":
    """The sheet that `--dataset` names, or else the only one on view that has a table."""
    names = workbook.sheet_names
    if name is None:
        shown = [s.name for s in workbook.sheets_metadata if str(s.visible).endswith("Visible")]
    else:
        close = [known for known in names if known.strip().casefold() == name.strip().casefold()]
        if not (shown := [name] if name in names else close):
            raise UserError(f"--dataset: {path} has no sheet {name!r}; it has {listed(names)}")
    sheets = (workbook.get_sheet_by_name(each, load_merged_cells=True) for each in shown)
    filled = {sheet.name: sheet for sheet in sheets if sheet.height}
    if not filled:
        raise UserError(f"the sheet {listed(shown)} of {path} is empty: it has no rows")
    return filled[sheet_with_table(team, list(filled), path)]


def _spelled(cell: object, point: str) -> str:
    """Excel holds every number as a float, and 7 is an item that isn't called 7.0."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        is_whole = cell.is_integer() and abs(cell) < 2**63
        return str(int(cell)) if is_whole else repr(cell).replace(".", point)
    if isinstance(cell, datetime):
        return cell.isoformat(" ")
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
