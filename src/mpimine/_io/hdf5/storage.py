"""Read a dataset's rows. HDF5 gives zeros for data that it can't find, so check for that first."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

import h5py
import numpy as np

from mpimine._io.changes import Stamp
from mpimine._io.hdf5.heaps import guarded
from mpimine._io.hdf5.nodes import follow
from mpimine._io.hdf5.opening import opened
from mpimine._utils.arrays import Array, spans
from mpimine._utils.errors import UserError

MOST_NESTING = 16  # of virtual datasets; more is a circle
FEWEST_SPARSE_COLUMNS = 16
MOST_UNWRITTEN_BYTES = 1 << 30  # in a dataset that is nearly all unwritten


def check_sources(
    dataset: h5py.Dataset, may_be_unwritten: bool = False, depth: int = 0
) -> list[Stamp]:
    """Refuse a dataset whose data isn't all there. Returns the other files that hold some."""
    _load_filters(dataset)
    if dataset.is_virtual:
        return _virtual_sources(dataset, depth)
    if dataset.external:
        return _external_storage(dataset)
    if dataset.nbytes > MOST_UNWRITTEN_BYTES and written_share(dataset) < 0.01:
        raise UserError(
            f"{_called(dataset)} has the shape {dataset.shape}, but hardly any of it was ever "
            "written. Is it damaged or unfinished?"
        )
    if not may_be_unwritten and reads_unwritten_zeros(dataset):
        raise unwritten_refusal(dataset)
    return []


