"""Points for DBSCAN's engine, whose whole coordinates let integer arithmetic decide."""

from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies as st

from tests.support import references
from tests.support.launching import share

RANKS = st.integers(1, 4)
SEEDS = st.integers(0, 2**32)
POWERS = {"euclidean": 2, "manhattan": 1, "chebyshev": None}


@dataclass(frozen=True)
class Scene:
    """The engine sees `grid * unit`. A unit that is a power of two rounds nothing."""

    grid: np.ndarray
    metric: str = "euclidean"
    unit: float = 1.0
    side: int = 0  # of a box that is periodic on the even axes
    groups: np.ndarray | None = None
    times: np.ndarray | None = None
    time_eps: int | None = None
    weights: np.ndarray | None = None

    def rows(self, picked):
        """The scene of some of the points."""
        arrays = {k: v[picked] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, **arrays)

    def share(self, comm):
        return self.rows(share(comm, np.arange(len(self.grid))))

    def point_set(self):
        from mpimine._neighbors.point_set import PointSet

        return PointSet(self.grid * self.unit, self.groups, self.times)

    def geometry(self):
        from mpimine._neighbors.metrics import geometry_of

        dimensions = self.grid.shape[1]
        lengths = [self.side * self.unit * (axis % 2 == 0) for axis in range(dimensions)]
        return geometry_of(self.metric, lengths if self.side else [])

    def distances(self, other):
        """In units, from each point to each of the other's. Infinite across groups and times."""
        totals, power = np.zeros((len(self.grid), len(other.grid)), np.int64), POWERS[self.metric]
        for axis in range(self.grid.shape[1]):
            steps = np.abs(self.grid[:, axis, None] - other.grid[:, axis])
            if self.side and axis % 2 == 0:
                steps = np.minimum(steps, self.side - steps)
            totals = totals + steps**power if power else np.maximum(totals, steps)
        distances = np.sqrt(totals) if power == 2 else totals.astype(float)
        if self.groups is not None:
            distances[self.groups[:, None] != other.groups] = np.inf
        if self.times is not None:
            distances[np.abs(self.times[:, None] - other.times) > self.time_eps] = np.inf
        return distances


def with_constraints(draw, scene, rng):
    """Perhaps with groups, times and weights. Times lie where float64 can't tell them apart."""
    count = len(scene.grid)
    groups = {
        "none": None,
        "few": rng.integers(-1, 2, count),
        "many": rng.integers(0, count // 6 + 1, count) * 2**40,
        "one huge": np.where(rng.random(count) < 0.8, 5, rng.integers(0, 11, count)),
    }[draw(st.sampled_from(["none", "none", "few", "many", "one huge"]))]
    time_eps = draw(st.sampled_from([None, None, None, 0, 1, 7]))
    start = draw(st.sampled_from([0, -(4 * 10**18), 1_700_000_000 * 10**9]))
    times = None if time_eps is None else start + rng.integers(0, 4 * time_eps + 3, count)
    weights = rng.integers(0, 9, count) / 4 if draw(st.integers(0, 2)) == 0 else None
    return replace(scene, groups=groups, times=times, time_eps=time_eps, weights=weights)


@st.composite
def scenes(draw, counts=(1, 3, 60, 400, 900, 900)):
    """Lattices with dense clumps: many copies, and many distances of exactly eps."""
    rng = np.random.default_rng(draw(SEEDS))
    dimensions = draw(st.sampled_from([1, 2, 2, 2, 3, 3, 5, 9, 20]))
    count = draw(st.sampled_from(counts))
    side = max(2, int((count * draw(st.sampled_from([0.05, 1, 4, 30]))) ** (1 / dimensions)))
    grid = rng.integers(0, side, (count, dimensions))
    in_clumps = rng.random(count) < draw(st.sampled_from([0, 0.7]))
    clumped = grid[rng.integers(0, min(count, 5), count)] + rng.integers(0, 3, grid.shape)
    scene = Scene(
        np.where(in_clumps[:, None], clumped % side, grid),
        metric=draw(st.sampled_from(["euclidean", *POWERS])),
        unit=draw(st.sampled_from([1.0, 1.0, 1.0, 2.0**-1070, 2.0**-600, 2.0**600, 2.0**1000])),
        side=side * (draw(st.integers(0, 3)) == 0),
    )
    return with_constraints(draw, scene, rng)


def in_scratch(team, scene, workspace):
    """The scene's point set and weights: in scratch, if a workspace's fields are given."""
    from mpimine._memory.columns import SpilledColumn
    from mpimine._memory.workspace import Workspace
    from mpimine._neighbors.point_set import PointSet

    if workspace is None:
        return scene.point_set(), scene.weights
    team.workspace = Workspace(**{"budget": 100 << 20} | workspace)
    *columns, weights = (
        None if column is None else SpilledColumn.of(team.workspace, [column])
        for column in (*vars(scene.point_set()).values(), scene.weights)
    )
    return PointSet(*columns), weights


def clustered(comm, scene, radii, min_samples, max_points, workspace=None):
    from mpimine._mpi.team import Team
    from mpimine.dbscan.algorithm.engine import cluster

    own, eps_values = scene.share(comm), [radius * scene.unit for radius in radii]
    with Team(comm) as team:
        point_set, weights = in_scratch(team, own, workspace)
        options = {"weights": weights, "time_eps": own.time_eps, "max_points": max_points}
        found = cluster(team, point_set, own.geometry(), eps_values, min_samples, **options)
    assert np.array_equal(point_set.coordinates[:], own.grid * own.unit)
    assert {isinstance(each.labels, np.ndarray) for each in found} == {workspace is None}
    return found, set(team.clock.costs)


def check_clusters(
    pool, ranks, scene, radii, min_samples, max_points=None, tuned=None, workspace=None
):
    """The engine's answers are the definition's. Returns the partitions, and the phases run."""
    arguments = scene, radii, min_samples, max_points, workspace
    answers = pool(ranks, clustered, *arguments, tuned=tuned)
    distances = scene.distances(scene)
    for index, radius in enumerate(radii):
        labels, flags = references.dbscan(distances <= radius, min_samples, scene.weights)
        shares = [found[index] for found, _ in answers]
        assert np.concatenate([own.is_core for own in shares]).tolist() == (flags == 2).tolist()
        assert np.concatenate([own.labels for own in shares]).tolist() == labels.tolist()
        assert {own.count for own in shares} == {labels.max() + 1}
    assert shares[0].partitions["points"].sum() == len(scene.grid)
    return shares[0].partitions, answers[0][1]
