"""Give each point to one rank. No answer depends on how, but the balance and the ghosts do.

A sample is cut in two, again and again, into *regions* of equally many points. Where a point's
work depends on its surroundings, there are several regions for each rank. They go in *passes*
of one for each rank: the costliest regions first, and of those the costliest to the rank that has
least. So each rank gets as many points as the others, and as much of each kind of surroundings,
and every phase of a job is balanced at once.

A point's *global index* is its number among all ranks' points, in input order. Its *id* is its
number on the rank that owns it. Within a region, ids ascend as global indices do.
"""

from collections.abc import Callable

import numpy as np
from mpi4py import MPI

from mpimine._memory.columns import LongColumn, rows_at
from mpimine._mpi.shuffle import Route, send_to
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._regions import find_regions
from mpimine._neighbors.point_set import whole_numbers
from mpimine._neighbors.radius import RadiusTest
from mpimine._neighbors.region_shuffle import RegionShuffle
from mpimine._utils.arrays import Array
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
    regions: Array  # at the tree's leaves, in the least type that holds them: each point gets one
    count: int

    @classmethod
    def uncut(cls, count: int) -> "Cuts":
        """A tree for `count` regions, whose cuts all lie at infinity."""
        cuts = np.zeros(1 << (count - 1).bit_length(), CUT)
        cuts["value"] = np.inf
        regions = _shares(count, (count - 1).bit_length())[:-1]
        return cls(cuts, regions.astype(np.min_scalar_type(count - 1)), count)

    def cut(
        self, sample: Array, global_indices: Array, radius_test: RadiusTest, top: int, levels: int
    ) -> None:
        """Choose `levels` levels of cuts from `top` down, by the packed points that reach `top`.

        The points' global indices ascend.
        """
        level = top.bit_length() - 1
        regions = int(np.diff(_shares(self.count, level))[top - (1 << level)])
        pending = [(top, regions, np.arange(len(sample)))]
        while pending:
            place, regions, members = pending.pop()
            if regions == 1 or not len(members) or place >= top << levels:
                continue
            half = regions // 2
            below = len(members) * half // regions
            self.cuts[place], is_above = _cut(sample, global_indices, members, below, radius_test)
            pending.append((2 * place, half, members.compress(~is_above)))
            pending.append((2 * place + 1, regions - half, members.compress(is_above)))

    def branches_of(self, sample: Array, global_indices: Array, levels: int) -> Array:
        """For each packed point: the cut that it reaches after `levels` cuts, counted from 0."""
        rows, places = np.arange(len(sample)), np.ones(len(sample), np.intp)
        for _ in range(levels):
            cuts = self.cuts.take(places)
            keys, tie_keys = sample[rows, cuts["column"]], sample[rows, cuts["tie_column"]]
            is_above = global_indices >= cuts["tie_global_index"]
            is_above = np.where(
                tie_keys == cuts["tie_value"], is_above, tie_keys > cuts["tie_value"]
            )
            places = 2 * places + np.where(keys == cuts["value"], is_above, keys > cuts["value"])
        return places - (1 << levels)

    def regions_of(self, points: Array, first_global_index: int) -> tuple[Array, Array]:
        """Each packed point's region, and each region's size.

        The points' global indices count up from `first_global_index`.
        """
        regions, sizes = find_regions(points, first_global_index, self.cuts, self.regions)
        return regions, sizes[: self.count]


def _shares(count: int, level: int) -> Array:
    """The first region under each cut of a level, and then `count`."""
    bounds = np.array([0, count])
    for _ in range(level):
        finer = bounds.repeat(2)[:-1]
        finer[1::2] = (bounds[:-1] + bounds[1:]) // 2
        bounds = finer
    return bounds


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
MOST_REGIONS = 512  # with several passes
LEAST_TOP_SHARES = 16  # rank 0 makes the first cuts from as large a sample as so many ranks give
MOST_DEALT_DIMENSIONS = 4  # with more dimensions, each rank gets one region

# From a sample of packed points, some of those points, and how many points each one sampled
# stands for: the work that a point at each of those places will take, which is around 1.
WorkEstimate = Callable[[Array, Array, float], Array]
ESTIMATES_PER_REGION = 32
WORK_SCALE = 1 << 20


