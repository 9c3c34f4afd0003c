"""The engine on points that lie in scratch, with so little memory that all goes in passes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine import UserError
from tests.support.scenes import RANKS, Scene, check_clusters, clustered, scenes

RADII = st.lists(st.sampled_from([1, 1.5, 2, 3, 5]), min_size=1, max_size=2)
BUDGETS = st.sampled_from([30_000, 100_000])


@given(scenes(), RADII, st.integers(1, 12), RANKS, st.sampled_from([None, None, 40]), BUDGETS)
def test_tiles_follow_the_definition(
    on_ranks, scene, radii, min_samples, ranks, max_points, available_bytes
):
    workspace = {"available_bytes": available_bytes * (1 + scene.grid.shape[1] // 4)}
    check_clusters(on_ranks, ranks, scene, radii, min_samples, max_points, workspace=workspace)


@pytest.mark.parametrize("seed", range(6))
def test_boundaries_hold_all_that_a_ghost_point_can_reach(on_ranks, seed):
    """Tiles so wide that their boundaries are thin, near the threshold of percolation."""
    rng = np.random.default_rng(seed)
    grid = rng.integers(0, 1000, (2000, 2))
    if seed % 2:  # a pass's tiles then come from one rank, in steps
        grid = grid[grid[:, 0].argsort()]
    weights = rng.integers(0, 9, 2000) / 4 if seed % 3 == 0 else None
    scene, workspace = (
        Scene(grid, side=1000 * (seed > 3), weights=weights),
        {"available_bytes": 40_000},
    )
    parts, _ = check_clusters(
        on_ranks, 1 + seed % 4, scene, [12, 24, 30], 1 + seed % 5, workspace=workspace
    )
    assert parts["points"].max() < 350


def test_copies_of_one_point_are_split_like_any_others(on_ranks):
    scene = Scene(np.zeros((1500, 2), int))
    parts, _ = check_clusters(on_ranks, 2, scene, [1], 1200, workspace={"available_bytes": 40_000})
    assert parts["points"].max() < 350


def test_a_large_max_points_takes_points_in_memory_through_tiles(on_ranks):
    scene = Scene(np.random.default_rng(0).integers(0, 300, (1500, 2)))
    tuned = {"dbscan_least_tiled_points": 100}
    parts, phases = check_clusters(on_ranks, 2, scene, [6, 9], 3, 200, tuned)
    assert "settle tiles" in phases
    assert parts["points"].max() <= 200


def test_products_that_do_not_fit_are_refused_with_what_they_need(on_ranks):
    scene = Scene(np.random.default_rng(0).integers(0, 9, (900, 100)))
    with pytest.raises(UserError, match=r"100 dimensions.*must fit in memory.*103M"):
        on_ranks(2, clustered, scene, [30], 3, None, {"available_bytes": 400_000, "is_given": True})
    check_clusters(
        on_ranks, 2, scene, [30], 3, workspace={"available_bytes": 2 << 20, "is_given": True}
    )


def test_too_many_tiles_for_the_budget_are_refused(on_ranks):
    scene = Scene(np.arange(20_000)[:, None])
    with pytest.raises(UserError, match=r"a table of \d+ partitions must fit"):
        on_ranks(2, clustered, scene, [1], 3, None, {"available_bytes": 20_000, "is_given": True})


def test_a_tile_that_its_samples_left_overfull_is_refused(on_ranks):
    scene = Scene(np.random.default_rng(0).integers(0, 1000, (4000, 2)))
    job = clustered, scene, [9], 3, None, {"available_bytes": 40_000, "is_given": True}
    poor_samples = {"point_sample_per_tile": 1, "point_least_sample_per_tile": 1}
    with pytest.raises(UserError, match=r"a partition of [\d,]+ points must fit.*shuffle the rows"):
        on_ranks(2, *job, tuned=poor_samples)
    check_clusters(on_ranks, 2, scene, [9], 3, workspace=job[-1])
