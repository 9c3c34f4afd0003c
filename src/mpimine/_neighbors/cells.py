"""Decide whether matrix products can serve, and choose the cells by which they skip pairs.

A *cell* is the points that are nearest to one k-means centre. The centres come from a sample, on
rank 0. No answer depends on these choices, only the time.
"""

import math
from collections.abc import Callable

import numpy as np

from mpimine._memory.columns import LongColumn, pieces, rows_at
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import send_to
from mpimine._mpi.slabs import sample_positions
from mpimine._mpi.team import Team
from mpimine._neighbors.kernels._pairs import GemmBatch
from mpimine._neighbors.kernels._screen import Float32Points, margin_for
from mpimine._neighbors.radius import LEAST_GEMM_DIMENSIONS, RadiusTest
from mpimine._utils.arrays import Array, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

MOST_POINTS = 20_000_000  # every rank holds a few numbers for each
MOST_COORDINATE = 2.0**40  # of a float32 coordinate: the screen clips larger ones

LEAST_SAMPLE = 4096
SAMPLE_VALUES = 2_000_000  # that rank 0 can always afford
SAMPLE_PER_CELL = 14
LLOYD_ROUNDS = 2
HELD_OUT_EVERY = 10  # of the sample, to judge the centres by
PROBED_PAIRS_ROOT = 400
ROWS_AT_ONCE = 1024


@record(frozen=True)
class KMeansCells:
    """The origin and scale of the float32 points, and the cells' centres among those."""

    origin: Array  # float32 points have only these first axes
    scale: float  # a power of two that brings the radius near 1
    centres: Array  # (cells, len(origin)) float32

    @property
    def margin(self) -> float:
        """The float32 screen's relative error: see `margin_for`."""
        return margin_for(len(self.origin))

    def batch(self, points: Array, rows: Array, sorted_indices: Array) -> GemmBatch:
        """The given `rows` of packed points as float32, with their sorted indices."""
        return GemmBatch(
            points, rows.astype(np.int64), sorted_indices.astype(np.int32), self.origin, self.scale
        )

    def to_float32(self, points: Array) -> Array:
        """The float32 copies of packed points."""
        return Float32Points(points, np.arange(len(points)), self.origin, self.scale).values

    def cells_of(self, points: Array) -> Array:
        """The cell of each packed point."""
        cells = np.zeros(len(points), np.uint32)
        for span in spans(0, len(points) if len(self.centres) > 1 else 0, ROWS_AT_ONCE):
            cells[span] = nearest_centres(self.to_float32(points[span]), self.centres)
        return cells


