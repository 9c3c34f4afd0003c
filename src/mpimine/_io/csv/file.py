"""One text file as a stream of UTF-8 bytes, cut into chunks of whole records."""

import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple, Protocol

from mpimine._io.csv._quotes import scan
from mpimine._io.diagnostics.rows import Diagnostic
from mpimine._io.files import InputFile, changed, reading_file
from mpimine._memory.workspace import Workspace
from mpimine._utils.errors import UserError
from mpimine._utils.formatting import size_of
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

HEAD_LINES = 30
SPARED_HEAD_LINES = 20  # of those, if they take more than a block
LONG_LINE_BYTES = 1 << 20  # a longer line may be measured before it is read
LINE_COPIES = 4  # of a line as it is read, decoded and split,
CELL_BYTES = 8  # and what each of its cells adds
SEPARATORS = b" \t,;|"

Read = Callable[[int], bytes]


class Ends(NamedTuple):
    """Where the first and the last whole record of some text end; 0 if there is none."""

    first: int
    last: int
    inside_quotes: bool  # at the end of the text


def line_ends(data: bytes) -> Ends:
    """As `TextFile.record_ends`, with no regard to quotes."""
    return Ends(*scan(data, 0, b"", False))


def may_not_fit(workspace: Workspace, size: int) -> bool:
    """Whether a line of so many bytes could be too long for the budget, were it all short cells."""
    return size > LONG_LINE_BYTES and not workspace.fits((LINE_COPIES + CELL_BYTES) * size)


class Footer(Protocol):
    """Finds the rows at a file's end that are no data. See `footers.py`."""

    most_bytes: int
    diagnostics: list[Diagnostic]

    def length_in(self, text: "TextFile", tail: bytes, offset: int) -> int:
        """The footer's bytes, given the file's last lines, which start at `offset`."""


