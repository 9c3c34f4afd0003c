"""Synthetic points: five clusters in the plane."""

from collections.abc import Iterator

import numpy as np

from mpimine._io.write.inputs import StoredTable
from mpimine._utils.arrays import Array
from mpimine.generate.chunks import Chunks

CENTRES = np.array([[0, 0], [9, 2], [3, 10], [-8, 6], [-4, -9]])


def five_clusters(chunks: Chunks) -> StoredTable:
    """A table of x and y: each point is one of `CENTRES` plus standard normal noise."""

    def blocks() -> Iterator[list[Array]]:
        for rng, count in chunks:
            yield list(
                (CENTRES[rng.integers(0, len(CENTRES), count)] + rng.standard_normal((count, 2))).T
            )

    return StoredTable(["x", "y"], [np.dtype(float)] * 2, len(chunks.rows), blocks)
