"""Cells that a sheet shows otherwise than it stores them: merged ones, and formulas with no result.

Excel stores each formula's result. A program that writes a workbook computes none: openpyxl stores
nothing, and XlsxWriter stores 0 and asks Excel to compute all on loading.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from io import BytesIO
from typing import Any
from xml.etree import ElementTree
from zipfile import ZipFile

Place = tuple[int, int]  # a row and a column, from 0
Range = tuple[Place, Place]  # its first and last cell

FORMULA = re.compile(rb"[<:]f[ >/]")
REFERENCE = re.compile(r"([A-Z]+)(\d+)")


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
