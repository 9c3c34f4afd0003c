"""Try a folder with each way in which ranks write one file together."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from mpimine._io import hdf5
from mpimine._io.write.csv import write_csv
from mpimine._io.write.hdf5 import add_summary, write_hdf5
from mpimine._io.write.output import partial_file, whole_or_nothing
from mpimine._io.write.parquet import write_parquet
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError

VALUES = 1501  # from each rank: they fill whole pages, and share one with each neighbour


def try_writing(team: Team, folder: Path) -> list[str]:
    """Write and rename a file of each format, and read it on every rank. Returns the formats."""
    expected = np.concatenate([_values(rank) for rank in range(team.size)])
    for name, (write, read) in WAYS.items():
        with partial_file(team, folder / "doctor") as place:
            with whole_or_nothing(team, place) as scratch:
                write(team, scratch, _values(team.rank))
            try:
                is_whole = np.array_equal(read(place), expected)
            except (OSError, ValueError, KeyError):
                is_whole = False
            if not is_whole:
                raise UserError(
                    f"{folder} loses data when hosts write one {name} file together, as rank "
                    f"{team.rank} sees it; use another file system"
                )
    return list(WAYS)


def _values(rank: int) -> Array:
    """Random, so that they don't compress."""
    return np.random.default_rng(rank).integers(1, 2**62, VALUES)


def _blocks(values: Array) -> Iterator[pa.Table]:
    yield pa.table({"values": values})


def _write_hdf5(team: Team, path: Path, values: Array) -> None:
    write_hdf5(team, path, "doctor", {}, {}, {"values": values}, {}, inputs=())
    if team.is_root:
        add_summary(path, {})


def _read_hdf5(path: Path) -> Array:
    with hdf5.opened(path) as file:
        return file["values"][:]


# GeoJSON and LAS are put together as Parquet is. A workbook is written by rank 0 alone.
WAYS: dict[str, tuple[Callable[[Team, Path, Array], None], Callable[[Path], Array]]] = {
    "HDF5": (_write_hdf5, _read_hdf5),
    "CSV": (
        lambda team, path, values: write_csv(team, path, _blocks(values)),
        lambda path: pyarrow.csv.read_csv(path)["values"],
    ),
    "Parquet": (
        lambda team, path, values: write_parquet(team, path, _blocks(values)),
        lambda path: pyarrow.parquet.ParquetFile(path).read()["values"],
    ),
}