def written_share(dataset: h5py.Dataset) -> float:
    """How much of a dataset has been written. The rest reads as its fill value."""
    if not dataset.size or dataset.is_virtual or dataset.external:
        return 1
    if dataset.chunks is None:
        return float(dataset.id.get_storage_size() > 0)
    sides = zip(dataset.shape, dataset.chunks, strict=True)
    return dataset.id.get_num_chunks() / math.prod(-(-side // chunk) for side, chunk in sides)


def reads_unwritten_zeros(dataset: h5py.Dataset) -> bool:
    """Whether cells that were never written would pass for data, as zeros or another fill value.

    A sparse matrix leaves its zeros unwritten on purpose: it is wide, and no row lacks all chunks.
    """
    if written_share(dataset) == 1 or dataset.fillvalue != dataset.fillvalue:
        return False
    if not dataset.chunks or math.prod(dataset.shape[1:]) < FEWEST_SPARSE_COLUMNS:
        return True
    first_rows: set[int] = set()
    dataset.id.chunk_iter(lambda chunk: first_rows.add(chunk.chunk_offset[0]))
    return len(first_rows) * dataset.chunks[0] < len(dataset)


def unwritten_refusal(dataset: h5py.Dataset, other_cure: str = "") -> UserError:
    """The refusal of a dataset for which `reads_unwritten_zeros` holds."""
    return UserError(
        f"{1 - written_share(dataset):.0%} of {_called(dataset)} was never written, and would "
        "read as its fill value. Is it unfinished? Write all of it, or cut it to the rows that "
        f"it has{other_cure}"
    )


def _called(dataset: h5py.Dataset) -> str:
    return f"{dataset.name} of {dataset.file.filename}"


def _virtual_sources(dataset: h5py.Dataset, depth: int) -> list[Stamp]:
    here, what = Path(dataset.file.filename), f"the virtual dataset {_called(dataset)}"
    if depth > MOST_NESTING:
        raise UserError(f"{what} is among its own sources; write it again")
    stamps, mapped = [], 0
    for source in dataset.virtual_sources():
        named = f"{source.file_name}:{source.dset_name}"
        place = next(filter(Path.is_file, _places_of(source.file_name, here)), None)
        if place is None:
            raise UserError(f"{what} lacks its source {named}; put that file beside it")
        if not place.samefile(here):
            stamps.append(Stamp.of(place))
        with opened(place) as file:
            inner = follow(file, source.dset_name)
            if not isinstance(inner, h5py.Dataset):
                raise UserError(f"{what} lacks its source {named}; restore that dataset")
            count = _selected(source.vspace, dataset.size)
            if not _holds(inner, source.src_space, count):
                raise UserError(f"{what} doesn't fit its source {named}; write it again")
            stamps += check_sources(inner, depth=depth + 1)
        mapped += count or dataset.size
    if mapped < dataset.size:
        raise UserError(f"{what} has cells that no source fills; write it again without gaps")
    return stamps


def _places_of(source: str, here: Path) -> Iterator[Path]:
    """Where HDF5 looks for a source, in its order. A whole path that fails goes by its name."""
    if source == ".":
        yield here
        return
    if os.path.isabs(source):
        yield Path(source)
        source = Path(source).name
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", str(here.parent))
    for prefix in filter(None, prefixes.split(":")):
        yield Path(prefix, source)
    yield from (here.parent / source, Path(source), here.resolve().parent / source)


def _selected(space: h5py.h5s.SpaceID, whole: int) -> int:
    """The number of cells in a selection; 0 if it has no end."""
    kind = space.get_select_type()
    if kind == h5py.h5s.SEL_HYPERSLABS and space.is_regular_hyperslab():
        _, _, counts, blocks = space.get_regular_hyperslab()
        if h5py.h5s.UNLIMITED in (*counts, *blocks):
            return 0
    return whole if kind == h5py.h5s.SEL_ALL else space.get_select_npoints()


def _holds(source: h5py.Dataset, selection: h5py.h5s.SpaceID, count: int) -> bool:
    if not count:
        return True
    if selection.get_select_type() == h5py.h5s.SEL_ALL:
        return source.size == count
    last = selection.get_select_bounds()[1]
    return len(last) == source.ndim and bool(np.less(last, source.shape).all())


def _external_storage(dataset: h5py.Dataset) -> list[Stamp]:
    """Raw files that hold the cells. HDF5 looks for them from the working folder."""
    prefix = os.fsdecode(dataset.id.get_access_plist().get_efile_prefix() or b"")
    stamps, left = [], dataset.nbytes
    for name, offset, size in dataset.external:
        path, needed = Path(prefix, name), min(size, left)
        if needed and (not path.is_file() or path.stat().st_size < offset + needed):
            raise UserError(
                f"{_called(dataset)} has its data in the external file {path.absolute()}, which "
                f"is missing or shorter than {offset + needed:,} bytes; restore it there"
            )
        stamps.append(Stamp.of(path))
        left -= needed
    return stamps


def _load_filters(dataset: h5py.Dataset) -> str | None:
    """Load the plugins that a dataset needs, if they are installed. Returns one that isn't."""
    plan = dataset.id.get_create_plist()
    for code, _, _, name in map(plan.get_filter, range(plan.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            with suppress(ImportError):
                import_module("hdf5plugin")
        if not h5py.h5z.filter_avail(code):
            return f"{code} ({name.decode(errors='replace').split(';')[0] or 'unnamed'})"
    return None


def chunk_rows(dataset: h5py.Dataset) -> int:
    """The rows that are stored together."""
    return dataset.chunks[0] if dataset.chunks else 1


def read_blocks(dataset: h5py.Dataset, rows: range, step: int) -> Iterator[Array]:
    """The rows, through one reused buffer."""
    missing_filter = _load_filters(dataset)
    buffer = np.empty((min(step, len(rows)), *dataset.shape[1:]), dataset.dtype)
    with ExitStack() as stack:
        source = dataset
        if dataset.dtype.hasobject and not dataset.is_virtual:
            source = stack.enter_context(guarded(Path(dataset.file.filename)))[dataset.name]
        for span in spans(rows.start, rows.stop, step):
            block = buffer[: span.stop - span.start]
            try:
                if dataset.dtype.shape:  # h5py can't read an array type in place
                    block[:] = source[span]
                else:
                    source.read_direct(block, span)
            except OSError:
                if missing_filter is None:
                    raise
                raise UserError(
                    f"{_called(dataset)} needs HDF5's compression filter {missing_filter}; "
                    "`pip install hdf5plugin` has most, or set HDF5_PLUGIN_PATH"
                ) from None
            yield block


def read_whole(dataset: h5py.Dataset) -> Array:
    """All rows. Unlike `dataset[:]`, it is safe for strings in a damaged file."""
    check_sources(dataset)
    blocks = list(read_blocks(dataset, range(len(dataset)), max(len(dataset), 1)))
    return blocks[0] if blocks else np.empty(dataset.shape, dataset.dtype)
