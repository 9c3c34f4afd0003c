"""Open an HDF5 input or a saved result."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from types import FrameType

import h5py

from mpimine._io.changes import Stamp, require_unchanged
from mpimine._io.files import open_hdf5_files, reading
from mpimine._io.hdf5.heaps import guarded
from mpimine._utils.arrays import spans
from mpimine._utils.errors import UserError

FORMAT_VERSION = 1
INPUT_JOBS = ("convert", "generate")  # what these write is an input, and no result
STRINGS_AT_ONCE = 1 << 16
# What h5py raises for a damaged file, and NumPy or `json` for the values that come out of one.
DAMAGE = (RuntimeError, ValueError, LookupError, TypeError, ArithmeticError, AttributeError)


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
        yield file
    require_unchanged([stamp])


@contextmanager
def reopened(path: Path) -> Iterator[h5py.File]:
    """As `opened`, with no checks: for a file that some rank has opened before."""
    with reading(path, *DAMAGE), _open(path) as file:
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
    is_ours = all(name in file.attrs for name in ("job", "format_version", "parameters"))
    return str(file.attrs["job"]) if is_ours else None


@lru_cache(maxsize=16)
def check_strings(stamp: Stamp) -> None:
    """Read all attributes, and a result's strings, under guard; they are safe to read after that.

    An input's datasets of strings may be huge, so `read_blocks` guards those as it goes.
    """
    with guarded(stamp.path) as file:
        is_result = job_of(file) not in (None, *INPUT_JOBS)
        paths = [b"/"]
        h5py.h5o.visit(file.id, paths.append)
        for path in paths:
            node = file[path]
            for name in node.attrs:
                with suppress(OSError, TypeError):  # a type that h5py lacks is no damage
                    node.attrs[name]
            if is_result and isinstance(node, h5py.Dataset) and node.dtype.hasobject:
                for rows in spans(0, len(node), STRINGS_AT_ONCE) if node.ndim else [()]:
                    node[rows]
