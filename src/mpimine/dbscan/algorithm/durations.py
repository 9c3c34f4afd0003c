"""The time that each point of a log stands for, which --min-duration sums in place of a count.

A group's *log* is its points by time, and of equal times by row. If two consecutive points are
neighbours, the time between them was spent there, and each gets half of it. Any other interval
counts for neither: the traveller moved on, or the log has a gap.

    time        0   60   120   180   900   960      with a --time-eps of 600
    position    0    1     2    90    91    92      and an eps of 50
    duration   30   60    30     0    30    30
"""

import numpy as np

from mpimine._memory.columns import ColumnBuilder, LongColumn, pieces, window
from mpimine._memory.spill import SpillPartitions
from mpimine._mpi.sort import SampleSort
from mpimine._mpi.team import Team
from mpimine._neighbors.exchange import RowExchange
from mpimine._neighbors.kernels._nearest import consecutive_rdists
from mpimine._neighbors.point_set import PointSet, whole_numbers
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, spans
from mpimine._utils.formatting import percent

BLOCK_POINTS = 1 << 16
MOST_JUMPS = 1 / 3  # of the points, without a note; two logs that mix at random have a half


def doubled_durations(team: Team, point_set: PointSet, radius_test: RadiusTest) -> LongColumn:
    """Twice each point's duration, which is a whole number of the times' unit. Collective."""
    # 1. Sort the packed points, each with its global index, by their constraint columns.
    keys = ["group", "time"] if radius_test.has_groups else ["time"]
    axes = ("axes", "f8", (radius_test.dimensions,))
    dtype = np.dtype([axes, *((name, "i8") for name in [*keys, "global_index"])])
    totals = RowExchange(team, len(point_set), np.empty(0, np.int64))
    unsorted, first = SpillPartitions(team.workspace), totals.first_row
    for columns in pieces(point_set.coordinates, point_set.groups, point_set.times):
        for span in spans(0, len(columns[0]), BLOCK_POINTS):
            constraints = (window(some, span) for some in columns[1:])
            points = PointSet(columns[0][span], *constraints).packed()
            global_indices = np.arange(first, first + len(points))
            unsorted.append(np.column_stack([points, global_indices.view(float)]).view(dtype)[:, 0])
            first += len(points)

    # 2. Credit each interval to its two points: within this rank's share, and then between shares.
    jumps = 0

    def credit(rows: Array) -> None:
        nonlocal jumps
        is_jump = consecutive_rdists(radius_test, rows[:, :-1].copy()) > radius_test.limit
        jumps += int(is_jump.sum())
        intervals = np.where(is_jump, 0, np.diff(whole_numbers(rows[:, -2])))
        sums = np.append(intervals, 0) + np.append(0, intervals)
        totals.queue(whole_numbers(rows[:, -1])[sums > 0], sums[sums > 0])

    head = tail = np.empty((0, radius_test.width + 1))
    for piece in SampleSort(team, unsorted, dtype, keys).pieces():
        for span in spans(0, len(piece), BLOCK_POINTS):
            rows = np.vstack([tail, piece[span].view(float).reshape(-1, tail.shape[1])])
            credit(rows)
            head, tail = head if len(head) else rows[:1].copy(), rows[-1:].copy()
    before = np.vstack([head[:0], *team.allgather(tail)[: team.rank]])[-1:]
    if len(before) and len(head):
        credit(np.vstack([before, head]))
    share = team.sum(jumps) / max(team.sum(len(point_set)), 1)
    if share > MOST_JUMPS:
        team.note(
            f"{percent(share)} of the points are no neighbour of the next in time, and those "
            "intervals count for no stay; if the log mixes several travellers, name their column "
            "in --group-by"
        )

    # 3. Add up the credits on the ranks that read the points.
    durations = ColumnBuilder.like(point_set.coordinates, np.empty(0, float))
    for count, batches in totals.blocks():
        block = np.zeros(count, np.int64)
        for rows, sums in batches:
            np.add.at(block, rows, sums)
        durations.append(block.astype(float))
    return durations.finish()
