"""The entry to the algorithm: choose between k-d trees and matrix products, and cluster."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from mpimine._memory.columns import LazyColumn, LongColumn, SpilledColumn, whole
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
from mpimine.dbscan.algorithm.partitions import InMemoryStore, PartitionStore, typical_of
from mpimine.dbscan.algorithm.work import estimate_work, trees_would_be_slow

# Under --max-points, a rank's ghost points may take this much more than twice the whole input.
SPARE_GHOST_BYTES = 2 << 30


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
    min_cluster_size: int = 1,
) -> list[Labelling]:
    """Cluster all ranks' points once for each eps. Collective; it opens its own phases.

    `point_set` has this rank's points, and `weights` has a float for each. `time_eps` is in the
    unit of the points' times. The columns are not changed. They are arrays on all ranks, or else
    lie in scratch on all, and the columns of the answers are of the same kind.

    Clusters under `min_cluster_size` are dropped only where that saves work, which an answer's
    `least_size` tells.
    """
    ascending = sorted(set(eps_values))
    with team.phase("partition"):
        # 1. Bring eps, the weights and the points into the form that the kernels take.
        no_points = point_set.without_points()
        radius_tests = [RadiusTest.of(metric, eps, no_points, time_eps) for eps in ascending]
        density = Density.of(weights, min_samples)
        columns = [_to_send(point_set, radius_tests[0], max_points)]
        if density.weights is not None:
            columns.append(density.weights)
        # 2. Choose the method. `choose_cells` returns None where k-d trees beat matrix products.
        is_gemm_quicker = partial(trees_would_be_slow, radius_tests, min_samples)
        cells = None
        if not max_points:
            cells = choose_cells(team, columns[0], radius_tests, is_gemm_quicker)
    threshold = density.threshold
    del density  # only the list holds the columns, so that a copy can go as soon as it is sent

    # 3. Partition the points and cluster them.
    if cells is None:
        team.checkpoints.decline("DBSCAN by k-d trees, which suits these points,")
        found = _by_trees(
            team, columns, radius_tests, threshold, min_samples, max_points, min_cluster_size
        )
    else:
        found = _by_gemm(team, columns, radius_tests, threshold, cells)
    by_eps = {
        eps: _moved(team, labelling, isinstance(point_set.coordinates, LazyColumn))
        for eps, labelling in zip(ascending, found, strict=True)
    }
    return [by_eps[eps] for eps in eps_values]


def _to_send(point_set: PointSet, radius_test: RadiusTest, max_points: int | None) -> LongColumn:
    """The packed points. If they can only go to trees in memory, float32 is widened on arrival."""
    points = point_set.coordinates
    is_usual = not (radius_test.constraint_limits or radius_test.suits_gemm or max_points)
    if is_usual and isinstance(points, np.ndarray):
        return np.ascontiguousarray(points)
    return point_set.packed_column()


def _by_trees(
    team: Team,
    columns: list[LongColumn],
    radius_tests: list[RadiusTest],
    threshold: int,
    min_samples: int,
    max_points: int | None,
    min_cluster_size: int,
) -> Iterator[Labelling]:
    """Partition the points, in memory or as tiles in scratch, and run by_trees.py on them."""
    typical = typical_of(radius_tests)
    estimate = partial(estimate_work, typical, min_samples)
    total = team.sum(len(columns[0]))
    is_tiled = isinstance(columns[0], LazyColumn)
    tile_points = memory_needs.tile_points(team.workspace, typical.width)
    if max_points and tuning.dbscan_least_tiled_points <= max_points < total / team.size:
        is_tiled, tile_points = True, min(tile_points, max_points)
    # With no border points, a cluster's size is known as soon as its core points are joined.
    is_all_core = threshold == 1 and len(columns) == 1
    least_size = min_cluster_size if is_all_core and not is_tiled else 1
    store: PartitionStore
    if is_tiled:
        from mpimine.dbscan.algorithm.tiles import TileStore

        store = TileStore(team, columns, radius_tests, threshold, estimate, max_points, tile_points)
    else:
        store = InMemoryStore(team, columns, radius_tests, estimate, max_points)
    most_ghosts = 2 * total + SPARE_GHOST_BYTES / (8 * typical.width) if max_points else math.inf
    return cluster_by_trees(team, store, radius_tests, threshold, most_ghosts, least_size)


def _by_gemm(
    team: Team,
    columns: list[LongColumn],
    radius_tests: list[RadiusTest],
    threshold: int,
    cells: KMeansCells,
) -> Iterator[Labelling]:
    """Load the points, which must fit in memory, and run gemm.py on them."""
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


def _moved(team: Team, found: Labelling, in_scratch: bool) -> Labelling:
    """The labelling with its columns in scratch if `in_scratch`, and in memory otherwise."""
    if isinstance(found.labels, LazyColumn) == in_scratch:
        return found
    with team.phase("label"):
        columns = found.labels, found.is_core
        labels, is_core = (
            SpilledColumn.of(team.workspace, [c]) if in_scratch else c[:] for c in columns
        )
    return replace(found, labels=labels, is_core=is_core)
