"""Open an HDF5 input or a saved result, and keep libhdf5 from hanging on a damaged one.

libhdf5 keeps strings in global heaps. A heap is a header of 16 bytes and then objects, each with a
header that gives its size. libhdf5 steps from one to the next without checking that it moves on,
and nothing can interrupt it. So strings are read through a file object that checks each heap.
"""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from types import FrameType
from typing import Any

import h5py
import numpy as np

from mpimine._io.files import Stamp, open_hdf5_files, reading_file, require_unchanged
from mpimine._io.hdf5.checksums import STRINGS_AT_ONCE, Checksums, damaged
from mpimine._utils.arrays import spans
from mpimine._utils.errors import UserError

SIGNATURE = b"GCOL\x01"
HEADER_BYTES = 16
OBJECT_HEADER = struct.Struct("<H6xQ")  # its index, which is 0 for free space, and its size
FORMAT_VERSION = 1
INPUT_JOBS = ("convert", "generate")  # what these write is an input, and no result
OUR_ATTRIBUTES = ("job", "format_version", "parameters")
# How a dataset refers to a string of any length, which lies in a heap.
STRING_REFERENCE = np.dtype([("bytes", "<u4"), ("heap", "<u8"), ("index", "<u4")])
# What h5py raises for a damaged file, and NumPy or `json` for the values that come out of one.
DAMAGE = (RuntimeError, ValueError, LookupError, TypeError, ArithmeticError, AttributeError)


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


@contextmanager
def opened(path: Path) -> Iterator[h5py.File]:
    """The file, to read. Damage that the block meets, or a change meanwhile, is a `UserError`."""
    stamp = Stamp.of(path)
    with reopened(path) as file:
        check_strings(stamp)
        if job_of(file) and file.attrs["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{path} was written by a newer mpimine, or is damaged; upgrade to read it"
            )
        if checksums := Checksums.of_file(file):
            checksums.check_attributes(file)
        elif _has_lost_an_attribute(file):
            raise damaged(file, f"it lacks one of the attributes {', '.join(OUR_ATTRIBUTES)}")
        yield file
    require_unchanged([stamp])


@contextmanager
def reopened(path: Path) -> Iterator[h5py.File]:
    """As `opened`, with no checks: for a file that some rank has opened before."""
    with reading_file(path, *DAMAGE), _open(path) as file:
        try:
            yield file
        except DAMAGE as error:
            modules = [frame.f_globals.get("__name__", "") for frame in _frames_of(error)]
            if isinstance(error, UserError) or any(name.startswith("h5py") for name in modules):
                raise
            # HDF5 had no complaint, so the file may be sound, and the fault ours.
            ours = [name for name in modules if name.startswith("mpimine")]
            raise UserError(
                f"can't make sense of {path}: {error!r:.300} in {ours[-1]}. It is damaged, or "
                "holds something that mpimine doesn't expect; write it again"
            ) from error


def _open(path: Path) -> h5py.File:
    """With no lock, which some NFS and Lustre mounts refuse, unless the caller's files have one.

    HDF5 opens a file twice in a process only under the same locking. That holds for the files that
    it reaches by links and virtual datasets, too.
    """
    for is_locked, is_lenient in {
        h.get_access_plist().get_file_locking() for h in open_hdf5_files()
    }:
        if is_locked:
            with suppress(OSError):
                return h5py.File(path, "r", locking="best-effort" if is_lenient else True)
    try:
        return h5py.File(path, "r", locking=False)
    except OSError as error:
        if "already open for write" not in str(error):
            raise
        raise UserError(
            f"{path} is open for writing; close it there or, if its writer died, "
            "clear the mark with `h5clear -s`"
        ) from None


def _frames_of(error: BaseException) -> Iterator[FrameType]:
    traceback = error.__traceback__
    while traceback:
        yield traceback.tb_frame
        traceback = traceback.tb_next


def job_of(file: h5py.File) -> str | None:
    """The command that wrote the file, if it is one of ours."""
    is_ours = all(name in file.attrs for name in OUR_ATTRIBUTES)
    return str(file.attrs["job"]) if is_ours else None


def _has_lost_an_attribute(file: h5py.File) -> bool:
    """Whether it is one of ours but for one name. It would pass for a user's own input."""
    if sum(name not in file.attrs for name in OUR_ATTRIBUTES) != 1 or "totals" not in file.attrs:
        return False
    return str(file.attrs["totals"]).startswith('{"')


@lru_cache(maxsize=16)
def check_strings(stamp: Stamp) -> None:
    """Read all attributes, and a result's strings, under guard; they are safe to read after that.

    An input's datasets of strings may be huge, so `read_blocks` guards those as it goes.
    """
    with guarded(stamp.path) as file:
        _read_attributes(file)
        is_result = job_of(file) not in (None, *INPUT_JOBS)
        paths: list[bytes] = []
        h5py.h5o.visit(file.id, paths.append)
        for path in paths:
            node = file[path]
            if isinstance(node, h5py.Dataset):
                _check_type(node.id.get_type())
            _read_attributes(node)
            if is_result and isinstance(node, h5py.Dataset) and node.dtype.hasobject:
                _check_lengths(stamp.path, node)
                for rows in spans(0, len(node), STRINGS_AT_ONCE) if node.ndim else [()]:
                    node[rows]


def _read_attributes(node: h5py.HLObject) -> None:
    for name in node.attrs:
        _check_type(node.attrs.get_id(name).get_type())
        with suppress(OSError, TypeError):  # a type that h5py lacks is no damage
            node.attrs[name]


def _check_type(stored: h5py.h5t.TypeID) -> None:
    """A type of varying length is of the kind 0, a sequence, or 1, a string.

    libhdf5 crashes on reading any other kind, which shows only in the type's encoded form.
    """
    if stored.get_class() == h5py.h5t.VLEN and stored.encode()[3] & 0x0F > 1:
        raise ValueError("it has a type that HDF5 doesn't define")


def _check_lengths(path: Path, strings: h5py.Dataset) -> None:
    """libhdf5 takes as much memory as a string is said to need, before it looks for the string."""
    start, size = strings.id.get_offset(), strings.id.get_storage_size()
    if (
        start is None
        or strings.dtype.kind != "O"
        or size != strings.size * STRING_REFERENCE.itemsize
    ):
        return
    file_bytes = path.stat().st_size
    for span in spans(0, strings.size, STRINGS_AT_ONCE):
        offset = start + span.start * STRING_REFERENCE.itemsize
        references = np.fromfile(path, STRING_REFERENCE, span.stop - span.start, offset=offset)
        if references["bytes"].max() > file_bytes:
            raise ValueError(f"a string of its {strings.name} is longer than the file")
