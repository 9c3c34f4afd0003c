"""Where a text file's data end: above the rows of --skip-footer, or above totals and footnotes."""

from dataclasses import field

from mpimine._io.csv.file import TextFile
from mpimine._io.csv.rows import sample_rows
from mpimine._io.diagnostics.rows import Cells, Finding, judge_last_rows
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

MOST_FOOTER_BYTES = 1 << 20
MOST_FOUND_ROWS = 12
PADDING = b' \t\r\n,;|"'  # a line that holds nothing else is blank


@record
class GivenFooter:
    """The last rows of --skip-footer. Blank lines don't count."""

    rows: int
    most_bytes: int = MOST_FOOTER_BYTES
    findings: list[Finding] = field(default_factory=list)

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

    sample: dict[int, Cells]  # by their offsets
    most_bytes: int
    width: int | None  # where notes stand beside the table
    findings: list[Finding] = field(default_factory=list)

    def length_in(self, text: TextFile, tail: bytes, offset: int) -> int:
        """As `GivenFooter.length_in`. It also sets `findings`."""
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
        count, self.findings = judge_last_rows(last, gaps, sample, is_whole, str(text.file.path))
        return len(tail) - kept_starts[-count] if count else 0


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