@record
class TextFile:
    """A file, with what is known so far of how it is written. Offsets count UTF-8 bytes."""

    file: InputFile
    encoding: str
    comment: bytes = b""  # lines that start so are skipped
    delimiter: str = ","
    start: int = 0  # of the data, past titles and the header
    is_arff: bool = False
    stop: int | None = None  # of the data, once a footer was looked for
    footer: Footer | None = None

    @property
    def end(self) -> int:
        """Where the data end, in a file that is no stream."""
        return self.file.size if self.stop is None else self.stop

    def cut_footer(self, footer: Footer) -> None:
        """Set `stop`. A long stream shows its end only when it is read, so `records` cuts that."""
        self.footer = footer
        size = max(tuning.text_head_bytes, footer.most_bytes)
        with self.open(self.start) as (read, raw):
            tail, start = read(size + 1), self.start
            is_whole = len(tail) <= size and not read(1)
            if not is_whole:
                if self.is_stream:
                    return
                start = raw.seek(self.file.size - footer.most_bytes)
                tail = raw.read()
        first = 0 if is_whole else line_ends(tail).first
        self.stop = start + len(tail) - footer.length_in(self, tail[first:], start + first)

    @property
    def is_stream(self) -> bool:
        """Whether it can only be read from its beginning."""
        return self.file.gzipped or self.encoding != "utf-8"

    @contextmanager
    def open(self, start: int = 0) -> Iterator[tuple[Read, BinaryIO]]:
        """A function that reads on from `start`, and the file on disk under it."""
        with reading_file(self.file.path, zlib.error), self.decoding(), self.file.open() as raw:
            stream = gzip.GzipFile(fileobj=raw) if self.file.gzipped else raw
            if self.encoding == "utf-8":
                stream.seek(start)
                yield stream.read, raw
                return
            text = io.TextIOWrapper(stream, self.encoding, newline="")
            while start > 0 and (skipped := text.read(max(1, start // 4))):
                start -= len(skipped.encode())
            yield (lambda size: text.read(size).encode()), raw

    @contextmanager
    def decoding(self, offset: int | None = None) -> Iterator[None]:
        """Turn a failure to decode the text from `offset` into a message with its line."""
        try:
            yield
        except UnicodeError as error:
            line = ""
            if offset is not None:
                line = f" at line {self.line_at(offset + getattr(error, 'start', 0))}"
            others = [name for name in ("utf-8", "cp1252", "utf-16") if name != self.encoding]
            raise UserError(
                f"{self.file.path} is not {self.encoding} text{line}; "
                f"name its --encoding, such as {' or '.join(others)}"
            ) from None

    def head(self, lines: int = HEAD_LINES, workspace: Workspace | None = None) -> list[bytes]:
        """Whole lines from the start, with their ends: enough to tell the dialect by."""
        with self.open(self.start) as (read, _):
            data, measured = read(tuning.text_head_bytes), 0
            while more := read(min(len(data), tuning.text_block_bytes)):
                count = max(data.count(b"\n"), data.count(b"\r"))
                is_large = len(data) >= tuning.text_block_bytes
                has_enough = count >= max(lines - SPARED_HEAD_LINES * is_large, 1)
                if has_enough or len(data) >= tuning.text_most_line_bytes:
                    data = data[: line_ends(data).last]
                    if not data:
                        raise self.too_long(self.start)
                    break
                data += more
                if workspace and len(data) > measured and may_not_fit(workspace, 2 * len(data)):
                    last = line_ends(data).last
                    measured = last + self.measure_line(workspace, self.start + last)
        if self.stop is not None:
            data = data[: max(self.stop - self.start, 0)]
        TextChunk(self, self.start, memoryview(data)).decoded()
        return data.splitlines(keepends=True)

    def measure_line(self, workspace: Workspace, offset: int) -> int:
        """The bytes of the line at this offset. Refuses one that doesn't fit."""
        size = cells = end = 0
        with self.open(offset) as (read, _):
            while not end and (data := read(LONG_LINE_BYTES)):
                end = line_ends(data).first
                line = data[: end or None]
                size += len(line)
                cells += len(line) - len(line.translate(None, SEPARATORS))
                if size > tuning.text_most_line_bytes:
                    raise self.too_long(offset)
        self._require_to_fit(workspace, offset, size, cells)
        return size

    def _require_to_fit(self, workspace: Workspace, offset: int, size: int, cells: int) -> None:
        needed = LINE_COPIES * size + CELL_BYTES * cells
        if needed > tuning.io_reserved_bytes and not workspace.allows(needed):
            what = f"{self.place(offset)}, of {size_of(size)},"
            workspace.require(needed, what, "shorten that line", on_others=0)

    def skip(self, lines: list[bytes]) -> None:
        """Move the start past these lines."""
        self.start += sum(map(len, lines))

    def record_ends(self, data: bytes | memoryview, inside_quotes: bool = False) -> Ends:
        """Scan text that starts a line. In ARFF, no quote hides a line break."""
        delimiter = 0 if self.is_arff else ord(self.delimiter)
        return Ends(*scan(data, delimiter, self.comment, inside_quotes))

    def records(
        self,
        read: Read,
        raw: BinaryIO,
        step: int,
        start: int,
        stop: int | None = None,
        workspace: Workspace | None = None,
    ) -> Iterator["TextChunk"]:
        """Cut the bytes from `start` up to `stop` into chunks of about `step` bytes.

        `read` and `raw` are those that `open` gives. Each chunk holds whole records. A record that
        is too long for the `workspace` is refused before it is read.
        """
        held = b""  # the beginning of a record
        longest = 0  # of the lines that were measured
        footer = self.footer if self.stop is None else None  # that is still to be found
        while True:
            size = max(step, len(held))
            if workspace and len(held) > step and may_not_fit(workspace, len(held) + size):
                if line_ends(held).last:  # a quoted cell of many lines
                    self._require_to_fit(workspace, start, len(held) + size, 0)
                else:
                    if len(held) >= longest:  # to measure a line, a stream is read from its start
                        longest = self.measure_line(workspace, start)
                    size = max(longest - len(held), 0) + step
            if self.is_stream:
                data = held + read(size)
                data = data if self.stop is None else data[: self.stop - start]
            else:  # reading a record's beginning again is cheaper than copying a block after it
                raw.seek(start)
                left = (self.end if stop is None else stop) - start
                data = read(min(len(held) + size, left))
            if len(data) <= len(held):
                break
            last, _ = self._last_end(data[: -footer.most_bytes] if footer else data, start)
            if last:
                yield TextChunk(self, start, memoryview(data)[:last])
            held = data[last:]
            start += last
        if footer:
            data = data[: len(data) - footer.length_in(self, data, start)]
        last, inside_quotes = self._last_end(data, start)
        if stop is not None and start + len(data) < stop:
            raise changed(self.file.path)
        if inside_quotes:
            raise UserError(
                f"{self.place(start + last)} opens a quote that is never closed; mend that line"
            )
        if data:
            yield TextChunk(self, start, memoryview(data))

    def _last_end(self, data: bytes, start: int) -> tuple[int, bool]:
        """The end of the last whole record, and whether the text ends inside quotes."""
        if tuning.text_tail_bytes < len(data) <= tuning.text_most_line_bytes:
            # The tail alone will do if it reads the same from inside quotes as from outside them.
            cut = data.rfind(b"\n", 0, -tuning.text_tail_bytes) + 1
            outside, inside = (self.record_ends(data[cut:], state) for state in (False, True))
            if outside.last and outside[1:] == inside[1:]:
                return cut + outside.last, outside.inside_quotes
        ends = self.record_ends(data)
        if (ends.first or len(data)) > tuning.text_most_line_bytes:
            raise self.too_long(start)
        return ends.last, ends.inside_quotes

    def line_at(self, offset: int) -> int:
        """The line number of a byte, for a message. It reads the file up to there."""
        line, before = 1, b""
        with self.open() as (read, _):
            while offset > 0 and (data := read(tuning.text_block_bytes)[:offset]):
                line += data.count(b"\n") + data.count(b"\r") - (before + data).count(b"\r\n")
                offset -= len(data)
                before = data[-1:]
        return line

    def place(self, offset: int, lines_on: int = 0) -> str:
        """Name the line that lies `lines_on` below a byte."""
        return f"line {self.line_at(offset) + lines_on} of {self.file.path}"

    def too_long(self, offset: int) -> UserError:
        """The refusal of the line at this byte."""
        limit = tuning.text_most_line_bytes >> 20
        return UserError(
            f"{self.place(offset)} runs past the limit of {limit} MiB for a line; "
            "look there for a quote that is never closed"
        )


@record
class TextChunk:
    """Whole records of a file, from the byte `offset`."""

    text: TextFile
    offset: int
    data: memoryview

    def decoded(self) -> str:
        """The records as a string. Refuses bytes that are no text, by their line."""
        with self.text.decoding(self.offset):
            decoded = str(self.data, "utf-8")
        if "\0" in decoded:
            place = self.text.place(self.offset + bytes(self.data).index(0))
            raise UserError(
                f"{place} holds a NUL byte. The file is damaged there, or needs its --encoding, "
                "such as utf-16-le"
            )
        return decoded
