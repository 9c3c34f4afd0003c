"""Changes to a file, held in memory until they are complete.

The HDF5 library can crash when a write fails, as on a full disk. So it never writes to one: it
works on a `Draft`, and we write out the pages that it changed.
"""

import io
import os
from pathlib import Path
from typing import Any

from mpimine._io.write.shared import write_at

PAGE_BYTES = 4096


class Draft(io.RawIOBase):
    """A file object that reads an existing file, and keeps what is written to itself."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = path.open("rb", buffering=0)
        self._size = self._file.seek(0, os.SEEK_END)
        self._position = 0
        self._changed: dict[int, bytearray] = {}  # by the page's number

    def save(self) -> None:
        """Make the changes to the file itself."""
        pages = sorted(self._changed.items())
        write_at(self._path, ((number * PAGE_BYTES, page) for number, page in pages))
        os.truncate(self._path, self._size)

    def close(self) -> None:
        self._file.close()
        super().close()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def truncate(self, size: int | None = None) -> int:
        self._size = self._position if size is None else size
        return self._size

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        for number, in_page, in_buffer in self._advance(len(target)):
            target[in_buffer] = self._page(number)[in_page]
        return len(target)

    def write(self, buffer: Any) -> int:
        source = memoryview(buffer).cast("B")
        for number, in_page, in_buffer in self._advance(len(source)):
            page = self._changed[number] = self._page(number)
            page[in_page] = source[in_buffer]
        self._size = max(self._size, self._position)
        return len(source)

    def _page(self, number: int) -> bytearray:
        if number in self._changed:
            return self._changed[number]
        stored = os.pread(self._file.fileno(), PAGE_BYTES, number * PAGE_BYTES)
        return bytearray(stored.ljust(PAGE_BYTES, b"\0"))

    def _advance(self, length: int) -> list[tuple[int, slice, slice]]:
        """Move on. For each page passed: its number, and the bytes passed in it and in a buffer."""
        steps = []
        done = 0
        while done < length:
            number, start = divmod(self._position + done, PAGE_BYTES)
            count = min(PAGE_BYTES - start, length - done)
            steps.append((number, slice(start, start + count), slice(done, done + count)))
            done += count
        self._position += length
        return steps
