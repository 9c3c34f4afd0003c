"""One rank of test_nfs.py. It saves a result many times in its own mount of the shared folder.

Each rank waits before each of its writes, for longer or shorter by the round, so that the hosts
take turns in every order. Rank 0 prints a line of JSON for each file.
"""

import json
import os
import time
from itertools import permutations
from pathlib import Path

import h5py
import numpy as np
import pyarrow.parquet
from mpi4py import MPI

from mpimine.dbscan import DBSCAN

SHARED, SERVER = Path("/mnt/shared"), Path("/mnt/server")
STAGGER_SECONDS = 0.1
READERS = {
    ".csv": Path.read_bytes,
    ".h5": lambda path: [h5py.File(path, locking=False)[name][:].tolist() for name in NAMES],
    ".parquet": lambda path: pyarrow.parquet.ParquetFile(path).read(),
}
NAMES = ("labels", "flags", "core_points")

world = MPI.COMM_WORLD
real_pwrite = os.pwrite
delay = 0


def late_pwrite(*arguments):
    time.sleep(delay)
    return real_pwrite(*arguments)


def verdict(path, expected):
    try:
        return "whole" if READERS[path.suffix](path) == expected else "damaged"
    except (OSError, ValueError, KeyError) as error:
        return repr(error)


os.pwrite = late_pwrite
points = np.random.default_rng(world.rank).random((1500, 2))
model = DBSCAN(0.02).fit(points)
for suffix, read in READERS.items():
    delay = 0
    model.save(SERVER / f"local{suffix}")
    expected = read(SERVER / f"local{suffix}")
    for number, turns in enumerate(permutations(range(world.size))):
        name, delay = f"{number}{suffix}", turns[world.rank] * STAGGER_SECONDS
        assert not (SHARED / name).exists()  # which the host then remembers
        model.save(SHARED / name)
        on_hosts = world.gather(verdict(SHARED / name, expected))
        if world.rank == 0:
            on_server = verdict(SERVER / name, expected)
            print(json.dumps({"file": name, "server": on_server, "hosts": on_hosts}), flush=True)
