"""The k-distance curve, against all distances between the points."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mpimine.dbscan.algorithm.k_distances import has_clear_knee
from tests.support.examples import examples
from tests.support.scenes import RANKS, in_scratch, scenes


def curve(comm, scene, k, workspace):
    from mpimine._mpi.team import Team
    from mpimine.dbscan.algorithm.k_distances import k_distances

    with Team(comm) as team:
        point_set, _ = in_scratch(team, scene.share(comm), workspace)
        return k_distances(team, point_set, scene.geometry(), k, scene.time_eps)


@examples(0.3)
@given(
    scenes(counts=[9, 60, 400, 900]),
    st.integers(2, 9),
    RANKS,
    st.sampled_from([None, {"available_bytes": 60_000}]),
)
def test_the_k_distance_curve_is_that_of_all_distances(on_ranks, scene, k, ranks, workspace):
    scene = replace(scene, unit=1.0)
    wanted = np.sort(np.sort(scene.distances(scene))[:, k - 1])
    assert on_ranks(ranks, curve, scene, k, workspace)[-1].tolist() == wanted.tolist()


def test_only_a_curve_that_bends_or_steps_has_a_clear_knee():
    rng = np.random.default_rng(0)

    def is_clear(*clouds):
        points = np.vstack(clouds)
        squares = np.square(points).sum(axis=1)
        apart = np.sort(squares + squares[:, None] - 2 * points @ points.T)
        return has_clear_knee(np.sort(np.sqrt(apart[:, 4])))

    for dimensions in (2, 3):
        clumps = rng.normal(size=(500, dimensions)) + 9 * rng.integers(0, 2, (500, dimensions))
        assert is_clear(clumps)
        assert is_clear(clumps[:200] / 9, rng.uniform(-20, 20, (400, dimensions)))
    assert not is_clear(rng.normal(size=(500, 100)) * rng.uniform(0.3, 1, (500, 1)))
