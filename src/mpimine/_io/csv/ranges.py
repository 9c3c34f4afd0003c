"""Give each rank its own run of the records in text files.

Plain UTF-8 is split by bytes, and all ranks read at once. Gzip and other encodings can be read only
from their beginning: rank 0 streams one such file and sends on its chunks, and several such files
go whole to different ranks.
"""

from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from mpimine._io.csv.file import LONG_LINE_BYTES, TextChunk, TextFile, line_ends, may_not_fit
from mpimine._io.sampling import STRETCHES, SampledInput
from mpimine._memory.workspace import Workspace
from mpimine._mpi.shuffle import send_to
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._native.progress import progress
from mpimine._utils.arrays import offsets_of
from mpimine._utils.tuning import tuning

ALL_SENT = -1  # in place of the next chunk's offset


def own_chunks(
    team: Team, texts: list[TextFile], sample: SampledInput | None
) -> Iterator[TextChunk]:
    """This rank's records. Collective."""
    has_streams = any(text.is_stream for text in texts)
    if sample and has_streams:
        return _first_records(team, sample, texts)
    if sample and _Bytes(texts).starts[-1] > tuning.text_sample_bytes:
        return _stretches(sample, texts)
    if not has_streams:
        return _by_byte_range(team, texts)
    if len(texts) == 1 and team.size > 1:
        return _streamed_by_root(team, texts[0])
    return _by_whole_file(team, texts)


def _step(team: Team) -> int:
    return team.workspace.block_bytes(tuning.text_block_bytes)


def _by_whole_file(team: Team, texts: list[TextFile]) -> Iterator[TextChunk]:
    starts = offsets_of([text.file.size for text in texts]).tolist()
    share = slab(starts[-1], team.rank, team.size)
    own = [
        text
        for text, start in zip(texts, starts, strict=False)
        if start + text.file.size // 2 in share
    ]
    for text in progress.weighed(own, _stored_bytes, sum(map(_stored_bytes, own))):
        for chunk, _ in _all_chunks(team, text):
            yield chunk


def _all_chunks(team: Team, text: TextFile) -> Iterator[tuple[TextChunk, int]]:
    """A whole file's chunks, each with the number of stored bytes that have been read so far."""
    with text.open(text.start) as (read, raw), progress.counting(text.file.size) as work:
        for chunk in text.records(read, raw, _step(team), text.start, None, team.workspace):
            yield chunk, raw.tell()
            work.reach(raw.tell())


def _stored_bytes(text: TextFile) -> int:
    return text.file.size


