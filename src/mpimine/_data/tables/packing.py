"""Pack counting tables, whose codes all ranks share, into cells."""

import numpy as np
from mpi4py import MPI

from mpimine._data.tables.blocks import CellBlocks
from mpimine._data.tables.cells import Cells, Layout
from mpimine._data.tables.tables import CountingTables, packed
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, spans


def pack_cells(team: Team, tables: CountingTables) -> CellBlocks:
    """A cell for each line, in their order. Collective."""
    layout, lines = fit_layout(team, tables)
    blocks = CellBlocks(team.workspace, layout, counts_decisions=True)
    if lines > blocks.most_held:
        for table in tables:
            for span in spans(0, len(table), blocks.block_cells // 2):
                blocks.append(packed(table, span, layout))
        return blocks
    cells, done = np.empty((lines, layout.cell_words), np.uint64), 0
    for table in tables:
        packed(table, slice(0, len(table)), layout, cells[done:])
        done += len(table)
    return CellBlocks(team.workspace, layout, held=Cells(cells, layout))


def fit_layout(team: Team, tables: CountingTables) -> tuple[Layout, int]:
    """The layout that holds all ranks' codes, and how many lines this rank has. Collective."""
    limits = np.iinfo(tables.dtype)
    least = np.full(tables.width, limits.max, tables.dtype)
    greatest = np.full(tables.width, limits.min, tables.dtype)
    collisions = np.zeros(tables.width, np.int64)
    lines = 0
    for outline in tables.outlines():
        least, greatest = np.minimum(least, outline.least), np.maximum(greatest, outline.greatest)
        collisions += outline.collisions
        lines += outline.lines
    # MPI libraries have compared unsigned numbers as signed, so send them shifted into int64.
    shift = np.uint64(2**63 if tables.dtype == np.uint64 else 0)
    least, greatest = (
        team.allreduce((own.astype(np.uint64) - shift).view(np.int64), op).view(np.uint64) + shift
        for own, op in [(least, MPI.MIN), (greatest, MPI.MAX)]
    )
    order = _halving_order(team.allreduce(collisions)[:-1])
    return Layout.of(least, greatest, [*order, tables.width - 1]), lines


def _halving_order(collisions: Array) -> list[int]:
    """Deal the attributes, by how well they spread the rows, to each half of each half."""
    ranked = np.argsort(collisions, kind="stable")
    # Dealing to two heaps, and each heap again, sorts the places by their bits from the lowest.
    places = np.arange(len(ranked))
    bits = [places >> bit & 1 for bit in reversed(range(len(ranked).bit_length()))]
    return ranked[np.lexsort(bits)].tolist()
