"""All ranks write one file, and no two hosts ever write the same page of it.

A host caches a file by pages, and an NFS client may send a whole page back when only a part of it
was written. That erases what another host put there. So a rank writes only the pages that lie
wholly inside its own regions, and hands each edge to the one writer of its page. The ranks share
out the pages inside a dataset. Rank 0 owns all others, since it also writes what lies between:

    pages     |-------|-------|-------|-------|-------|-------
    regions       000000000000000111111111111112222222222
    writer        000000000000000000001111111122222222000
"""

import mmap
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from mpimine._mpi.shuffle import Route, exchange
from mpimine._mpi.team import Team
from mpimine._native.keys import Keys
from mpimine._utils.arrays import Array, offsets_of, spans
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

    def __init__(self, team: Team, descriptor: int, page_bytes: int) -> None:
        self._team, self._descriptor, self._page_bytes = team, descriptor, page_bytes
        self._regions: list[tuple[Region, range]] = []

    def region(self, start: int, length: int, dataset: range = range(0)) -> Region:
        """Claim these bytes. All of them must be written.

        `dataset` has the bytes that all ranks' regions fill together, if this is one of those.
        """
        stop, page = start + length, self._page_bytes
        first_whole = -(-start // page) * page
        own_pages = slice(first_whole, max(first_whole, stop // page * page))
        region = Region(self._descriptor, start, stop, own_pages)
        self._regions.append((region, dataset))
        return region

    def finish(self) -> None:
        """Hand over the edges, write those that arrive, and put all on the disk. Collective."""
        places, edges = [], []
        for region, dataset in self._regions:
            if region.position != region.stop:
                raise RuntimeError(f"wrote up to byte {region.position}, not {region.stop}")
            for offset, edge in region.edges():
                places.append((self._writer_of(offset, dataset), offset, len(edge)))
                edges.append(edge)
        writers, offsets, lengths = np.array(places, np.int64).reshape(-1, 3).T
        route = Route(self._team, writers)
        leaving = np.frombuffer(b"".join(edges[index] for index in route.order), np.uint8)
        counts = np.bincount(writers, lengths, self._team.size).astype(np.int64)
        offsets, lengths = route.send(np.column_stack([offsets, lengths])).T
        arrived = Keys(exchange(self._team, leaving, counts), offsets_of(lengths))
        for offset, data in _joined(offsets, arrived):
            _write_all(self._descriptor, data, offset)
        if self._regions or len(arrived):
            os.fsync(self._descriptor)

    def _writer_of(self, offset: int, dataset: range) -> int:
        """The rank that writes the page of this byte."""
        first = offset - offset % self._page_bytes
        if first in dataset and first + self._page_bytes <= dataset.stop:
            return (first - dataset.start) * self._team.size // len(dataset)
        return 0


@contextmanager
def shared_file(team: Team, path: Path) -> Iterator[SharedFile]:
    """An existing file for all ranks to fill. After the block, every host sees all of it."""
    page_bytes = team.max(mmap.PAGESIZE) if team.size > 1 else 1
    with _descriptor_of(path) as descriptor:
        file = SharedFile(team, descriptor, page_bytes)
        yield file
        file.finish()
    team.roll_call()


def _joined(offsets: Array, edges: Keys) -> Iterator[tuple[int, Bytes]]:
    """The offset and the bytes of each run of edges that touch. Most runs are whole pages."""
    order = np.argsort(offsets)
    offsets, edges = offsets[order], edges.take(order)
    # Along a run, an edge's offset in the file and its offset here differ by the same amount.
    firsts = np.flatnonzero(np.diff(offsets - edges.offsets[:-1], prepend=-1))
    bounds = pairwise([*edges.offsets[firsts].tolist(), len(edges.data)])
    for offset, (start, stop) in zip(offsets[firsts].tolist(), bounds, strict=True):
        yield offset, edges.data.data[start:stop]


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
