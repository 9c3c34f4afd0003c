"""What reading costs beyond each format's own library, on one rank and on synthetic points."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from timeit import repeat
from typing import Any

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.running import FOLDER, REPEATS, Row, in_new_process, require_equal

POINTS = 2_000_000
EMBEDDINGS = (50_000, 384)


def write_inputs(folder: Path) -> None:
    import laspy

    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    points = rng.integers(0, 100_000, (POINTS, 3)) / 100
    with h5py.File(folder / "snapshot.h5", "w") as file:
        file.update(Coordinates=points, Masses=points[:, 2], ParticleIDs=np.arange(POINTS))
    np.save(folder / "points.npy", points)
    columns = dict(zip("xyz", points.T, strict=True))
    pq.write_table(pa.table(columns), folder / "points.parquet")
    numbers = rng.random(EMBEDDINGS, np.float32).ravel()
    lists = pa.ListArray.from_arrays(np.arange(0, len(numbers) + 1, EMBEDDINGS[1]), numbers)
    pq.write_table(pa.table({"e": lists}), folder / "embeddings.parquet", row_group_size=10_000)
    scan = laspy.create(point_format=6, file_version="1.4")
    scan.x, scan.y, scan.z = points.T
    scan.write(folder / "scan.laz")


def by_h5py(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["Coordinates"][:]


def by_pyarrow(path: Path) -> Any:
    return pq.ParquetFile(path).read(use_threads=False)


def by_laspy(path: Path) -> Any:
    import laspy

    return laspy.read(path, laz_backend=laspy.LazBackend.Lazrs).xyz


# Each file's columns, a condition that half its rows meet, and its own library's reader.
INPUTS = {
    "snapshot.h5": ("Coordinates", "Masses < 500", by_h5py),
    "points.npy": ("0,1,2", "2 < 500", np.load),
    "points.parquet": ("x,y,z", "z < 500", by_pyarrow),
    "embeddings.parquet": ("e", "e[0] < 0.5", by_pyarrow),
    "scan.laz": ("x,y,z", "z < 500", by_laspy),
}


def rows_by_table(path: Path, columns: str, *where: str) -> int:
    from mpimine._io.columns.schema import rows_in
    from mpimine._io.options import ReadOptions
    from mpimine._io.sources import open_table
    from mpimine._mpi.team import Team

    with Team() as team:
        table = open_table(team, path, ReadOptions(where=where))
        rows = sum(map(rows_in, table.blocks(table.find_all(columns, "--columns"))))
    return rows + table.numbering.filtered


def compare(path: Path) -> tuple[float, Row]:
    """In one process, so that the median run counts no imports."""
    columns, condition, read = INPUTS[path.name]
    rows = len(read(path))
    ways = {
        "Its library": lambda: len(read(path)),
        "mpimine": lambda: rows_by_table(path, columns),
        "With `--where`": lambda: rows_by_table(path, columns, condition),
    }
    row = {"Input": path.name, "Rows": f"{rows:,}"}
    for name, way in ways.items():
        require_equal(path.name, way(), rows)
        row[name] = f"{median(repeat(way, repeat=REPEATS, number=1)):.3f} s"
    return 0, row


def against_libraries() -> Iterator[Row]:
    folder = FOLDER / "reading"
    if not (folder / "scan.laz").exists():
        write_inputs(folder)
    for name in INPUTS:
        yield in_new_process(compare, folder / name).answer
