"""Rows are drawn in chunks, each from its own seed, so that any rank can make any chunk."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mpimine._io.write.inputs import StoredTable
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array

CHUNK_ROWS = 16384


class Chunks:
    """This rank's share of the rows, as whole chunks."""

    def __init__(self, team: Team, rows: int, seed: int) -> None:
        starts = range(0, rows, CHUNK_ROWS)
        share = slab(len(starts), team.rank, team.size)
        self.rows = range(min(share.start * CHUNK_ROWS, rows), min(share.stop * CHUNK_ROWS, rows))
        self.seed = seed

    def __iter__(self) -> Iterator[tuple[np.random.Generator, int]]:
        """Yield each chunk's random generator and its number of rows."""
        for start in self.rows[::CHUNK_ROWS]:
            rng = np.random.default_rng([self.seed, 1, start])
            yield rng, min(CHUNK_ROWS, self.rows.stop - start)


def resampled(table: StoredTable, chunks: Chunks) -> StoredTable:
    """Draw this rank's rows, with replacement, from a table that every rank holds whole."""
    columns = [np.concatenate(parts) for parts in zip(*table.blocks(), strict=True)]

    def blocks() -> Iterator[list[Array]]:
        for rng, count in chunks:
            picks = rng.integers(0, table.rows, count)
            yield [column[picks] for column in columns]

    return replace(table, rows=len(chunks.rows), blocks=blocks, inputs=())
