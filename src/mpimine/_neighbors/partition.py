"""Give each point to one rank. No answer depends on how, but the balance and the ghosts do.

Space is cut into regions of equally many points. Where a point's work depends on its surroundings,
there are several regions for each rank, dealt in *passes* of one each: the costliest regions first,
and of those the costliest to the rank that has least. So each rank gets as many points as the
others, and as much of each kind of surroundings, and every phase of a job is balanced at once.

A point's *serial* is its number among all ranks' points, in input order. Its *id* is its number on
the rank that owns it. Within a region, ids ascend as serials do.
"""

from collections.abc import Callable

import numpy as np

from mpimine._memory.columns import LongColumn, rows_at
from mpimine._mpi.shuffle import Traffic, send_to
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._neighbors.ball import Ball
from mpimine._neighbors.cuts import Cuts
from mpimine._neighbors.kernels._regions import group_rows, ungroup_rows
from mpimine._utils.arrays import Array, joined, offsets_of
from mpimine._utils.errors import UserError
from mpimine._utils.tuning import tuning

MOST_POINTS = 2**31 - 2  # on one rank
SAMPLE_PER_RANK = 2000
MOST_SAMPLE_VALUES = 2_000_000  # unless that leaves under
LEAST_SAMPLE_PER_RANK = 100
MOST_PASSES = 8
MOST_REGIONS = 512  # with several passes: rank 0 cuts them alone
MOST_DEALT_DIMENSIONS = 4  # with more, so do regions of any size

# From a sample of packed points, some of those points, and how many points each one sampled
# stands for: the work that a point at each of those places will take, in any unit.
Estimate = Callable[[Array, Array, float], Array]
ESTIMATES_PER_REGION = 32


class Partition:
    """The way from each point to its owner, and back. All but `serials` is collective."""

    def __init__(
        self, team: Team, points: Array, ball: Ball, estimate: Estimate | None = None
    ) -> None:
        self._first_serials = team.offsets(len(points))
        self._passes: list[Traffic] = []  # a single rank needs none
        self.sizes = [len(points)]  # of this rank's regions
        if team.size > 1:
            self._plan(team, points, ball, estimate)
        if sum(self.sizes) > MOST_POINTS:
            raise UserError(
                f"one rank would own over {MOST_POINTS:,} points, the limit; use more ranks"
            )

    def _plan(self, team: Team, points: Array, ball: Ball, estimate: Estimate | None) -> None:
        first_serial, total = self._first_serials[[team.rank, -1]].tolist()
        passes = _count_passes(total, team.size, ball) if estimate else 1
        wanted = min(SAMPLE_PER_RANK * team.size, MOST_SAMPLE_VALUES // ball.width)
        picks = sample_positions(team, len(points), max(wanted, LEAST_SAMPLE_PER_RANK * team.size))
        cuts, work = choose_cuts(team, points, picks, ball, passes, estimate)
        self._regions, sizes = cuts.regions_of(points, first_serial)
        hands = deal_regions(team.allreduce(sizes) * work, team.size)
        self._region_starts = np.empty_like(sizes)  # in the order in which they leave
        self._region_starts[hands.ravel()] = offsets_of(sizes[hands.ravel()])[:-1]
        self._pass_starts = self._region_starts[hands[1:, 0]]
        self._passes = [Traffic.of(team, sizes[regions]) for regions in hands]
        self.sizes = [int(pass_number.incoming.sum()) for pass_number in self._passes]
        # Each point's row on the rank that gave it, from which its serial follows.
        row_type = np.uint32 if np.diff(self._first_serials).max() < 2**32 else np.int64
        self._given_rows = self.send(np.arange(len(points), dtype=row_type))

    def send(self, values: Array) -> list[Array]:
        """From a value for each point given, new arrays for this rank's regions, by id."""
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

    def serials(self, ids: Array) -> Array:
        """The serials of some points of one region."""
        if not self._passes or not ids.size:
            return ids.astype(np.int64)
        first_ids = offsets_of(self.sizes)
        region = int(np.searchsorted(first_ids, ids.max(), side="right")) - 1
        arrivals = ids - first_ids[region]
        sources = np.searchsorted(np.cumsum(self._passes[region].incoming), arrivals, side="right")
        return self._first_serials[sources] + self._given_rows[region][arrivals]


def choose_cuts(
    team: Team, points: LongColumn, picks: Array, ball: Ball, passes: int, estimate: Estimate | None
) -> tuple[Cuts, Array]:
    """A region for each rank and pass, and the estimated work of a point in each. Collective.

    The rank's sample is its points at the ascending `picks`.
    """
    first_serial, total = team.offsets(len(points))[[team.rank, -1]].tolist()
    sample, serials = send_to(team, rows_at(points, picks)), send_to(team, first_serial + picks)

    def cut() -> tuple[Cuts, Array]:
        cuts = Cuts.of(sample, serials, passes * team.size, ball)
        if estimate is None or passes == 1:
            return cuts, np.ones(cuts.count)
        return cuts, _mean_work(cuts, sample, total, estimate)

    return team.on_root(cut)


def _count_passes(total: int, ranks: int, ball: Ball) -> int:
    if ball.dimensions > MOST_DEALT_DIMENSIONS:
        return 1
    return max(
        1,
        min(MOST_PASSES, MOST_REGIONS // ranks, total // ranks // tuning.point_least_region_points),
    )


def _mean_work(cuts: Cuts, sample: Array, total: int, estimate: Estimate) -> Array:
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
    loads, hands = np.zeros(ranks), np.argsort(-work, kind="stable").reshape(-1, ranks)
    for regions in hands:
        regions[np.argsort(loads, kind="stable")] = regions.copy()
        loads += work[regions]
    return hands
