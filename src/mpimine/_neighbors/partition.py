"""Give each point to one rank. No answer depends on how, but the balance and the ghosts do.

Rank 0 cuts a sample in two, again and again, into *regions* of equally many points. Where a point's
work depends on its surroundings, there are several regions for each rank. They go in *passes*
of one for each rank: the costliest regions first, and of those the costliest to the rank that has
least. So each rank gets as many points as the others, and as much of each kind of surroundings,
and every phase of a job is balanced at once.

A point's *global index* is its number among all ranks' points, in input order. Its *id* is its
number on the rank that owns it. Within a region, ids ascend as global indices do.
"""

from collections.abc import Callable

import numpy as np

from mpimine._memory.columns import LongColumn, rows_at
from mpimine._mpi.shuffle import Traffic, send_to
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._regions import find_regions, group_rows, ungroup_rows
from mpimine._neighbors.point_set import whole_numbers
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array, joined, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

# A point lies above a cut if (its `column`, its `tie_column`, its global index) is at least the
# cut's. So a cut can pass through one huge group, and through copies of one point.
CUT = np.dtype(
    [
        ("value", "f8"),
        ("tie_value", "f8"),
        ("tie_global_index", "i8"),
        ("column", "i4"),
        ("tie_column", "i4"),
    ]
)
MEASURED_POINTS = 200  # that show which column is the widest


@record(frozen=True)
class Cuts:
    """A full binary tree of cuts through space. Cut 1 is the root, and c leads to 2c and 2c + 1."""

    cuts: Array  # of `CUT`; one that isn't needed lies at infinity, and sends every point to 2c
    regions: Array  # at the tree's leaves
    count: int

    @classmethod
    def of(
        cls, sample: Array, global_indices: Array, count: int, radius_test: RadiusTest
    ) -> "Cuts":
        """`count` regions, from packed points whose global indices ascend."""
        leaves = 1 << (count - 1).bit_length()
        cuts, regions = np.zeros(leaves, CUT), np.zeros(leaves, np.uint32)
        cuts["value"] = np.inf
        pending = [(1, range(count), np.arange(len(sample)))]
        while pending:
            place, shared, members = pending.pop()
            if len(shared) == 1 or not len(members):
                while place < leaves:
                    place *= 2
                regions[place - leaves] = shared.start
                continue
            half = len(shared) // 2
            below = len(members) * half // len(shared)
            cuts[place], is_above = _cut(sample, global_indices, members, below, radius_test)
            pending.append((2 * place, shared[:half], members.compress(~is_above)))
            pending.append((2 * place + 1, shared[half:], members.compress(is_above)))
        return cls(cuts, regions, count)

    def regions_of(self, points: Array, first_global_index: int) -> tuple[Array, Array]:
        """Each packed point's region, and each region's size.

        The points' global indices count up from `first_global_index`.
        """
        regions, sizes = find_regions(points, first_global_index, self.cuts, self.regions)
        return regions, sizes[: self.count]


def _cut(
    sample: Array, global_indices: Array, members: Array, below: int, radius_test: RadiusTest
) -> tuple[tuple[float, float, int, int, int], Array]:
    """The `CUT` that leaves `below` of the members below it, and which of them lie above."""
    column = (
        radius_test.dimensions if radius_test.has_groups else _widest(sample, members, radius_test)
    )
    keys = sample[:, column][members]
    value = np.partition(keys, below)[below]
    is_above, tied = keys > value, np.flatnonzero(keys == value)
    below -= len(members) - int(np.count_nonzero(is_above)) - len(tied)

    tie_column = _widest(sample, members[tied], radius_test) if len(tied) > 1 else 0
    tie_keys = sample[members[tied], tie_column]
    upper = np.argsort(tie_keys, kind="stable")[below:]
    is_above[tied[upper]] = True
    first = members[tied[upper[0]]]
    return (value, sample[first, tie_column], global_indices[first], column, tie_column), is_above


