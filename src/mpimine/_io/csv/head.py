"""The first lines of a text file, and what stands above its data in any layout."""

import re
from codecs import BOM_UTF8

from mpimine._io.csv.file import HEAD_LINES, TextFile
from mpimine._io.csv.footers import GivenFooter
from mpimine._io.files import InputFile
from mpimine._io.options import ReadOptions
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

EXCEL_HINT = re.compile(rb'"?sep=([ -~\t])"?[\r\n]*')
REMARK = re.compile(rb"#(#|\s|$)")  # but not a hashtag


@record
class Head:
    """What the dialect is told by."""

    text: TextFile  # starts at the first of `lines`
    lines: list[bytes]  # with those of --comment blanked
    remarks: list[bytes]  # above them
    delimiter: str | None  # where an option or the file names it


def read_head(file: InputFile, options: ReadOptions, remark: re.Pattern[bytes] = REMARK) -> Head:
    """Pass a BOM, Excel's `sep=` line, `--skip-lines`, and the remarks above the data."""
    text = TextFile(file, options.encoding, (options.comment or "").encode())
    skipped = options.skip_lines or 0
    lines = text.head(HEAD_LINES + skipped)
    if lines and lines[0].startswith(BOM_UTF8):
        text.start = len(BOM_UTF8)
        lines[0] = lines[0].removeprefix(BOM_UTF8)
    if skipped > len(lines) > 0:
        raise UserError(
            f"--skip-lines {skipped} is more than the {len(lines)} lines of {file.path}"
        )
    delimiter = options.delimiter
    if lines and (hint := EXCEL_HINT.fullmatch(lines[0])):
        delimiter = delimiter or hint[1].decode()
        skipped = max(skipped, 1)
    if options.skip_footer and lines:
        text.cut_footer(GivenFooter(options.skip_footer))
        lines = _above_footer(lines, text)
    remarks = []
    while True:
        for line in _blanked(lines[skipped:], text.comment):
            if not text.comment and remark.match(line):
                remarks.append(line)
            elif line.strip():
                break
            skipped += 1
        if not skipped:
            return Head(text, _blanked(lines, text.comment), remarks, delimiter)
        text.skip(lines[:skipped])
        lines, skipped = text.head(), 0


def _above_footer(lines: list[bytes], text: TextFile) -> list[bytes]:
    if text.stop is None:
        return lines
    return b"".join(lines)[: text.stop - text.start].splitlines(keepends=True)


def _blanked(lines: list[bytes], comment: bytes) -> list[bytes]:
    """Comments as blank lines of the same length, so that offsets hold."""
    if not comment:
        return lines
    return [b"\n".rjust(len(line)) if line.startswith(comment) else line for line in lines]


def quoted_line(line: bytes) -> str:
    """The beginning of a line, for a message."""
    return repr(line.decode().strip()[:60])