class Partitioner:
    """Sends each point to the rank that owns its region, and answers about it back again.

    `points` are this rank's packed points, which may be float32 if they have no constraint column.
    All methods are collective.
    """

    def __init__(
        self,
        team: Team,
        points: Array,
        radius_test: RadiusTest,
        estimate: WorkEstimate | None = None,
    ) -> None:
        self._team, self._first_global_indices = team, team.offsets(len(points))
        self._shuffle: RegionShuffle | None = None  # a single rank needs none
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
        regions, sizes = cuts.regions_of(points, first_global_index)
        regions_by_pass = deal_regions(team.allreduce(sizes) * work, team.size)
        self._shuffle = RegionShuffle(team, regions, sizes, regions_by_pass)
        self.sizes = self._shuffle.sizes

    def send(self, points: Array) -> list[Array]:
        """From the packed points that were given, new float64 ones for each region here, by id."""
        if self._shuffle is None:
            return [points.astype(float, order="C")]
        return self._shuffle.by_region(self._shuffle.send(points, np.dtype(float)))

    def send_joined(self, values: Array) -> Array:
        """From a value for each point given, a new array with one for each id."""
        return self._shuffle.send(values, values.dtype) if self._shuffle else values.copy()

    def reply(self, answers: Array) -> Array:
        """From an answer for each id, one for each point that this rank gave."""
        return self._shuffle.reply(answers) if self._shuffle else answers

    def global_indices(self, ids: Array) -> Array:
        """The global indices of some different points of this rank."""
        if self._shuffle is None:
            return ids.astype(np.int64)
        first, total = self._first_global_indices[[self._team.rank, -1]].tolist()
        if self._team.sum(len(ids)) <= tuning.point_most_fetched_share * total:
            return self._shuffle.fetch_indices(first, ids)
        dtype = np.dtype(np.uint32 if total < 2**32 else np.int64)
        return self._shuffle.send_indices(first, dtype).take(ids).astype(np.int64, copy=False)


def choose_cuts(
    team: Team,
    points: LongColumn,
    picks: Array,
    radius_test: RadiusTest,
    passes: int,
    estimate: WorkEstimate | None,
) -> tuple[Cuts, Array]:
    """A region for each rank and pass, and the estimated work of a point in each. Collective.

    The rank's sample is its points at the ascending `picks`. Where the regions are many, rank 0
    makes only the first cuts, and each branch below those is cut by a rank of its own.
    """
    first_global_index, total = team.offsets(len(points))[[team.rank, -1]].tolist()
    sample, global_indices = rows_at(points, picks).astype(float), first_global_index + picks
    cuts = Cuts.uncut(passes * team.size)
    depth, levels = (cuts.count - 1).bit_length(), 0
    if cuts.count > tuning.point_most_regions_cut_alone:
        levels = min(depth // 2, team.size.bit_length() - 1)
    if levels:
        step = max(team.size // max(1 << levels, LEAST_TOP_SHARES), 1)
        thinned = send_to(team, sample[::step]), send_to(team, global_indices[::step])
        if team.is_root:
            cuts.cut(*thinned, radius_test, 1, levels)
        _share_cuts(team, cuts)
    route = Route(team, cuts.branches_of(sample, global_indices, levels))
    sample, global_indices = route.send_all(sample, global_indices)
    if len(sample):
        cuts.cut(sample, global_indices, radius_test, (1 << levels) + team.rank, depth - levels)
    _share_cuts(team, cuts)
    if estimate is None or passes == 1:
        return cuts, np.ones(cuts.count)
    return cuts, _mean_work(team, cuts, sample, total, estimate)


def _share_cuts(team: Team, cuts: Cuts) -> None:
    """Give every rank the cuts that any has chosen. No two chose one differently. Collective."""
    words, uncut = cuts.cuts.view(np.uint64), np.zeros_like(cuts.cuts)
    uncut["value"] = np.inf
    words[:] = team.allreduce(words ^ uncut.view(np.uint64), MPI.BOR) ^ uncut.view(np.uint64)


def _count_passes(total: int, ranks: int, radius_test: RadiusTest) -> int:
    if radius_test.dimensions > MOST_DEALT_DIMENSIONS:
        return 1
    return max(
        1,
        min(MOST_PASSES, MOST_REGIONS // ranks, total // ranks // tuning.point_least_region_points),
    )


def _mean_work(team: Team, cuts: Cuts, sample: Array, total: int, estimate: WorkEstimate) -> Array:
    """For each region, the estimated work of one of its points. Collective.

    `sample` has the sampled points of the branch that this rank has cut, if any.
    """
    sampled, count = team.sum(len(sample)), cuts.count
    totals = np.zeros((2, count))
    if len(sample):
        places = sample[:: sampled // (ESTIMATES_PER_REGION * count) + 1].copy()
        regions, totals[1] = cuts.regions_of(places, 0)
        totals[0] = np.bincount(regions, estimate(sample, places, total / sampled), count)
    # In whole numbers, whose sums are the same on every rank: all must deal the regions alike.
    sums, sizes = team.allreduce((totals * WORK_SCALE).astype(np.int64)) / WORK_SCALE
    # One average place more in each region covers those that no place fell in.
    work: Array = (sums + sums.sum() / max(sizes.sum(), 1)) / (sizes + 1)
    return work


def deal_regions(work: Array, ranks: int) -> Array:
    """(passes, ranks): the region that each rank takes in each pass."""
    loads, regions_by_pass = np.zeros(ranks), np.argsort(-work, kind="stable").reshape(-1, ranks)
    for regions in regions_by_pass:
        regions[np.argsort(loads, kind="stable")] = regions.copy()
        loads += work[regions]
    return regions_by_pass
