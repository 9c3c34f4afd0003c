"""DBSCAN itself: from embedded points to labels, by trees or by products.

docs/dbscan-method.md explains both ways.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from mpimine._memory.columns import LazyColumn, LongColumn, SpilledColumn, mapped, whole
from mpimine._mpi.team import Team
from mpimine._neighbors.cells import KMeansCells, choose_cells
from mpimine._neighbors.metrics import Geometry
from mpimine._neighbors.point_set import PointSet
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.tuning import tuning
from mpimine.dbscan.algorithm import memory_needs
from mpimine.dbscan.algorithm.by_trees import cluster_by_trees
from mpimine.dbscan.algorithm.gemm import cluster_by_gemm
from mpimine.dbscan.algorithm.labelling import Density, Labelling
from mpimine.dbscan.algorithm.partitions import InMemory, Layout
from mpimine.dbscan.algorithm.work import estimate_work, trees_would_be_slow

SPARE_GHOST_BYTES = (
    2 << 30
)  # that many small partitions may add on one rank, beyond the whole input


def cluster(
    team: Team,
    point_set: PointSet,
    metric: Geometry,
    eps_values: Sequence[float],
    min_samples: int,
    *,
    weights: LongColumn | None = None,
    time_eps: int | None = None,
    max_points: int | None = None,
) -> list[Labelling]:
    """Cluster all ranks' points once for each eps. Collective; it opens its own phases.

    `time_eps` is in the ticks of the point set's times. The columns given are left as they are.
    They are arrays, or on all ranks they lie in scratch, and the answers' columns are of the same
    kind.
    """
    ascending = sorted(set(eps_values))
    with team.phase("partition"):
        no_points = replace(point_set, coordinates=point_set.coordinates[:0])
        radius_tests = [RadiusTest.of(metric, eps, no_points, time_eps) for eps in ascending]
        density = Density.of(weights, min_samples)
        columns = [packed(point_set)]
        if density.weights is not None:
            columns.append(density.weights)
        are_wanted = partial(trees_would_be_slow, radius_tests, min_samples)
        cells = None if max_points else choose_cells(team, columns[0], radius_tests, are_wanted)
    threshold = density.threshold
    del density  # only the list holds the columns, so that a copy can go as soon as it is sent
    if cells is None:
        found = _by_trees(team, columns, radius_tests, threshold, min_samples, max_points)
    else:
        found = _by_gemm(team, columns, radius_tests, threshold, cells)
    by_eps = {
        eps: _of_kind(team, labelling, isinstance(point_set.coordinates, LazyColumn))
        for eps, labelling in zip(ascending, found, strict=True)
    }
    return [by_eps[eps] for eps in eps_values]


def packed(point_set: PointSet) -> LongColumn:
    """As `PointSet.packed`, wherever the point set's columns lie."""
    return mapped(
        lambda *some: PointSet(*some).packed(),
        point_set.coordinates,
        point_set.groups,
        point_set.times,
    )


def _by_trees(
    team: Team,
    columns: list[LongColumn],
    radius_tests: list[RadiusTest],
    threshold: int,
    min_samples: int,
    max_points: int | None,
) -> Iterator[Labelling]:
    typical = radius_tests[len(radius_tests) // 2]
    estimate = partial(estimate_work, typical, min_samples)
    total = team.sum(len(columns[0]))
    is_tiled = isinstance(columns[0], LazyColumn)
    tile_points = memory_needs.tile_points(team.workspace, typical.width)
    if max_points and tuning.dbscan_least_tiled_points <= max_points < total / team.size:
        is_tiled, tile_points = True, min(tile_points, max_points)
    layout: Layout
    if is_tiled:
        from mpimine.dbscan.algorithm.tiles import InTiles

        layout = InTiles(team, columns, radius_tests, threshold, estimate, max_points, tile_points)
    else:
        layout = InMemory(team, columns, typical, estimate, max_points)
    most_ghosts = 2 * total + SPARE_GHOST_BYTES / (8 * typical.width) if max_points else math.inf
    return cluster_by_trees(team, layout, radius_tests, threshold, most_ghosts)


def _by_gemm(
    team: Team,
    columns: list[LongColumn],
    radius_tests: list[RadiusTest],
    threshold: int,
    cells: KMeansCells,
) -> Iterator[Labelling]:
    with team.phase("partition"):
        own, radius_test = len(columns[0]), radius_tests[0]
        needed = memory_needs.memory_for_products(
            team.max(own), team.sum(own), radius_test.width, len(radius_tests)
        )
        team.workspace.require(
            needed,
            f"a rank's share of points in {radius_test.dimensions:,} dimensions, "
            "too many to cut space into tiles,",
        )
        points, *weights = map(whole, columns)
    density = Density(weights[0] if weights else None, threshold)
    return cluster_by_gemm(team, points, cells, radius_tests, density)


def _of_kind(team: Team, found: Labelling, in_scratch: bool) -> Labelling:
    """With its columns in scratch or in memory, whichever way it was found."""
    if isinstance(found.labels, LazyColumn) == in_scratch:
        return found
    with team.phase("label"):
        columns = found.labels, found.is_core
        labels, is_core = (
            SpilledColumn.of(team.workspace, [c]) if in_scratch else c[:] for c in columns
        )
    return replace(found, labels=labels, is_core=is_core)