def _streamed_by_root(team: Team, text: TextFile) -> Iterator[TextChunk]:
    """Rank 0 unpacks the stream. A chunk goes to the rank whose share of the file it came from."""
    if team.is_root:
        rank = 0
        for chunk, read_bytes in _all_chunks(team, text):
            if rank == 0:
                yield chunk
            else:
                team.broadcast((chunk.offset, rank))
                send_to(team, np.frombuffer(chunk.data, np.uint8), rank)
            rank = min(read_bytes * team.size // text.file.size, team.size - 1)
        team.broadcast((ALL_SENT, 0))
        return
    while True:
        told: tuple[int, int] = team.broadcast(None)
        offset, rank = told
        if offset == ALL_SENT:
            return
        data = send_to(team, np.empty(0, np.uint8), rank)
        if len(data):
            yield TextChunk(text, offset, data.data)


class _Bytes:
    """The data of all files laid end to end, so that one number names any position."""

    def __init__(self, texts: list[TextFile], workspace: Workspace | None = None) -> None:
        self.texts, self.workspace = texts, workspace
        self.starts = offsets_of([text.end - text.start for text in texts]).tolist()

    def between(self, start: int, stop: int) -> list[tuple[TextFile, int, int]]:
        """Each file's part of a range, in its own offsets."""
        return [
            (text, text.start + max(start, first) - first, text.start + min(stop, last) - first)
            for text, first, last in zip(self.texts, self.starts, self.starts[1:], strict=False)
            if max(start, first) < min(stop, last)
        ]

    def next_end(self, position: int, inside_quotes: bool) -> int:
        """The next end of a line or, from inside quotes, of the record. A file's start is both."""
        if self.starts[bisect_right(self.starts, position) - 1] == position:
            return position
        text, offset, _ = self.between(position, position + 1)[0]
        with text.open(offset) as (read, _):
            data, passed = b"", 0
            while passed + len(data) <= tuning.text_most_line_bytes and (
                more := read(max(4096, len(data)))
            ):
                data += more
                ends = text.record_ends(data, True) if inside_quotes else line_ends(data)
                if ends.first:
                    return position + passed + ends.first
                if not inside_quotes and len(data) > LONG_LINE_BYTES:
                    data, passed = data[-1:], passed + len(data) - 1
        # A line that long is refused by the rank that reads its beginning.
        return position + passed + len(data)


def _by_byte_range(team: Team, texts: list[TextFile]) -> Iterator[TextChunk]:
    """Share the bytes out evenly, and move each cut to the end of a record.

    A rank can't tell alone whether its range starts inside a quoted cell, so each first works out
    how its range would end either way. Chaining those answers gives every rank's true state.
    """
    whole = _Bytes(texts, team.workspace)
    total = whole.starts[-1]

    def own_range(start: int) -> list[int]:
        return [*team.allgather(start), total][team.rank : team.rank + 2]

    cut = whole.next_end(slab(total, team.rank, team.size).start, False)
    lines = own_range(cut)
    is_last = team.rank == team.size - 1
    outcomes = team.allgather([] if is_last else _outcomes(whole, *lines))
    inside_quotes = False
    for outcome in outcomes[: team.rank]:
        inside_quotes = outcome[inside_quotes]
    records = own_range(whole.next_end(cut, True) if inside_quotes else cut)
    with progress.counting(records[1] - records[0]) as work:
        for text, start, stop in whole.between(*records):
            with text.open(start) as (read, raw):
                for chunk in text.records(read, raw, _step(team), start, stop, team.workspace):
                    with work.doing(len(chunk.data)):
                        yield chunk


def _first_records(team: Team, sample: SampledInput, texts: list[TextFile]) -> Iterator[TextChunk]:
    """A sample of files that can only be read from their beginning."""
    if not team.is_root:
        return
    sample.read, sample.share = 0, sum(text.file.size for text in texts)
    left = tuning.text_sample_bytes
    for text in texts:
        with text.open(text.start) as (read, raw):
            for chunk in text.records(read, raw, tuning.text_sample_bytes // STRETCHES, text.start):
                yield chunk
                left -= len(chunk.data)
                if left <= 0:
                    sample.read += raw.tell()
                    return
        sample.read += text.file.size


def _stretches(sample: SampledInput, texts: list[TextFile]) -> Iterator[TextChunk]:
    """A sample of files that can be read anywhere."""
    whole = _Bytes(texts)
    for stretch in sample.stretches(whole.starts[-1], tuning.text_sample_bytes):
        cut = whole.next_end(stretch.start, False)
        settled = whole.next_end(min(cut + tuning.text_tail_bytes, whole.starts[-1]), False)
        # Where the quotes nearby don't tell, the cut is taken to lie outside them.
        from_outside, from_inside = _states_after(whole, cut, settled)
        if stretch.start and from_outside == from_inside:
            cut = whole.next_end(settled, True) if from_inside else settled
        for text, start, _ in whole.between(cut, cut + 1):
            with text.open(start) as (read, raw):
                chunk = next(text.records(read, raw, len(stretch), start))
            sample.read += len(chunk.data)
            yield chunk


def _outcomes(whole: _Bytes, start: int, stop: int) -> list[bool]:
    """Whether the range ends inside quotes if it starts outside them, and if it starts inside."""
    tail = whole.next_end(max(stop - tuning.text_tail_bytes, start), False)
    states = _states_after(whole, tail, stop)
    if states[0] == states[1]:  # a few quotes usually settle it
        return states
    return _states_after(whole, start, stop)


def _states_after(whole: _Bytes, start: int, stop: int) -> list[bool]:
    states = [False, True]
    for text, first, last in whole.between(start, stop)[-1:]:
        if first == text.start:
            states = [False, False]
        with text.open(first) as (read, _):
            held, measured = b"", 0
            while more := read(min(tuning.text_block_bytes, last - first)):
                first += len(more)
                data = held + more if held else more
                end = line_ends(data).last if first < last else len(data)
                if b'"' in data:
                    after = {
                        state: text.record_ends(memoryview(data)[:end], state).inside_quotes
                        for state in set(states)
                    }
                    states = [after[state] for state in states]
                held = data[end:]
                if whole.workspace and first > measured and may_not_fit(whole.workspace, len(held)):
                    measured = first - len(held)
                    measured += text.measure_line(whole.workspace, measured)
                if len(held) > tuning.text_most_line_bytes:
                    raise text.too_long(first - len(held))
    return states
