"""One basket a line: FIMI, SPMF, or the cells of a CSV file."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from mpimine._data.baskets.blocks import BasketBlock, BasketSource, kept_lengths
from mpimine._data.baskets.names import are_among
from mpimine._io.columns.missing import MissingWords
from mpimine._io.columns.schema import MOST_COLUMNS
from mpimine._io.csv.arff import is_arff
from mpimine._io.csv.file import HEAD_LINES, LONG_LINE_BYTES, SEPARATORS, TextChunk, TextFile
from mpimine._io.csv.head import (
    TextHead,
    TotalLine,
    quoted_line,
    read_head,
    report_footers,
    report_late_footers,
)
from mpimine._io.csv.other_layouts import other_layout
from mpimine._io.csv.ranges import own_chunks
from mpimine._io.csv.rows import item_delimiter, sample_rows, split_rows, table_delimiter
from mpimine._io.diagnostics import basket_lines
from mpimine._io.files import InputFile
from mpimine._io.numbering import finish_reading
from mpimine._io.options import BLANKS, ReadOptions
from mpimine._io.sampling import SampledInput
from mpimine._mpi.shuffle import fold
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

LEADING_COMMENT = re.compile(rb"(#|%|//)(\s|$)|##|%%|```")
COMMENT = re.compile(r"(?:^|(?<=\r))(?:(?:#|%|//)(?=\s|$)|##|%%|```)[^\r\n]*", re.MULTILINE)
SPMF_MARKS = (b"@", b"#", b"%")
SPMF_COMMENT = re.compile(r"(?:^|(?<=\r))[@#%][^\r\n]*", re.MULTILINE)
ITEM_NAME = re.compile(r"@ITEM=([^=]*)=(.*)")
SAMPLED_FILES = 20
SAMPLED_LINES = 5000  # of each
HEADER_LINES = 100  # that show whether the first is a header
NUMBERED_BYTES = 8 << 10
CLIPPED_BYTES = 8 << 10


@record
class LinesDialect:
    """How the files are written."""

    texts: list[TextFile]
    is_numbered: bool  # then every line that starts with @, # or % is a comment, as in SPMF
    has_names: bool  # in SPMF's @ITEM lines
    skips_comments: bool  # among words, wherever they stand
    first_comments: list[bytes]  # above the data
    no_items: list[str]  # notes at the side, and the header, which files that were joined repeat


class LinesSource(BasketSource):
    """Each rank reads its own range of the bytes. A line without items is not a basket."""

    has_empty_baskets = False

    def __init__(
        self,
        team: Team,
        files: list[InputFile],
        options: ReadOptions,
        dialect: LinesDialect,
        sample: SampledInput | None,
    ) -> None:
        super().__init__(str(files[0].path))
        self._team = team
        self._files = files
        self._dialect = dialect
        self._sample = sample
        self.is_free_text = not dialect.has_names  # which are declared
        self._missing_words = MissingWords(options.missing_words).words.union(
            name for name in dialect.no_items if name and not name.isdecimal()
        )
        self._spmf_names: dict[str, str] = {}

    def blocks(self, streaming: bool) -> Iterator[BasketBlock]:
        if streaming and self._dialect.has_names and not self._spmf_names:
            for _ in self.blocks(streaming=False):  # a name may stand on any rank's lines
                pass
        rows_by_file: Counter[Path] = Counter()
        self._comments, self._first_comment = 0, b""
        for chunk in own_chunks(self._team, self._dialect.texts, self._sample):
            text = chunk.text
            rows = split_rows(self._records(chunk), text.delimiter, text.comment, keep_empty=False)
            lengths, cells = np.diff(rows.offsets), rows.cells
            if self._missing_words:
                is_item = ~are_among(cells, self._missing_words)
                lengths, cells = kept_lengths(lengths, is_item), cells.take(is_item.nonzero()[0])
                lengths = lengths[lengths > 0]
            rows_by_file[text.file.path] += len(lengths)
            yield BasketBlock(lengths, self.numbers.of_names(cells))
        self._spmf_names = fold(self._team, self._spmf_names, dict.__or__)
        report_late_footers(self._team, self._dialect.texts)
        if self._dialect.skips_comments:
            self._note_comments()
        self.inputs = finish_reading(self._team, self._files, rows_by_file)

    def _records(self, chunk: TextChunk) -> bytes | memoryview:
        """The chunk without its comments, in which SPMF's names are noted."""
        text = chunk.decoded()
        if self._dialect.skips_comments and _may_have_comments(text):
            comments = COMMENT.findall(text)
            self._comments += len(comments)
            self._first_comment = self._first_comment or "".join(comments[:1]).encode()
            return COMMENT.sub("", text).encode()
        if not self._dialect.is_numbered or not any(mark in text for mark in "@#%"):
            return chunk.data
        for named in filter(None, map(ITEM_NAME.match, SPMF_COMMENT.findall(text))):
            self._spmf_names[named[1].strip()] = named[2].strip()
        return SPMF_COMMENT.sub("", text).encode()

    def _note_comments(self) -> None:
        above = self._dialect.first_comments
        seen = [(len(above), b"".join(above[:1]))]
        seen += self._team.allgather((self._comments, self._first_comment))
        if count := sum(count for count, _ in seen):
            first = quoted_line(next(first for count, first in seen if count))
            basket_lines.note_comments(self._team, count, first, self.where)

    def final_names(self, names: Keys) -> Keys:
        if not self._spmf_names:
            return names
        return Keys.of_texts(self._spmf_names.get(name) or name for name in names.texts())


