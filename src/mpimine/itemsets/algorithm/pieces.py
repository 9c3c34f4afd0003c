"""Put a trie in order whose pieces lie on the ranks that happened to mine them."""

from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._memory.columns import SpilledColumn
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share, Workspace
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.tuning import tuning
from mpimine.itemsets.kernels._writer import TrieWriter

RECORD_BYTES = 12  # of a trie


def held_records(workspace: Workspace) -> int:
    """How many records of the answer a rank may hold at once."""
    return workspace.rows_for(Share.SIDE, RECORD_BYTES)


class _Overflow:
    """Takes the writer's records whenever it is full. The file is made only then."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.records: SpilledColumn | None = None

    def __call__(self, records: Array) -> None:
        if self.records is None:
            self.records = SpilledColumn(self._workspace)
        self.records.append(records)


class MinerOutput:
    """Records in the order that they were written to `out`."""

    def __init__(self, workspace: Workspace, item_count: int, limit: int) -> None:
        self._overflow = _Overflow(workspace)
        self.out = TrieWriter(item_count, limit, held_records(workspace), self._overflow)

    @property
    def is_spilled(self) -> bool:
        """Whether the records went to scratch."""
        return self._overflow.records is not None

    def fetch(self, places: Array, sizes: Array) -> tuple[Array, Array]:
        """An array that holds these stretches of the records, and their places in it."""
        spilled = self._overflow.records
        if spilled is None:
            return self.out.records(), places
        self.out.flush()
        bounds = offsets_of(sizes)
        records = np.empty((bounds[-1], 3), np.uint32)
        for place, start, stop in zip(places.tolist(), bounds[:-1], bounds[1:], strict=True):
            spilled.read(place, records[start:stop])
        return records, bounds[:-1]


RECORD_WORDS = 3


class Pieces(NamedTuple):
    """Where the pieces of a trie lie, in the order of the whole."""

    owners: Array  # the rank that holds each
    places: Array  # its first record there
    sizes: Array  # in records


def evened(team: Team, found: MinerOutput, pieces: Pieces) -> SpillPartitions:
    """Give each rank an equal run of the whole trie. Collective."""
    run = SpillPartitions(team.workspace)
    is_spilled = team.max(found.is_spilled)
    if team.size == 1 and len(pieces.sizes) == 1 and not is_spilled:
        run.append(found.out.records())
        return run
    # What all ranks take in a pass may come out of one rank's scratch.
    step = max(1, held_records(team.workspace) // (team.size if is_spilled else 1))
    step = min(step, tuning.itemset_pass_records)
    run_starts = np.arange(team.size + 1) * int(pieces.sizes.sum()) // team.size
    pass_offsets = np.arange(0, np.diff(run_starts).max(), step)
    pass_starts = np.minimum(run_starts[:-1, None] + pass_offsets, run_starts[1:, None])
    pieces, starts = _cut(pieces, pass_starts.ravel())
    takers = np.searchsorted(run_starts, starts, side="right") - 1
    passes, places_in_pass = np.divmod(starts - run_starts[takers], step)
    for pass_number in range(len(pass_offsets)):
        leaves = (passes == pass_number) & (pieces.owners == team.rank)
        comes = (passes == pass_number) & (takers == team.rank)
        records, places = found.fetch(pieces.places[leaves], pieces.sizes[leaves])
        sent = Pieces(takers[leaves], places, pieces.sizes[leaves])
        taken = Pieces(pieces.owners[comes], places_in_pass[comes], pieces.sizes[comes])
        block = np.empty((taken.sizes.sum(), RECORD_WORDS), np.uint32)
        _move(team, records, sent, block, taken)
        run.append(block)
        del records, block
    return run


def in_one_piece(team: Team, found: MinerOutput) -> Pieces:
    """For a trie that rank 0 mined alone. Collective."""
    zero = np.zeros(1, np.int64)
    return Pieces(owners=zero, places=zero, sizes=np.array([team.sum(found.out.size)]))


def _cut(pieces: Pieces, cuts: Array) -> tuple[Pieces, Array]:
    """The pieces, cut again before these records of the whole; and where in it each then starts."""
    old_bounds = offsets_of(pieces.sizes)
    bounds = np.sort(np.append(old_bounds, cuts))
    sizes = np.diff(bounds)
    starts = bounds[:-1][sizes > 0]
    old = np.searchsorted(old_bounds, starts, side="right") - 1
    places = pieces.places[old] + starts - old_bounds[old]
    return Pieces(pieces.owners[old], places, sizes[sizes > 0]), starts


def _move(team: Team, records: Array, sent: Pieces, run: Array, taken: Pieces) -> None:
    """Move pieces straight from `records` into `run`. In both, `owners` names the other rank."""
    with ExitStack() as types:
        source = _message(team, records, sent, types)
        target = _message(team, run, taken, types)
        bytes_sent = int(sent.sizes[sent.owners != team.rank].sum()) * RECORD_BYTES
        team.run(lambda: team.comm.Ialltoallw(source, target), bytes_sent)


def _message(team: Team, records: Array, pieces: Pieces, types: ExitStack) -> Any:
    """`records`, with an MPI type for each rank that picks out its pieces."""
    picks = []
    for rank in range(team.size):
        own = pieces.owners == rank
        words = (pieces.sizes[own] * RECORD_WORDS).tolist()
        byte_offsets = (pieces.places[own] * RECORD_BYTES).tolist()
        picks.append(MPI.UINT32_T.Create_hindexed(words, byte_offsets).Commit())
        types.callback(picks[-1].Free)
    counts = np.bincount(pieces.owners, minlength=team.size).clip(max=1).tolist()
    return [records, counts, [0] * team.size, picks]
