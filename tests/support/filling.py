"""For test_cluster.py: save a result on the tmpfs `small`, which grows by a page until it fits.

Rank 0 prints how often each format was refused.
"""

import errno
import json
import mmap
import os
import subprocess
from itertools import count
from pathlib import Path

from mpi4py import MPI

from mpimine import UserError
from mpimine._framework.job import SAMPLES
from mpimine._io.write.hdf5 import add_summary
from mpimine._io.write.output import whole_or_nothing
from mpimine._mpi.team import Team
from mpimine.itemsets import frequent_itemsets

FOLDER = Path("small")
world = MPI.COMM_WORLD
result = frequent_itemsets(SAMPLES / "baskets.csv", 0.002)


def fits(path):
    try:
        with Team(world) as team, whole_or_nothing(team, path) as scratch:
            result.write(team, scratch, path.suffix)
            if team.is_root and path.suffix == ".h5":
                add_summary(scratch, {"long": " " * 3 * mmap.PAGESIZE})
    except UserError as error:
        assert os.strerror(errno.ENOSPC) in str(error)
        assert world.rank or not list(FOLDER.iterdir())
        return False
    return True


refusals = {}
for suffix in (".h5", ".csv", ".parquet", ".xlsx"):
    for pages in count(1):
        world.Barrier()
        if world.rank == 0:
            for path in FOLDER.iterdir():
                path.unlink()
            subprocess.run(["mount", "-o", f"remount,nr_blocks={pages}", FOLDER], check=True)
        if fits(FOLDER / f"out{suffix}"):
            refusals[suffix] = pages - 1
            break
if world.rank == 0:
    print(json.dumps(refusals))