def _may_have_comments(text: str) -> bool:
    """A search for one character is the quickest."""
    marks = [mark for mark in ("#", "%", "//", "`") if mark[0] in text]
    return any(
        text.startswith(mark) or f"\n{mark}" in text or f"\r{mark}" in text for mark in marks
    )


def dialect_of(
    team: Team, files: list[InputFile], options: ReadOptions, is_guess: bool, is_literal: bool
) -> LinesDialect | None:
    """None if the lines are a frame with its row labels, which the wide layout reads.

    `is_guess` says that the user named no layout, which is then checked. With `is_literal`, no line
    is taken for a header, and only those above the data for comments.
    """
    heads = [_clipped(read_head(file, options, LEADING_COMMENT, team.workspace)) for file in files]
    where = str(files[0].path)
    may_have_header = not (options.no_header or is_literal)
    if may_have_header and basket_lines.has_row_labels(_first_rows(heads[0])):
        basket_lines.note_row_labels(team, where)
        return None
    whole = heads[0]
    if options.header:
        heads = list(map(_below_first_line, heads))
    elif may_have_header:
        heads = [_below_any_header(team, head) for head in heads]
    has_found_header = heads[0] is not whole and not options.header
    if is_arff(whole.lines):
        raise UserError(
            f"{where} is an ARFF table; say how it holds baskets with --layout table, "
            "--layout onehot or --layout long"
        )
    sampled = chain.from_iterable(head.lines[:SAMPLED_LINES] for head in heads[:SAMPLED_FILES])
    lines = [line.rstrip(b"\r\n") + b"\n" for line in sampled]
    is_spmf = any(line.startswith((b"@ITEM=", b"@CONVERTED_FROM")) for line in lines)
    is_numbered = is_spmf or _holds_numbers(lines, where)
    first = whole if has_found_header else heads[0]
    if is_numbered:  # few lines tell all about such a file, and every rank waits for this
        count = np.searchsorted(np.cumsum(list(map(len, first.lines))), NUMBERED_BYTES)
        first = replace(first, lines=first.lines[: max(int(count), HEAD_LINES)])
    if is_guess and not is_spmf and (other := other_layout(first)):
        raise UserError(
            f"{where} looks like {other}. If each line really is one basket, say --layout lines"
        )
    skips_comments = not (is_numbered or options.comment or is_literal)
    if skips_comments:
        lines = [line for line in lines if not LEADING_COMMENT.match(line)]
    delimiter = first.delimiter or (BLANKS if is_numbered else item_delimiter(lines, where))
    for head in heads:
        head.text.delimiter = delimiter
        if options.skip_footer is None and not (is_numbered or is_literal):
            head.text.cut_footer(TotalLine())
    texts, names = [head.text for head in heads], _first_rows(whole)[0] if has_found_header else []
    report_footers(team, texts)
    if is_guess and not (is_spmf or is_literal):
        data = [b"\n" if LEADING_COMMENT.match(line) else line for line in first.lines]
        rows = sample_rows(data, delimiter)
        is_stated = options.header or options.no_header or options.skip_lines is not None
        lines_above = None
        if not (is_numbered or is_stated or has_found_header):
            passed = first.text.line_at(first.text.start) - 1
            lines_above = [passed + row.line for row in rows]
        cells = [row.cells for row in rows]
        basket_lines.judge_lines(team, cells, where, has_found_header, lines_above)
        names += basket_lines.side_notes(team, cells, where)
    return LinesDialect(texts, is_numbered, is_spmf, skips_comments, whole.comments, names)


