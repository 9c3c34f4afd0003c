"""What stands above and below the data of a text file, in any layout.

Above: a byte order mark, Excel's `sep=` line, the lines of --skip-lines, and comments.
Below: the rows of --skip-footer, or else totals and footnotes.
"""

import re
from codecs import BOM_UTF8
from dataclasses import field
from itertools import chain

from mpimine._io.csv.file import HEAD_LINES, TextFile
from mpimine._io.csv.rows import sample_rows
from mpimine._io.diagnostics.rows import (
    Diagnostic,
    TextCells,
    judge_last_line,
    judge_last_rows,
    report,
)
from mpimine._io.files import InputFile
from mpimine._io.options import ReadOptions
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

MOST_FOOTER_BYTES = 1 << 20
MOST_FOUND_ROWS = 12
MOST_FOOTER_NOTES = 3
PADDING = b' \t\r\n,;|"'  # a line that holds nothing else is blank
EXCEL_SEP_LINE = re.compile(rb'"?sep=([ -~\t])"?[\r\n]*')
COMMENT = re.compile(rb"#(#|\s|$)")  # but not a hashtag


@record
class GivenFooter:
    """The last rows of --skip-footer. Blank lines don't count."""

    rows: int
    most_bytes: int = MOST_FOOTER_BYTES
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def length_in(self, text: TextFile, tail: bytes, offset: int) -> int:
        """The footer's bytes, given the file's last lines, which start at `offset`."""
        starts = _last_row_starts(tail, text.comment, self.rows + 1)
        if len(starts) <= self.rows:
            what = (
                "all the rows"
                if offset == text.start
                else f"over {self.most_bytes >> 20} MiB, the limit,"
            )
            raise UserError(f"--skip-footer {self.rows} leaves out {what} of {text.file.path}")
        return len(tail) - starts[1]


@record
class FoundFooter:
    """The totals and footnotes below a table whose first rows are `sample`."""

    sample: dict[int, TextCells]  # by their offsets
    most_bytes: int
    width: int | None  # where notes stand beside the table
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def length_in(self, text: TextFile, tail: bytes, offset: int) -> int:
        """As `GivenFooter.length_in`. It also sets `diagnostics`."""
        starts = _last_row_starts(tail, text.comment, MOST_FOUND_ROWS)
        last, gaps, kept_starts = [], [], []
        for start, stop in zip(starts, [*starts[1:], len(tail)], strict=False):
            line = tail[start:stop].decode(errors="replace").encode()  # the reader refuses it later
            for row in sample_rows([line], text.delimiter, most=1):
                is_title = offset + start < min(self.sample)
                if any(cells := row.cells[: self.width]) and not is_title:
                    last.append(cells)
                    gaps.append(_follows_blank_line(tail, start))
                    kept_starts.append(start)
        first = offset + min(kept_starts, default=len(tail))
        sample = [cells for start, cells in self.sample.items() if start < first]
        is_whole = len(sample) < len(self.sample)  # no row lies between the sample and `last`
        count, self.diagnostics = judge_last_rows(last, gaps, sample, is_whole, str(text.file.path))
        return len(tail) - kept_starts[-count] if count else 0


@record
class TotalLine:
    """A last line such as `Total: 25 baskets`, below one basket a line."""

    most_bytes: int = 1024
    diagnostics: list[Diagnostic] = field(default_factory=list)

    def length_in(self, text: TextFile, tail: bytes, offset: int) -> int:
        """As `FoundFooter.length_in`."""
        starts = _last_row_starts(tail[-self.most_bytes :], text.comment, 2)
        if len(starts) < 2:
            return 0
        line = tail[-self.most_bytes :][starts[1] :]
        rows = sample_rows([line.decode(errors="replace").encode()], text.delimiter, most=1)
        self.diagnostics = judge_last_line(rows[0].cells if rows else [], str(text.file.path))
        return len(line) if self.diagnostics else 0


def report_footers(team: Team, texts: list[TextFile]) -> None:
    """Tell of the footers that were found. Of a folder's files, the first few stand for all."""
    diagnostics = [found for text in texts if text.footer for found in text.footer.diagnostics]
    report(team, sorted(diagnostics, key=lambda found: not found.is_ambiguous)[:MOST_FOOTER_NOTES])


def report_late_footers(team: Team, texts: list[TextFile]) -> None:
    """Once the rows are read: tell of the footers of long streams. Collective."""
    if streams := [text for text in texts if text.footer and text.stop is None]:
        everyone = team.allgather([text.footer.diagnostics for text in streams if text.footer])
        for diagnostics in zip(*everyone, strict=True):
            report(team, chain(*diagnostics))


def _last_row_starts(tail: bytes, comment: bytes, most: int) -> list[int]:
    """The offsets of the last rows that aren't blank. A row has an even number of quotes."""
    starts: list[int] = []
    start, quotes = len(tail), 0
    for line in reversed(tail.splitlines(keepends=True)):
        start -= len(line)
        if comment and line.startswith(comment):
            continue
        quotes += line.count(b'"')
        if not (quotes % 2 and _ends_inside_quotes(tail[:start])):
            quotes = 0
            if line.strip(PADDING):
                starts.append(start)
        if len(starts) == most:
            break
    return starts[::-1]


def _ends_inside_quotes(text: bytes) -> bool:
    """Whether its last quote stands at the start of a cell, as that of 5" doesn't."""
    before, quote, _ = text.replace(b'""', b"").rpartition(b'"')
    return bool(quote) and before[-1:] in b"\t\r\n,;|"


def _follows_blank_line(tail: bytes, start: int) -> bool:
    lines = tail[max(start - 4096, 0) : start].splitlines()
    return len(lines) > 1 and not lines[-1].strip(PADDING)


@record
class TextHead:
    """The first lines of a file, from which its delimiter and header are found."""

    text: TextFile  # starts at the first of `lines`
    lines: list[bytes]  # with those of --comment blanked
    comments: list[bytes]  # above them
    delimiter: str | None  # where an option or the file names it


def read_head(
    file: InputFile,
    options: ReadOptions,
    comment_line: re.Pattern[bytes] = COMMENT,
    workspace: Workspace | None = None,
) -> TextHead:
    """Pass a BOM, Excel's `sep=` line, `--skip-lines`, and the comments above the data."""
    text = TextFile(file, options.encoding, (options.comment or "").encode())
    skipped = options.skip_lines or 0
    lines = text.head(HEAD_LINES + skipped, workspace)
    if lines and lines[0].startswith(BOM_UTF8):
        text.start = len(BOM_UTF8)
        lines[0] = lines[0].removeprefix(BOM_UTF8)
    if skipped > len(lines) > 0:
        raise UserError(
            f"--skip-lines {skipped} is more than the {len(lines)} lines of {file.path}"
        )
    delimiter = options.delimiter
    if lines and (named := EXCEL_SEP_LINE.fullmatch(lines[0])):
        delimiter = delimiter or named[1].decode()
        skipped = max(skipped, 1)
    if options.skip_footer and lines:
        text.cut_footer(GivenFooter(options.skip_footer))
        lines = _above_footer(lines, text)
    comments = []
    while True:
        for line in _blanked(lines[skipped:], text.comment):
            if not text.comment and comment_line.match(line):
                comments.append(line)
            elif line.strip():
                break
            skipped += 1
        if not skipped:
            return TextHead(text, _blanked(lines, text.comment), comments, delimiter)
        text.skip(lines[:skipped])
        lines, skipped = text.head(workspace=workspace), 0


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
