"""DBSCAN by k-d trees, and new points, against the definition in integers."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from tests.support import references
from tests.support.launching import share
from tests.support.scenes import POWERS, RANKS, SEEDS, Scene, check_clusters, clustered, scenes

pytestmark = pytest.mark.kernels

RADII = st.lists(st.sampled_from([1, 1.5, 2, 3, 5]), min_size=1, max_size=3)
SMALL_REGIONS = {"point_least_region_points": 30}


@given(scenes(), RADII, st.integers(1, 12), RANKS, st.sampled_from([None, None, 3, 70]), st.data())
def test_clusters_follow_the_definition(
    on_ranks, on_portable_ranks, scene, radii, min_samples, ranks, max_points, data
):
    pool = data.draw(st.sampled_from([on_ranks, on_ranks, on_portable_ranks]))
    tuned = data.draw(st.sampled_from([None, SMALL_REGIONS]))
    check_clusters(pool, ranks, scene, radii, min_samples, max_points, tuned)


@pytest.mark.parametrize(
    ("spread", "dtype"), [(9, "i4"), (10**6, "i4"), (2**40, "i8"), (2**61, "i8")]
)
def test_representatives_are_numbered_as_numpy_would_however_far_apart(spread, dtype):
    from mpimine.dbscan.algorithm.partitions import unique_with_inverse

    rng = np.random.default_rng(0)
    values = rng.choice(rng.integers(-1, spread, 300), 1024).astype(dtype)
    np.testing.assert_equal(unique_with_inverse(values), np.unique(values, return_inverse=True))


def test_the_worked_example_of_the_seven_steps(on_ranks):
    scene = Scene(np.array([[0], [1], [2], [3], [4], [9]]))
    first, second = (found[0] for found, _ in on_ranks(2, clustered, scene, [1], 3, None))
    assert first.partitions["upper"].ravel().tolist() == [2, 9]
    assert [*first.labels, *second.labels] == [0, 0, 0, 0, 0, -1]
    assert np.flatnonzero([*first.is_core, *second.is_core]).tolist() == [1, 2, 3]


def test_a_core_point_that_weighs_nothing_claims_a_point_of_another_partition(on_ranks):
    scene = Scene(np.array([[0], [1], [2], [3], [8], [9]]), weights=np.array([0, 2.0, 0, 0, 0, 0]))
    first, second = (found[0] for found, _ in on_ranks(2, clustered, scene, [1], 2, None))
    assert first.partitions["upper"].ravel().tolist() == [2, 9]
    assert [*first.labels, *second.labels] == [0, 0, 0, 0, -1, -1]


@pytest.mark.parametrize("seed", range(6))
def test_clusters_that_touch_across_an_edge_by_single_pairs(on_ranks, seed):
    """Near the percolation threshold most joins hang on one pair, which dense leaves miss."""
    scene = Scene(np.random.default_rng(seed).integers(0, 1000, (1200, 2)))
    check_clusters(on_ranks, 2 + seed % 3, scene, [30, 36, 44], 1 + seed % 4, None, SMALL_REGIONS)


def labelled(comm, cores, labels, batches, radius):
    from mpimine._mpi.team import Team
    from mpimine.dbscan.algorithm.core_index import CorePointIndex

    with Team(comm) as team:
        model = CorePointIndex(
            team,
            cores.share(comm).point_set(),
            share(comm, labels),
            cores.geometry(),
            radius * cores.unit,
            cores.time_eps,
        )
        return [model.label(team, batch.share(comm).point_set()) for batch in batches]


@given(scenes(), st.sampled_from([1, 2, 3]), RANKS)
def test_new_points_take_their_neighbours_lowest_label(on_ranks, scene, radius, ranks):
    cores, batches = scene.rows(np.s_[1::3]), [scene.rows(np.s_[::3]), scene.rows(np.s_[2::3])]
    labels = np.random.default_rng(0).integers(0, 9, len(cores.grid)) * 2**33
    answers = on_ranks(ranks, labelled, cores, labels, batches, radius)
    for batch, found in zip(batches, zip(*answers, strict=True), strict=True):
        wanted = [min(labels[near], default=-1) for near in batch.distances(cores) <= radius]
        assert np.concatenate(found).tolist() == wanted


@pytest.mark.parametrize(
    ("points", "eps", "labels"),
    [
        ([0, 1e-170, 5], 1e-200, [-1, -1, -1]),
        ([0, 1e-170, 5], 2e-170, [0, 0, -1]),
        ([0, 0, 1e-323, 1e300], 5e-324, [0, 0, -1, -1]),
        ([0, 1e250, 1e250 + 1e240], 1e200, [-1, -1, -1]),
        ([-1.7e308, 1.7e308, 1e308], 1e308, [-1, 0, 0]),
        ([0, 1e200, 1], 2, [0, -1, 0]),
    ],
)
@pytest.mark.parametrize("dimensions", [1, 3, 16])
def test_squares_out_of_range_decide_nothing(on_ranks, points, eps, labels, dimensions):
    scene = Scene(np.pad(np.array(points, float)[:, None], [(0, 0), (0, dimensions - 1)]))
    answers = on_ranks(2, clustered, scene, [eps], 2, None)
    assert np.concatenate([found[0].labels for found, _ in answers]).tolist() == labels


def test_a_time_out_of_range_is_refused(on_ranks):
    scene = Scene(np.zeros((2, 1), int), times=np.array([0, -(2**63)]), time_eps=1)
    with pytest.raises(UserError, match="coarser unit"):
        on_ranks(2, clustered, scene, [1], 2, None)


@pytest.mark.parametrize("huge_share", [0, 0.6, 1])
def test_groups_of_any_size_are_shared_out_evenly(on_ranks, huge_share):
    rng = np.random.default_rng(1)
    groups = np.where(rng.random(20_000) < huge_share, 999, rng.integers(0, 2000, 20_000))
    scene = Scene(rng.integers(0, 1000, (20_000, 2)), groups=groups)
    parts = on_ranks(4, clustered, scene, [5], 3, None)[0][0][0].partitions
    assert np.bincount(parts["rank"], parts["points"]).max() < 1.1 * 5000
    if huge_share == 1:  # the one group is cut in space, not at random
        assert (parts["upper"] - parts["lower"]).prod(axis=1).sum() < 1000**2


def test_each_rank_gets_its_share_of_the_costly_points(on_ranks):
    """The left half is only just too sparse to be core, and the right half is a dense clump."""
    rng = np.random.default_rng(2)
    sparse, dense = rng.integers(0, 1000, (8000, 2)), rng.integers([5000, 0], [5020, 20], (8000, 2))
    scene = Scene(rng.permutation(np.vstack([sparse, dense])))
    answers = on_ranks(4, clustered, scene, [20], 12, None, tuned=SMALL_REGIONS)
    parts = answers[0][0][0].partitions
    sparse_points = np.bincount(parts["rank"], parts["points"] * (parts["upper"][:, 0] < 1000))
    assert 1400 < sparse_points.min() <= sparse_points.max() < 2600


@given(scenes(), RADII, RANKS, st.sampled_from([None, 70]), st.sampled_from([0, 10**9]))
def test_friends_of_friends_numbered_either_way(on_ranks, scene, radii, ranks, max_points, bitmap):
    tuned = SMALL_REGIONS | {"dbscan_bitmap_points": bitmap}
    check_clusters(on_ranks, ranks, replace(scene, weights=None), radii, 1, max_points, tuned)


def large_groups(comm, scene, radii, max_points, least):
    from mpimine._mpi.team import Team
    from mpimine.dbscan.algorithm.engine import cluster

    own, eps_values = scene.share(comm), [radius * scene.unit for radius in radii]
    options = {"time_eps": own.time_eps, "max_points": max_points, "min_cluster_size": least}
    with Team(comm) as team:
        return cluster(team, own.point_set(), own.geometry(), eps_values, 1, **options)


@given(scenes(), RADII, RANKS, st.sampled_from([None, 3, 70]), st.integers(2, 12), st.booleans())
def test_small_groups_of_friends_are_dropped_by_their_size_in_all_partitions(
    on_ranks, scene, radii, ranks, max_points, least, is_fetched
):
    tuned = SMALL_REGIONS | {"point_most_fetched_share": float(is_fetched)}
    answers = on_ranks(ranks, large_groups, scene, radii, max_points, least, tuned=tuned)
    distances = scene.distances(scene)
    for radius, shares in zip(radii, zip(*answers, strict=True), strict=True):
        groups, _ = references.dbscan(distances <= radius, 1, None)
        is_large = np.bincount(groups) >= least
        labels = np.where(is_large, is_large.cumsum() - 1, -1)[groups]
        assert {(own.count, own.least_size) for own in shares} == {(is_large.sum(), least)}
        assert np.concatenate([own.labels for own in shares]).tolist() == labels.tolist()
        assert np.concatenate([own.is_core for own in shares]).tolist() == (labels >= 0).tolist()


@given(scenes(counts=(400, 900)), RADII, RANKS, st.sampled_from([0.01, 0.1]), SEEDS)
def test_nearly_all_points_weigh_nothing(on_ranks, scene, radii, ranks, weighty_share, seed):
    rng, count = np.random.default_rng(seed), len(scene.grid)
    weights = rng.integers(1, 4, count) * (rng.random(count) < weighty_share) / 1
    check_clusters(on_ranks, ranks, replace(scene, weights=weights), radii, 3)


@pytest.mark.parametrize("metric", POWERS)
@pytest.mark.parametrize("min_samples", [1, 3])
def test_neighbours_exactly_eps_apart_across_the_wrap(on_ranks, metric, min_samples):
    rows = np.arange(0, 600, 6)
    grid = np.column_stack([np.repeat([0, 48, 48], len(rows)), np.tile(rows, 3)])
    check_clusters(on_ranks, 1, Scene(grid, metric, side=50), [1, 2], min_samples)
