"""Put baskets that grouping has scattered back in the order of their first rows."""

from collections.abc import Iterable, Iterator

import numpy as np

from mpimine._data.baskets.grouping import sent
from mpimine._data.baskets.parts import ROW, Part
from mpimine._data.baskets.waiting import WaitingParts
from mpimine._memory.passes import in_passes
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of

SLOTS = 1 << 16  # stretches of the input, by which baskets are shared among ranks and passes
COPIES = 6  # of a pass's baskets: while they are sorted, and beside the job that takes them


def in_input_order(team: Team, passes: Iterable[Part], total_rows: int) -> Iterator[Part]:
    """An even share for each rank, of baskets that came in as many passes on each. Collective."""
    slot_rows = total_rows // SLOTS + 1
    scattered, counts = WaitingParts(team.workspace), np.zeros(SLOTS, np.int64)
    size = 0
    for part in passes:
        counts += np.bincount(_first_rows(part) // slot_rows, minlength=SLOTS)
        size += part.nbytes
        scattered.append(part)
    del part
    before = offsets_of(team.allreduce(counts))
    pass_count = team.workspace.passes_for(COPIES * team.sum(size) // team.size)
    places = before[:-1] * (team.size * pass_count) // max(before[-1], 1)
    rank_of_slot, pass_of_slot = np.divmod(places, pass_count)

    own = WaitingParts(team.workspace, pass_count)
    for part in scattered.drain():
        part = sent(team, part, rank_of_slot[_first_rows(part) // slot_rows])
        own.deal(pass_of_slot[_first_rows(part) // slot_rows], part)
    del part

    def ordered(partition: int) -> Part:
        part = Part.joined(list(own.drain(partition)))
        return part.take(np.argsort(_first_rows(part)))

    yield from in_passes(ordered, pass_count)


def _first_rows(part: Part) -> Array:
    return part.facts[ROW].to_numpy() if len(part) else np.empty(0, np.int64)
