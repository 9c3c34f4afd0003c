"""The engine's way by matrix products, against the definition in integers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scenes import RANKS, SEEDS, Scene, check_clusters, clustered, with_constraints

pytestmark = pytest.mark.kernels

ALWAYS = {
    "gemm_least_values": 1,
    "dbscan_break_even": 0,
    "gemm_most_error": np.inf,
}
SMALL_STEPS = {
    "gemm_block_points": 20,
    "gemm_most_step_blocks": 3,
    "gemm_tile_products": 1,
    "dbscan_first_look": 5,
}
FEW_OPEN_PAIRS = {"dbscan_most_open_pairs": 10}


def check_by_gemm(pool, ranks, scene, radii, min_samples, tuned):
    _, phases = check_clusters(pool, ranks, scene, radii, min_samples, None, tuned)
    assert "build trees" not in phases


def shape_of_centres(comm, scene, radius):
    """The number of cells, and of the axes that the products cover."""
    from mpimine._mpi.team import Team
    from mpimine._neighbors.cells import choose_cells
    from mpimine._neighbors.radius import RadiusTest

    own = scene.share(comm).point_set()
    radius_test = RadiusTest.of(scene.geometry(), radius, own, None)
    with Team(comm) as team:
        return choose_cells(team, own.packed(), [radius_test], lambda *_: True).centres.shape


@st.composite
def clumps(draw):
    """Chains with many distances of exactly eps, some so far out that float32 blurs them."""
    rng = np.random.default_rng(draw(SEEDS))
    dimensions = draw(st.sampled_from([12, 19, 67]))
    count = draw(st.sampled_from([2, 150, 400, 400]))
    spread = draw(st.sampled_from([1, 3, 300, 2**25]))
    centres = rng.integers(-spread, spread + 1, (draw(st.sampled_from([1, 6, 30])), dimensions))
    grid = centres[rng.integers(0, len(centres), count)]
    grid += rng.integers(-1, 2, grid.shape) * (rng.random(grid.shape) < 2.5 / dimensions)
    grid[:, 0] += rng.integers(0, draw(st.sampled_from([1, 60])), count)
    return with_constraints(
        draw, Scene(grid, unit=draw(st.sampled_from([1.0, 2.0**-200, 2.0**70]))), rng
    )


@given(
    clumps(),
    st.lists(st.sampled_from([1, 1.5, 2, 3]), min_size=1, max_size=3),
    st.integers(1, 12),
    RANKS,
    st.sampled_from([{}, SMALL_STEPS, FEW_OPEN_PAIRS, SMALL_STEPS | FEW_OPEN_PAIRS]),
    st.data(),
)
def test_clusters_follow_the_definition(
    on_ranks, on_portable_ranks, scene, radii, min_samples, ranks, tuned, data
):
    pool = data.draw(st.sampled_from([on_ranks, on_ranks, on_portable_ranks]))
    check_by_gemm(pool, ranks, scene, radii, min_samples, ALWAYS | tuned)


def test_pairs_that_agree_on_the_first_axes_get_the_whole_pair_test(on_ranks):
    """Products cover only the first axes of such points. Twins differ by 9 to 11 on the last."""
    rng = np.random.default_rng(4)
    grid = np.tile(rng.integers(0, 8, (400, 120)), (2, 1))
    grid[400:, -1] += rng.integers(9, 12, 400)
    tuned = ALWAYS | {"gemm_pair_test_cost": 0, "gemm_cells_per_root": 0.01}
    assert on_ranks(2, shape_of_centres, Scene(grid), 10, tuned=tuned)[0][1] < 120
    check_by_gemm(on_ranks, 2, Scene(grid), [10], 2, tuned)


@pytest.mark.parametrize("offset", [0, 10**4, 10**7])
def test_a_chain_of_exact_steps_survives_the_planes_between_cells(on_ranks, offset):
    """Each link is exactly eps long and at right angles to the planes, so no bound has slack."""
    chain = np.arange(200)[:, None] * np.array([1, 2, 2, 4] * 4)  # steps of length 10
    scene = Scene(np.vstack([chain + offset, chain - offset - 1000]))
    assert on_ranks(2, shape_of_centres, scene, 10, tuned=ALWAYS)[0][0] > 1
    check_by_gemm(on_ranks, 2, scene, [10], 3, ALWAYS)


@pytest.mark.parametrize(
    ("radius", "outlier", "uses_trees"),
    [(300, 0, False), (1, 0, True), (900, 0, True), (300, 10**15, True)],
)
def test_trees_serve_where_boxes_prune_all_is_dense_or_float32_would_overflow(
    on_ranks, radius, outlier, uses_trees
):
    grid = np.random.default_rng(3).integers(0, 300, (3000, 24))
    grid[1234] += outlier
    ((_, phases), _) = on_ranks(2, clustered, Scene(grid), [radius], 4, None)
    assert ("build trees" in phases) == uses_trees