def choose_cells(
    team: Team,
    points: LongColumn,
    radius_tests: list[RadiusTest],
    are_wanted: Callable[[Array, int], bool],
) -> KMeansCells | None:
    """Cells for all ranks' packed points, or None where k-d trees must serve. Collective.

    `are_wanted(sample, total)` says whether products are likely to be quicker than trees, from a
    sample of packed points and the number of all points.
    """
    radius_test, total = radius_tests[-1], team.sum(len(points))
    if not (
        all(each.suits_gemm and 0 < each.radius < math.inf for each in radius_tests)
        and tuning.gemm_least_values / radius_test.dimensions <= total <= MOST_POINTS
    ):
        return None
    count = math.ceil(tuning.gemm_cells_per_root * math.sqrt(total))
    affordable = max(SAMPLE_VALUES // radius_test.width, total // 10, 1)
    affordable = team.workspace.rows_for(Share.STRUCTURE, 2 * 8 * radius_test.width, affordable)
    wanted = min(max(LEAST_SAMPLE, SAMPLE_PER_CELL * count), affordable)
    count = min(count, wanted // SAMPLE_PER_CELL + 1)
    sample = send_to(team, rows_at(points, sample_positions(team, len(points), wanted)))
    cells = team.on_root(
        lambda: _from_sample(sample, radius_test, count) if are_wanted(sample, total) else None
    )
    if cells is None:
        return None
    coordinates = (some[:, : radius_test.dimensions] for (some,) in pieces(points))
    largest = max(max(some.max(initial=0), -some.min(initial=0)) for some in coordinates)
    may_overflow = largest > MOST_COORDINATE / cells.scale
    return None if team.max(int(may_overflow)) else cells


def _from_sample(sample: Array, radius_test: RadiusTest, count: int) -> KMeansCells | None:
    """About `count` cells; or None if float32 would overflow, or leave many pairs undecided."""
    scale = math.ldexp(1, -math.frexp(radius_test.radius)[1])
    some = sample[:: len(sample) // 200 + 1, : radius_test.dimensions]
    origin = np.sort(some, axis=0)[len(some) // 2]
    cells = KMeansCells(origin, scale, np.zeros((1, radius_test.dimensions), np.float32))
    if np.abs(sample[:, : radius_test.dimensions]).max() > MOST_COORDINATE / scale:
        return None
    values = cells.to_float32(sample)
    typical_square = np.quantile(np.einsum("ij,ij->i", values, values), 0.9)
    if (
        2 * typical_square * cells.margin
        > tuning.gemm_most_error * radius_test.limit * scale * scale
    ):
        return None
    radius = radius_test.radius * scale
    is_held_out = np.arange(len(values)) % HELD_OUT_EVERY == 1
    held_out = values[is_held_out] if len(values) > 1 else values
    centres = k_means(values[~is_held_out], count)
    if typical_separation(held_out, centres) > radius:
        return KMeansCells(origin, scale, centres)
    # The planes would keep few points apart, and one cell makes larger products.
    kept = _axes_to_keep(held_out, radius)
    return KMeansCells(origin[:kept], scale, cells.centres[:, :kept])


def typical_separation(values: Array, centres: Array) -> float:
    """How far two points lie apart along the line between their centres, by the median."""
    own = centres[nearest_centres(values, centres)]
    steps, lines = values - np.roll(values, 1, axis=0), own - np.roll(own, 1, axis=0)
    lengths = np.linalg.norm(lines, axis=1).clip(1e-30)
    return float(np.median(np.einsum("ij,ij->i", steps, lines) / lengths))


def _axes_to_keep(values: Array, radius: float) -> int:
    """How many axes the products should cover: the first few may rule out nearly every pair."""
    some, dimensions = values[:PROBED_PAIRS_ROOT], values.shape[1]
    kept, best, least_cost = dimensions, dimensions, float(dimensions)
    while (kept := kept * 2 // 3) >= LEAST_GEMM_DIMENSIONS:
        products = some[:, :kept] @ some[:, :kept].T
        squares = products.diagonal()
        passing = np.count_nonzero(squares + squares[:, None] - 2 * products <= radius * radius)
        cost = (
            kept
            + tuning.gemm_pair_test_cost * dimensions * (passing - len(some) + 1) / len(some) ** 2
        )
        if cost < least_cost:
            best, least_cost = kept, cost
    return best


def k_means(values: Array, count: int) -> Array:
    """A few of Lloyd's rounds. The centres' order is random, even for sorted input."""
    centres = values[np.random.default_rng(0).permutation(len(values))[:count]]
    for _ in range(LLOYD_ROUNDS):
        nearest = np.concatenate(
            [nearest_centres(values[span], centres) for span in spans(0, len(values), ROWS_AT_ONCE)]
        )
        order = np.argsort(nearest, kind="stable")
        members = np.split(order, np.flatnonzero(np.diff(nearest[order])) + 1)
        centres = np.array([values[rows].mean(axis=0) for rows in members])
    return centres


def nearest_centres(values: Array, centres: Array) -> Array:
    """The number of each float32 point's nearest centre."""
    scores = values @ centres.T
    scores -= np.einsum("ij,ij->i", centres, centres) / 2
    return scores.argmax(axis=1)
