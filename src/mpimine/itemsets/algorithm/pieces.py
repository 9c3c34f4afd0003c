"""Hold the records that a rank has mined, and put the records of all ranks in order.

Each task leaves a *piece* of the trie on the rank that happened to mine it. `redistribute` moves
the pieces so that each rank has an equally long, consecutive run of the whole trie.
"""

from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from mpi4py import MPI

from mpimine._memory.columns import SpilledColumn
from mpimine._memory.spill import SpillPartitions
from mpimine._memory.workspace import Share, Workspace
from mpimine._mpi.team import Team
from mpimine._native._buffer import free_pages
from mpimine._native.keys import bytes_of
from mpimine._utils.arrays import Array, offsets_of
from mpimine._utils.tuning import tuning
from mpimine.itemsets.algorithm.trie import RECORD_BYTES, RECORD_WORDS
from mpimine.itemsets.kernels._writer import TrieWriter

MOST_FREEING_PASSES = 8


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
    """The records that the miner writes to `out`: in memory, or in scratch once they are many."""

    def __init__(self, workspace: Workspace, item_count: int, limit: int) -> None:
        self._overflow = _Overflow(workspace)
        self.out = TrieWriter(item_count, limit, held_records(workspace), self._overflow)

    @property
    def is_spilled(self) -> bool:
        """Whether the records went to scratch."""
        return self._overflow.records is not None

    def fetch(self, places: Array, sizes: Array) -> tuple[Array, Array]:
        """An array with the `sizes` records from each of `places`, and each stretch's start."""
        spilled = self._overflow.records
        if spilled is None:
            return self.out.records(), places
        self.out.flush()
        bounds = offsets_of(sizes)
        records = np.empty((bounds[-1], RECORD_WORDS), np.uint32)
        for place, start, stop in zip(places.tolist(), bounds[:-1], bounds[1:], strict=True):
            spilled.read(place, records[start:stop])
        return records, bounds[:-1]

    def keep_only(self, places: Array, sizes: Array) -> None:
        """Free the memory of the long gaps between these stretches. Nothing may be in scratch."""
        order = np.argsort(places)
        starts = np.append(0, (places + sizes)[order])
        stops = np.append(places[order], self.out.size)
        is_long = (stops - starts) * RECORD_BYTES >= tuning.itemset_freed_bytes // 4
        for start, stop in zip(starts[is_long].tolist(), stops[is_long].tolist(), strict=True):
            free_pages(bytes_of(self.out.records()[start:stop]))


class Pieces(NamedTuple):
    """Where the pieces of a trie lie, in the order of the whole."""

    owners: Array  # the rank that holds each
    places: Array  # its first record there
    sizes: Array  # in records


def redistribute(team: Team, output: MinerOutput, pieces: Pieces) -> SpillPartitions:
    """Give each rank an equal run of the whole trie. It uses `output` up. Collective.

    Records that have left are freed after each pass, so a rank never holds them all twice.
    """
    run = SpillPartitions(team.workspace)
    is_spilled = team.max(output.is_spilled)
    if team.size == 1 and len(pieces.sizes) == 1 and not is_spilled:
        run.append(output.out.records())
        return run
    run_starts = np.arange(team.size + 1) * int(pieces.sizes.sum()) // team.size
    longest = int(np.diff(run_starts).max())
    if is_spilled:  # what all ranks take in a pass may come out of one rank's scratch
        step = held_records(team.workspace) // team.size
    else:
        worthwhile = longest * RECORD_BYTES // (team.size * tuning.itemset_freed_bytes)
        step = -(-longest // min(max(worthwhile, 1), MOST_FREEING_PASSES))
    step = min(max(step, 1), tuning.itemset_pass_records)
    pass_offsets = np.arange(0, longest, step)
    pass_starts = np.minimum(run_starts[:-1, None] + pass_offsets, run_starts[1:, None])
    pieces, starts = _cut(pieces, pass_starts.ravel())
    receivers = np.searchsorted(run_starts, starts, side="right") - 1
    passes, places_in_pass = np.divmod(starts - run_starts[receivers], step)
    is_own = pieces.owners == team.rank
    own_size = run_starts[team.rank + 1] - run_starts[team.rank]
    whole = np.empty((0 if is_spilled else own_size, RECORD_WORDS), np.uint32)
    for pass_number, offset in enumerate(pass_offsets.tolist()):
        is_sent = (passes == pass_number) & is_own
        is_received = (passes == pass_number) & (receivers == team.rank)
        records, places = output.fetch(pieces.places[is_sent], pieces.sizes[is_sent])
        sent = Pieces(receivers[is_sent], places, pieces.sizes[is_sent])
        received = Pieces(
            pieces.owners[is_received], places_in_pass[is_received], pieces.sizes[is_received]
        )
        if is_spilled:
            block = np.empty((received.sizes.sum(), RECORD_WORDS), np.uint32)
            _move(team, records, sent, block, received)
            run.append(block)
            del records, block
        else:
            _move(team, records, sent, whole[offset : offset + step], received)
            is_waiting = (passes > pass_number) & is_own
            output.keep_only(pieces.places[is_waiting], pieces.sizes[is_waiting])
    if len(whole):
        run.append(whole)
    return run


def single_piece(team: Team, output: MinerOutput) -> Pieces:
    """The only piece of a trie that rank 0 mined alone. Collective."""
    zero = np.zeros(1, np.int64)
    return Pieces(owners=zero, places=zero, sizes=np.array([team.sum(output.out.size)]))


def _cut(pieces: Pieces, cuts: Array) -> tuple[Pieces, Array]:
    """Split the pieces at the records `cuts` of the whole trie. Also gives each piece's start."""
    old_bounds = offsets_of(pieces.sizes)
    bounds = np.sort(np.append(old_bounds, cuts))
    sizes = np.diff(bounds)
    starts = bounds[:-1][sizes > 0]
    old = np.searchsorted(old_bounds, starts, side="right") - 1
    places = pieces.places[old] + starts - old_bounds[old]
    return Pieces(pieces.owners[old], places, sizes[sizes > 0]), starts


def _move(team: Team, records: Array, sent: Pieces, run: Array, received: Pieces) -> None:
    """Move pieces straight from `records` into `run`. In both, `owners` names the other rank."""
    with ExitStack() as types:
        source = _message(team, records, sent, types)
        target = _message(team, run, received, types)
        bytes_sent = int(sent.sizes[sent.owners != team.rank].sum()) * RECORD_BYTES
        team.run(lambda: team.comm.Ialltoallw(source, target), bytes_sent)


def _message(team: Team, records: Array, pieces: Pieces, types: ExitStack) -> list[Any]:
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
