"""How many rows of HDF5's datasets to read at once."""

import math

import h5py

from mpimine._io import hdf5
from mpimine._io.read.arrays import row_bytes_of, rows_at_once
from mpimine._io.room import require_memory_to_read
from mpimine._memory.workspace import Workspace

BLOCK_COPIES = 2  # as it is stored, and as a job takes it
CHUNK_COPIES = 2  # packed and unpacked


def rows_in_chunks(
    workspace: Workspace, datasets: list[h5py.Dataset], fewest: int | None = None
) -> int:
    """Packed chunks are read whole, or each would be unpacked many times. Others may be split."""
    # A column that is read alone widens to 8 bytes soon after.
    row_bytes = sum(max(row_bytes_of(dataset), 8 * (fewest is not None)) for dataset in datasets)
    chunk_rows = max(map(hdf5.chunk_rows, datasets))
    packed = [dataset for dataset in datasets if dataset.id.get_create_plist().get_nfilters()]
    if not packed:
        chunk_rows = min(chunk_rows, rows_at_once(workspace, row_bytes, fewest=chunk_rows))
        return rows_at_once(workspace, row_bytes, chunk_rows, fewest)
    chunk_bytes = max(math.prod(dataset.chunks) * dataset.dtype.itemsize for dataset in packed)
    require_memory_to_read(
        workspace,
        BLOCK_COPIES * chunk_rows * row_bytes + CHUNK_COPIES * chunk_bytes,
        f"a compressed chunk of {chunk_rows:,} rows of {packed[0].file.filename}",
        "store fewer rows in a chunk, as `mpimine convert` does",
    )
    return rows_at_once(workspace, row_bytes, chunk_rows, fewest)
