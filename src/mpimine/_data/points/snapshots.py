"""What the header of a simulation's snapshot says, as Gadget, AREPO and SWIFT write it."""

import numpy as np

from mpimine._io.table import Table
from mpimine._mpi.team import Team


def snapshot_box(team: Team, table: Table, dimensions: int) -> list[float] | None:
    """On rank 0, the length of each axis, if the input is a snapshot that has them."""
    if not (team.is_root and table.files and table.files[0].format == "HDF5"):
        return None
    from mpimine._io import hdf5

    with hdf5.opened(table.files[0].path) as file:
        header = file.get("Header")
        size = np.ravel([] if header is None else header.attrs.get("BoxSize", []))
    is_box = size.dtype.kind in "iuf" and len(size) in (1, dimensions)
    if not (is_box and (np.isfinite(size) & (size > 0)).all()):  # 0 is for no box
        return None
    return [float(str(length)) for length in np.broadcast_to(size, dimensions)]  # float32 as typed
