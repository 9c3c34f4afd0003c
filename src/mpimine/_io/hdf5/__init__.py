"""Open HDF5 files, find what to read in them, and read it. Damage is refused by name."""

from mpimine._io.hdf5.nodes import Node, choose, choose_path
from mpimine._io.hdf5.opening import FORMAT_VERSION, INPUT_JOBS, job_of, opened, reopened
from mpimine._io.hdf5.storage import check_sources, chunk_rows, read_blocks, read_whole

__all__ = [
    "FORMAT_VERSION",
    "INPUT_JOBS",
    "Node",
    "check_sources",
    "choose",
    "choose_path",
    "chunk_rows",
    "job_of",
    "opened",
    "read_blocks",
    "read_whole",
    "reopened",
]
