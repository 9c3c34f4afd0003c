"""The k nearest neighbours, and the k-distance curve, against all distances."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scenes import RANKS, Scene, scenes

pytestmark = pytest.mark.kernels


def nearest(comm, scene, queries, k, by_space):
    from mpimine._neighbors.kernels._nearest import NearestSearch
    from mpimine._neighbors.kernels._tree import Tree
    from mpimine._neighbors.radius import RadiusTest

    point_set = scene.point_set()
    radius_test = RadiusTest.of(scene.geometry(), math.inf, point_set, scene.time_eps)
    ids = np.arange(len(point_set), dtype=np.uint32)
    tree = Tree(np.array(point_set.packed()), ids, radius_test.column_scales, by_space)
    bounds = np.full(len(queries.grid), np.inf)
    return radius_test.distances(
        NearestSearch(tree, radius_test, k).nearest(queries.point_set().packed(), bounds)
    )


@given(scenes(), st.sampled_from([1, 2, 5, 70]), st.booleans(), st.booleans())
def test_the_nearest_are_those_of_all_distances(
    on_ranks, on_portable_ranks, scene, k, by_space, is_portable
):
    scene = replace(scene, unit=1.0)
    queries, scene = scene.rows(np.s_[::7]), scene.rows(np.s_[1:])
    (distances,) = (on_portable_ranks if is_portable else on_ranks)(
        1, nearest, scene, queries, k, by_space
    )
    true = np.pad(queries.distances(scene), [(0, 0), (0, k)], constant_values=np.inf)
    assert np.array_equal(np.sort(distances), np.sort(true)[:, :k])


@pytest.mark.parametrize("k", [3, 70])
def test_the_nearest_keep_to_their_group_and_time(on_ranks, on_portable_ranks, k):
    rng = np.random.default_rng(k)
    groups, times = rng.integers(0, 2, 900), 17 * 10**17 + rng.integers(0, 12, 900)
    scene = Scene(rng.integers(0, 99, (900, 2)), groups=groups, times=times, time_eps=2)
    true = np.sort(scene.distances(scene))[:, :k]
    for pool in (on_ranks, on_portable_ranks):
        assert np.array_equal(np.sort(pool(1, nearest, scene, scene, k, False)[0]), true)


def curve(comm, scene, min_samples):
    from mpimine._mpi.team import Team
    from mpimine.dbscan.algorithm.k_distances import k_distances

    with Team(comm) as team:
        point_set = scene.share(comm).point_set()
        return k_distances(team, point_set, scene.geometry(), min_samples, scene.time_eps)


@given(scenes().filter(lambda scene: len(scene.grid) > 9), st.integers(2, 9), RANKS)
def test_the_curve_has_the_eps_at_which_each_point_is_core(on_ranks, scene, min_samples, ranks):
    wanted = np.sort(np.sort(scene.distances(scene))[:, min_samples - 1]) * scene.unit
    for found in on_ranks(ranks, curve, scene, min_samples):
        assert np.array_equal(found, wanted)
