"""Keep libhdf5 from looping for ever on a damaged global heap, where it keeps strings.

A heap is a header of 16 bytes and then objects, each with a header of its own that gives its size.
libhdf5 steps from one to the next without checking that it moves on, and nothing can interrupt it.
So strings are read through a file object that checks each heap as libhdf5 fetches it.
"""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from mpimine._utils.errors import UserError

SIGNATURE = b"GCOL\x01"
HEADER_BYTES = 16
OBJECT_HEADER = struct.Struct("<H6xQ")  # its index, which is 0 for free space, and its size


class _CheckedFile(io.FileIO):
    is_damaged = False

    def readinto(self, buffer: Any) -> int:
        start = self.tell()
        count = super().readinto(buffer) or 0
        if bytes(buffer[: len(SIGNATURE)]) == SIGNATURE and not self._is_sound(start):
            self.is_damaged = True
            raise OSError("bad global heap")
        return count

    def _is_sound(self, start: int) -> bool:
        size = int.from_bytes(os.pread(self.fileno(), 8, start + 8), "little")
        if start + size > os.fstat(self.fileno()).st_size:
            return False
        heap, at = os.pread(self.fileno(), size, start), HEADER_BYTES
        while at + HEADER_BYTES <= len(heap):
            index, length = OBJECT_HEADER.unpack_from(heap, at)
            step = HEADER_BYTES + (length + 7) // 8 * 8 if index else length
            at += step
            if not step or at > size:
                return False
        return True


@contextmanager
def guarded(path: Path) -> Iterator[h5py.File]:
    """The file, with each heap checked. Follow no link to another file through it."""
    with _CheckedFile(path) as raw:
        try:
            with h5py.File(raw, "r") as file:
                yield file
        finally:
            if raw.is_damaged:
                raise UserError(
                    f"{path} is damaged where it keeps its strings; copy or write it again"
                )