def _widest(sample: Array, members: Array, radius_test: RadiusTest) -> int:
    """The column in which the members differ most, by the mean, which outliers hardly move."""
    some = sample.take(members[:: len(members) // MEASURED_POINTS + 1], axis=0)
    half = (len(some) + 1) // 2
    first, second = some[:half].T, some[-half:].T  # pairs that lie far apart in the input
    with np.errstate(over="ignore"):
        widths = np.abs(np.subtract(first, second, order="C")).sum(axis=1) / half
    for constraint, column in enumerate(range(radius_test.dimensions, radius_test.width)):
        steps = float(np.abs(whole_numbers(first[column]) - whole_numbers(second[column])).mean())
        is_wide = steps > radius_test.column_scales.floors[constraint]
        widths[column] = steps * radius_test.column_scales.stretches[constraint] if is_wide else 0
    return int(widths.argmax())


MOST_POINTS = 2**31 - 2  # on one rank
SAMPLE_PER_RANK = 2000
MOST_SAMPLE_VALUES = 2_000_000  # in all, but each rank gives at least the points below
LEAST_SAMPLE_PER_RANK = 100
MOST_PASSES = 8
MOST_REGIONS = 512  # with several passes: rank 0 cuts them alone
MOST_DEALT_DIMENSIONS = 4  # with more dimensions, each rank gets one region

# From a sample of packed points, some of those points, and how many points each one sampled
# stands for: the work that a point at each of those places will take, in any unit.
WorkEstimate = Callable[[Array, Array, float], Array]
ESTIMATES_PER_REGION = 32


class Partitioner:
    """Sends each point to the rank that owns its region, and answers about it back again.

    `points` are this rank's packed points. All methods but `global_indices` are collective.
    """

    def __init__(
        self,
        team: Team,
        points: Array,
        radius_test: RadiusTest,
        estimate: WorkEstimate | None = None,
    ) -> None:
        self._first_global_indices = team.offsets(len(points))
        self._passes: list[Traffic] = []  # a single rank needs none
        self.sizes = [len(points)]  # of this rank's regions
        if team.size > 1:
            self._plan(team, points, radius_test, estimate)
        if sum(self.sizes) > MOST_POINTS:
            raise UserError(
                f"one rank would own over {MOST_POINTS:,} points, the limit; use more ranks"
            )

    def _plan(
        self, team: Team, points: Array, radius_test: RadiusTest, estimate: WorkEstimate | None
    ) -> None:
        first_global_index, total = self._first_global_indices[[team.rank, -1]].tolist()
        passes = _count_passes(total, team.size, radius_test) if estimate else 1
        wanted = min(SAMPLE_PER_RANK * team.size, MOST_SAMPLE_VALUES // radius_test.width)
        picks = sample_positions(team, len(points), max(wanted, LEAST_SAMPLE_PER_RANK * team.size))
        cuts, work = choose_cuts(team, points, picks, radius_test, passes, estimate)
        self._regions, sizes = cuts.regions_of(points, first_global_index)
        regions_by_pass = deal_regions(team.allreduce(sizes) * work, team.size)
        self._region_starts = np.empty_like(sizes)  # in the order in which they leave
        self._region_starts[regions_by_pass.ravel()] = offsets_of(sizes[regions_by_pass.ravel()])[
            :-1
        ]
        self._pass_starts = self._region_starts[regions_by_pass[1:, 0]]
        self._passes = [Traffic.of(team, sizes[regions]) for regions in regions_by_pass]
        self.sizes = [int(traffic.incoming.sum()) for traffic in self._passes]
        own = first_global_index, first_global_index + len(points)
        self._global_indices = self.send(np.arange(*own, dtype=np.uint32 if total < 2**32 else int))

    def send(self, values: Array) -> list[Array]:
        """From a value for each point given, a new array for each of this rank's regions, by id."""
        if not self._passes:
            return [values.copy()]
        grouped = group_rows(values, self._regions, self._region_starts)
        return list(map(Traffic.carry, self._passes, np.split(grouped, self._pass_starts)))

    def send_joined(self, values: Array) -> Array:
        """As `send`, with the regions end to end."""
        return joined(self.send(values), values.dtype)

    def reply(self, answers: Array) -> Array:
        """From an answer for each id, one for each point that this rank gave."""
        if not self._passes:
            return answers
        regions = np.split(answers, np.cumsum(self.sizes)[:-1])
        returned = list(map(Traffic.carry, map(Traffic.reversed, self._passes), regions))
        return ungroup_rows(joined(returned, answers.dtype), self._regions, self._region_starts)

    def global_indices(self, ids: Array) -> Array:
        """The global indices of some points of one region."""
        if not self._passes or not ids.size:
            return ids.astype(np.int64)
        first_ids = offsets_of(self.sizes)
        region = int(np.searchsorted(first_ids, ids.max(), side="right")) - 1
        return self._global_indices[region].take(ids - first_ids[region]).astype(np.int64)


def choose_cuts(
    team: Team,
    points: LongColumn,
    picks: Array,
    radius_test: RadiusTest,
    passes: int,
    estimate: WorkEstimate | None,
) -> tuple[Cuts, Array]:
    """A region for each rank and pass, and the estimated work of a point in each. Collective.

    The rank's sample is its points at the ascending `picks`.
    """
    first_global_index, total = team.offsets(len(points))[[team.rank, -1]].tolist()
    sample, global_indices = (
        send_to(team, rows_at(points, picks)),
        send_to(team, first_global_index + picks),
    )

    def cut() -> tuple[Cuts, Array]:
        cuts = Cuts.of(sample, global_indices, passes * team.size, radius_test)
        if estimate is None or passes == 1:
            return cuts, np.ones(cuts.count)
        return cuts, _mean_work(cuts, sample, total, estimate)

    return team.on_root(cut)


def _count_passes(total: int, ranks: int, radius_test: RadiusTest) -> int:
    if radius_test.dimensions > MOST_DEALT_DIMENSIONS:
        return 1
    return max(
        1,
        min(MOST_PASSES, MOST_REGIONS // ranks, total // ranks // tuning.point_least_region_points),
    )


def _mean_work(cuts: Cuts, sample: Array, total: int, estimate: WorkEstimate) -> Array:
    """For each region, the estimated work of one of its points."""
    count = cuts.count
    places = sample[:: len(sample) // (ESTIMATES_PER_REGION * count) + 1].copy()
    regions, sizes = cuts.regions_of(places, 0)
    work = estimate(sample, places, total / len(sample))
    # One average place more in each region covers those that no place fell in.
    sums = np.bincount(regions, work, count) + work.mean()
    return sums / (sizes + 1)


def deal_regions(work: Array, ranks: int) -> Array:
    """(passes, ranks): the region that each rank takes in each pass."""
    loads, regions_by_pass = np.zeros(ranks), np.argsort(-work, kind="stable").reshape(-1, ranks)
    for regions in regions_by_pass:
        regions[np.argsort(loads, kind="stable")] = regions.copy()
        loads += work[regions]
    return regions_by_pass
