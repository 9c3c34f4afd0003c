"""Weka's ARFF and KEEL's form of it: declarations, then rows with either kind of quote."""

import re
from collections.abc import Iterator

from mpimine._io.csv.file import TextFile
from mpimine._io.csv.head import TextHead
from mpimine._io.csv.layout import TextLayout
from mpimine._io.csv.rows import sample_rows
from mpimine._io.diagnostics.rows import Diagnostic
from mpimine._io.options import BLANKS
from mpimine._utils.errors import UserError

QUOTED = r"""'(?:[^'\\\r\n]|\\.)*'|"(?:[^"\\\r\n]|\\.)*\""""
# A % glued to a value starts a comment only if words follow it: 50% is a value.
COMMENT = r"""(?:(?<![^\s'"])%|%(?= ?[A-Za-z]))[^\r\n]*"""
QUOTED_OR_COMMENT = re.compile(rf"(?<![^,;\s])({QUOTED})|{COMMENT}")
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
ROLES = re.compile(r"@(input|output)s?\s+([^%]*).*", re.IGNORECASE)
SPARSE_OR_WEIGHTED = re.compile(r"^\s*\{|[,\s]\{[^{}]*\}\s*$", re.MULTILINE)
KEEL_NULL = "<null>"


def is_arff(lines: list[bytes]) -> bool:
    """Whether a file that starts with these lines is ARFF."""
    filled = (line for line in map(bytes.strip, lines) if line and not line.startswith(b"%"))
    return re.match(rb"@relation\b|@attribute\s", next(filled, b""), re.IGNORECASE) is not None


def read_declarations(head: TextHead) -> TextLayout:
    """The columns. Moves the file's start to its first data row."""
    text = head.text
    text.is_arff = True
    names: list[str] = []
    nominal: set[int] = set()
    roles: dict[str, list[str]] = {}
    in_braces = False  # a list of labels may go on for several lines
    for line, offset in _declarations(text):
        if declared := ATTRIBUTE.match(line):
            kind = declared[2].lower()
            if kind.startswith("relational"):
                raise UserError(
                    f"{text.place(offset)} declares a relational attribute; flatten the table first"
                )
            if not kind.startswith(("numeric", "real", "integer")):
                nominal.add(len(names))
            names.append(_unquoted(declared[1]).strip())
            in_braces = kind.startswith("{") and "}" not in kind
        elif role := ROLES.match(line):
            given = re.findall(rf"{QUOTED}|[^,\s]+", role[2])
            roles[role[1].lower()] = [_unquoted(name).strip() for name in given]
        elif in_braces:
            in_braces = "}" not in line
        elif not line.lower().startswith("@relation"):
            raise UserError(f"{text.place(offset)} is not an ARFF declaration: {line[:60]!r}")
    if not names:
        raise UserError(f"{text.file.path} is ARFF with no @attribute line: it has no columns")
    text.delimiter = head.delimiter or _delimiter(text, len(names))
    return _by_roles(names, nominal, roles, str(text.file.path))


def _declarations(text: TextFile) -> Iterator[tuple[str, int]]:
    """Each line above @data that is no comment, and its offset."""
    while lines := text.head():
        for raw in lines:
            line, offset = raw.decode().strip(), text.start
            text.skip([raw])
            if line.lower().startswith("@data"):
                return
            if line and not raw.lstrip().startswith((b"%", text.comment or b"%")):
                yield line, offset
    raise UserError(f"{text.file.path} is ARFF with no @data line: it has no rows")


def _delimiter(text: TextFile, width: int) -> str:
    """Commas, unless tabs or blanks give more of the first rows the declared width."""
    lines = as_csv(b"".join(text.head()).decode()).encode().splitlines(keepends=True)

    def fitting_rows(delimiter: str) -> int:
        return sum(len(row.cells) == width for row in sample_rows(lines, delimiter, most=20))

    return max((",", "\t", BLANKS), key=fitting_rows)


def _by_roles(
    names: list[str], nominal: set[int], roles: dict[str, list[str]], where: str
) -> TextLayout:
    """KEEL's @inputs and then its @outputs, so that the output is the last column."""
    inputs, outputs = roles.get("input"), roles.get("output")
    if unknown := set(inputs or ()).union(outputs or ()).difference(names):
        raise UserError(
            f"{where} has {min(unknown)!r} in @inputs or @outputs, but no such @attribute"
        )
    last = set(outputs or ())
    first = set(names if inputs is None else inputs) - last
    if outputs is None:
        last = set(names) - first
    positions = [at for role in (first, last) for at, name in enumerate(names) if name in role]
    layout = TextLayout([names[at] for at in positions], positions, len(names))
    layout.nominal = {column for column, at in enumerate(positions) if at in nominal}
    if len(positions) < len(names):
        name = min(set(names) - first - last)
        message = f"left out {name!r}, which is in neither @inputs nor @outputs of {where}"
        layout.diagnostics.append(Diagnostic(message))
    if len(last) > 1:
        message = f"{where} has {len(last)} @outputs, which are its last columns"
        layout.diagnostics.append(Diagnostic(f"{message}; to pick the decision, use --decision"))
    return layout


def _unquoted(token: str) -> str:
    return re.sub(r"\\(.)", r"\1", token[1:-1]) if token[0] in "'\"" else token


def as_csv(records: str) -> str:
    """The same lines with comments dropped, and quotes as CSV has them."""
    records = records.replace(KEEL_NULL, "?")
    if any(mark in records for mark in "'\"%"):
        records = QUOTED_OR_COMMENT.sub(_requoted, records)
    if "{" in records and SPARSE_OR_WEIGHTED.search(records):
        raise UserError(
            "this ARFF has sparse rows or {weights}; "
            "save it in the dense form, with weights as a column"
        )
    return records


def _requoted(found: re.Match[str]) -> str:
    if not found[1]:
        return ""
    return '"' + _unquoted(found[1]).replace('"', '""') + '"'
