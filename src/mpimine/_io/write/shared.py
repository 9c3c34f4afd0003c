"""All ranks write one file, and no two hosts ever write the same page of it.

A host caches a file by pages, and an NFS client may send a whole page back when only a part of it
was written. That erases what another host put there. So a rank writes only the pages that lie
wholly inside its own regions, and hands the edges to rank 0, which owns all other pages:

    pages     |-------|-------|-------|-------|-------|-------
    regions       111111111111111222222222222222222222222
    writer        000011111111000000002222222222222222000
"""

import mmap
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from mpimine._mpi.shuffle import send_to
from mpimine._mpi.team import Team
from mpimine._utils.arrays import spans
from mpimine._utils.tuning import tuning

Bytes = bytes | bytearray | memoryview

COPY_BYTES = 4 << 20


class Region:
    """Consecutive bytes of a shared file, which one rank writes in order."""

    def __init__(self, descriptor: int, start: int, stop: int, own_pages: slice) -> None:
        self._descriptor = descriptor
        self.start = start
        self.stop = stop
        self.position = start
        self._own_pages = own_pages
        self._written_back = own_pages.start
        self._head = bytearray()
        self._tail = bytearray()

    def write(self, data: Bytes) -> None:
        """Go on with these bytes."""
        view = memoryview(data)
        for span in spans(0, len(view), tuning.file_write_back_bytes):
            self._write(view[span])
            self._start_write_back()

    def _write(self, view: memoryview) -> None:
        begin = max(self._own_pages.start - self.position, 0)
        end = max(self._own_pages.stop - self.position, 0)
        self._head += view[:begin]
        _write_all(self._descriptor, view[begin:end], self.position + begin)
        self._tail += view[end:]
        self.position += len(view)

    def _start_write_back(self) -> None:
        """Told that pages aren't needed, Linux starts to write them, and doesn't wait."""
        ready = (
            self.position // tuning.file_write_back_bytes * tuning.file_write_back_bytes
            - self._written_back
        )
        if ready > 0 and hasattr(os, "posix_fadvise"):
            os.posix_fadvise(self._descriptor, self._written_back, ready, os.POSIX_FADV_DONTNEED)
            self._written_back += ready

    def edges(self) -> list[tuple[int, bytearray]]:
        """The offset and bytes of each end that was held back."""
        ends = [(self.start, self._head), (self._own_pages.stop, self._tail)]
        return [(offset, data) for offset, data in ends if data]


class SharedFile:
    """This rank's regions of the file."""

    def __init__(self, descriptor: int, page_bytes: int) -> None:
        self._descriptor = descriptor
        self._page_bytes = page_bytes
        self.regions: list[Region] = []

    def region(self, start: int, length: int) -> Region:
        """Claim these bytes. All of them must be written."""
        stop, page = start + length, self._page_bytes
        first_whole = -(-start // page) * page
        own_pages = slice(first_whole, max(first_whole, stop // page * page))
        self.regions.append(Region(self._descriptor, start, stop, own_pages))
        return self.regions[-1]


@contextmanager
def shared_file(team: Team, path: Path) -> Iterator[SharedFile]:
    """An existing file for all ranks to fill. After the block, every host sees all of it."""
    page_bytes = team.max(mmap.PAGESIZE)
    with _descriptor_of(path) as descriptor:
        file = SharedFile(descriptor, 1 if team.is_root else page_bytes)
        yield file
        for region in file.regions:
            if region.position != region.stop:
                raise RuntimeError(f"wrote up to byte {region.position}, not {region.stop}")
        edges = [edge for region in file.regions for edge in region.edges()]
        for offset, data in _gathered(team, edges):
            _write_all(descriptor, data, offset)
        if file.regions:
            os.fsync(descriptor)
    team.roll_call()


def _gathered(team: Team, edges: list[tuple[int, bytearray]]) -> Iterator[tuple[int, Bytes]]:
    """All ranks' edges, on rank 0."""
    for batch in spans(0, team.max(len(edges)), max(tuning.file_gathered_edges // team.size, 1)):
        own = edges[batch]
        places = np.array([(offset, len(data)) for offset, data in own], np.int64).reshape(-1, 2)
        places = send_to(team, places)
        arrived = send_to(team, np.frombuffer(b"".join(data for _, data in own), np.uint8)).data
        for offset, length in places.tolist():
            yield offset, arrived[:length]
            arrived = arrived[length:]


def write_in_rank_order(team: Team, path: Path, pieces: Iterable[Bytes]) -> list[int]:
    """Fill an empty file with all ranks' pieces. Returns each rank's first byte, and then the size.

    No collective comes before `pieces` has run out, so it may be reading an input as it goes.
    A rank's place is known only then, so all but rank 0 first write to a side file.
    """
    if team.is_root:
        with _descriptor_of(path) as descriptor:
            front = Region(descriptor, 0, sys.maxsize, own_pages=slice(0, sys.maxsize))
            for piece in pieces:
                front.write(piece)
        starts = team.offsets(front.position).tolist()
        with shared_file(team, path):
            return starts
    with TemporaryFile(dir=path.parent) as side:
        side.writelines(pieces)
        length = side.tell()
        side.seek(0)
        starts = team.offsets(length).tolist()
        with shared_file(team, path) as file:
            region = file.region(starts[team.rank], length)
            while data := side.read(COPY_BYTES):
                region.write(data)
    return starts


def write_at(path: Path, pieces: Iterable[tuple[int, Bytes]]) -> None:
    """For rank 0: write a header, a footer or the like, given as offsets and bytes."""
    with _descriptor_of(path) as descriptor:
        for offset, data in pieces:
            _write_all(descriptor, data, offset)


@contextmanager
def _descriptor_of(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _write_all(descriptor: int, data: Bytes, offset: int) -> None:
    while len(data):
        done = os.pwrite(descriptor, data, offset)
        data = data[done:]
        offset += done