def _clipped(head: TextHead) -> TextHead:
    """With only the first items of a line that has more than any table's row: they tell as much."""

    def clipped(line: bytes) -> bytes:
        if len(line) < LONG_LINE_BYTES or max(map(line.count, SEPARATORS)) <= MOST_COLUMNS:
            return line
        front = line[: max(line.rfind(mark, 0, CLIPPED_BYTES) for mark in SEPARATORS) + 1]
        if front.count(b'"') % 2:
            front = front[: front.rindex(b'"')]
        return front.rstrip(SEPARATORS) + b"\n"

    return replace(head, lines=list(map(clipped, head.lines)))


def _first_rows(head: TextHead) -> list[list[str]]:
    """Split as the first line is, which may be a header."""
    first = b"".join(head.lines[:1])
    marks = (mark for mark in "\t;,|" if mark.encode() in first)
    delimiter = head.delimiter or next(marks, BLANKS if first[:1].isdigit() else ",")
    return [row.cells for row in sample_rows(head.lines[:HEADER_LINES], delimiter)]


def _below_any_header(team: Team, head: TextHead) -> TextHead:
    is_header = basket_lines.has_header(team, _first_rows(head), str(head.text.file.path))
    return _below_first_line(head) if is_header else head


def _below_first_line(head: TextHead) -> TextHead:
    head.text.skip(head.text.head(1)[:1])  # which is not clipped
    return replace(head, lines=head.lines[1:])


def _holds_numbers(lines: list[bytes], where: str) -> bool:
    plain = [line for line in lines if line.strip() and not line.startswith(SPMF_MARKS)]
    if not plain or b"".join(plain).translate(None, b"-0123456789").strip():
        return False
    if all(line.split()[-1] == b"-2" for line in plain):
        raise UserError(f"{where} holds SPMF sequences (-1 and -2 end their parts), not baskets")
    return True


def is_ragged_text(file: InputFile, options: ReadOptions) -> bool:
    """Whether a text file can't be a table, and so holds one basket a line."""
    head = read_head(file, options)
    if is_arff(head.lines):
        return False
    if any(line.startswith(b"@ITEM=") for line in head.lines):
        return True
    for delimiter in head.delimiter or table_delimiter(head.lines) + ",\t ":
        widths = Counter(len(row.cells) for row in sample_rows(head.lines, delimiter))
        if max(widths, default=0) > 1:  # a title or a broken row doesn't make a table ragged
            return widths.total() - max(widths.values()) > max(widths.total() // 4, 1)
    return False
