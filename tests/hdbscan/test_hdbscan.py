"""HDBSCAN against its definition, in any row order and on any number of ranks."""

from copy import deepcopy
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mpimine.hdbscan import HDBSCAN
from mpimine.hdbscan.algorithm import engine
from mpimine.hdbscan.algorithm.gemm import span_by_gemm
from mpimine.hdbscan.algorithm.spanning import SpanningTree
from tests.support.examples import examples
from tests.support.launching import share
from tests.support.scenes import RANKS, SEEDS

pytestmark = pytest.mark.kernels

BY_GEMM = {"hdbscan_gemm_break_even": -1, "hdbscan_gemm_most_error": 1e30}
BY_TREES = {"hdbscan_gemm_break_even": np.inf}
SMALL_STEPS = {
    "hdbscan_tree_batch_values": 200,
    "hdbscan_tree_box_points": 20,
    "hdbscan_tree_few_questions": 0,
    "hdbscan_tree_held_values": 1,
    "hdbscan_tree_top_values": 100,
    "hdbscan_gemm_batch_values": 900,
    "hdbscan_gemm_tile_side": 20,
}
BOTH_WAYS = {"hdbscan_gemm_both_ways_share": -1, "hdbscan_gemm_full_search_share": -1}
ONE_WAY = {"hdbscan_gemm_both_ways_share": np.inf, "hdbscan_gemm_full_search_share": np.inf}
FEWER = examples(1 / 2)  # where small tiles take long
STEPS = st.sampled_from([{}, SMALL_STEPS])


def fitted(comm, points, options, new_points):
    with patch.object(engine, "span_by_trees", wraps=engine.span_by_trees) as by_trees:
        model = HDBSCAN(comm=comm, **options).fit(share(comm, points))
    columns = model.labels_, model.probabilities_, model.outlier_scores_
    predicted = model.predict(share(comm, new_points))
    result = model.result_
    return *columns, predicted, result.tree_weight, vars(result.hierarchy), by_trees.called


def fit(pool, ranks, points, options, new_points=None, tuned=None):
    """Labels, probabilities, scores and predictions; the weight; the hierarchy; if by trees."""
    new_points = points[:1] if new_points is None else new_points
    outcomes = pool(ranks, fitted, points, options, new_points, tuned=tuned)
    *columns, weights, trees, used_trees = zip(*outcomes, strict=True)
    return *map(np.concatenate, columns), weights[0], trees[0], used_trees[0]


def check(pool, ranks, points, sizes, choice, tuned, by_gemm=False, **space):
    """The job follows the definition, by the method that is named."""
    from tests.support.hdbscan_reference import (
        Reference,  # not at the top, where each rank would import SciPy
    )

    points, new_points = points[: len(points) * 4 // 5 + 1], points[::-4]
    least, k = sizes[0], min(sizes[1], len(points))
    most = choice["most"] and choice["most"] + least
    reference = Reference(points, least, k, **space)
    labels, probabilities, scores = reference.judge(**choice | {"most": most})
    options = {name: value for name, value in choice.items() if name != "most"} | space
    options |= {"min_cluster_size": least, "min_samples": k, "max_cluster_size": most}
    found = fit(
        pool, ranks, points, options, new_points, tuned | (BY_GEMM if by_gemm else BY_TREES)
    )
    assert found[6] != by_gemm
    assert found[0].tolist() == labels.tolist()
    np.testing.assert_allclose(found[1:3], [probabilities, scores], atol=1e-7)
    assert found[3].tolist() == list(reference.predict(new_points))
    assert found[4] == pytest.approx(reference.weight, 1e-9)
    clusters = sorted(reference.root.family(), key=lambda each: (-each.birth, each.points.min()))
    assert found[5]["size"].tolist() == [len(each.points) for each in clusters]
    stabilities = [float(each.stability) for each in clusters]
    np.testing.assert_allclose(found[5]["stability"], stabilities, 1e-6)


SIZES = st.tuples(st.sampled_from([2, 3, 5, 12]), st.sampled_from([1, 2, 3, 5, 9, 40]))
CHOICES = st.fixed_dictionaries(
    {
        "selection": st.sampled_from(["eom", "eom", "leaf"]),
        "selection_eps": st.sampled_from([0, 0, 0, 1, 2, 3.5]),
        "allow_single_cluster": st.sampled_from([False, False, True]),
        "most": st.sampled_from([None, None, None, 20]),
    }
)


def clumps(rng, count, dimensions):
    """Of several densities."""
    centres, widths = rng.uniform(0, 40, (6, dimensions)), np.exp(rng.uniform(-1, 1.5, (6, 1)))
    clump = rng.integers(0, 6, count)
    return centres[clump] + widths[clump] * rng.normal(size=(count, dimensions))


@given(
    SEEDS,
    st.sampled_from(["euclidean", "manhattan", "chebyshev"]),
    SIZES,
    CHOICES,
    RANKS,
    STEPS,
)
def test_few_dimensions_follow_the_definition(
    on_ranks, on_portable_ranks, seed, metric, sizes, choice, ranks, tuned
):
    """Most are rounded, so that many levels tie and many points are copies."""
    rng = np.random.default_rng(seed)
    dimensions = rng.choice([1, 2, 2, 3, 5])
    points = clumps(rng, rng.choice([1, 4, 40, 150, 300]), dimensions)
    points = points.round() if rng.random() < 0.7 else points
    periodic = [32.0] * dimensions if rng.random() < 0.25 else None
    pool = on_ranks if rng.random() < 0.7 else on_portable_ranks
    points = points % 32 if periodic else points
    check(pool, ranks, points, sizes, choice, tuned, metric=metric, periodic=periodic)


@pytest.mark.parametrize("by_gemm", [False, True])
@FEWER
@given(SEEDS, SIZES, CHOICES, RANKS, STEPS, st.sampled_from([BOTH_WAYS, ONE_WAY]))
def test_many_dimensions_follow_the_definition(
    on_ranks, by_gemm, seed, sizes, choice, ranks, steps, ways
):
    """Some lie so far out that float32 can't tell them apart."""
    rng = np.random.default_rng(seed)
    points = clumps(rng, rng.choice([3, 60, 200]), rng.choice([12, 37])) / rng.choice([1, 8])
    points = points.round() if rng.random() < 0.6 else points
    points[::2] += rng.choice([0, 0, 2**30])
    check(on_ranks, ranks, points, sizes, choice, steps | ways, by_gemm)


@pytest.mark.parametrize(
    ("metric", "dimensions"), [("haversine", 2), ("cosine", 3), ("cosine", 20)]
)
@examples(1 / 5)
@given(SEEDS, SIZES, CHOICES, RANKS)
def test_spheres_follow_their_formulas(on_ranks, metric, dimensions, seed, sizes, choice, ranks):
    rng = np.random.default_rng(seed)
    points = clumps(rng, 120, dimensions)
    if metric == "haversine":  # across the date line
        points[:, 1] = (points[:, 1] + 340) % 360 - 180
    choice["selection_eps"] *= 100 if metric == "haversine" else 0.01
    check(on_ranks, ranks, points, sizes, choice, {}, by_gemm=dimensions == 20, metric=metric)


@pytest.mark.parametrize(("dimensions", "ranks"), [(2, 1), (3, 2), (8, 3), (1, 4), (2, 4)])
def test_clumps_far_apart_among_stray_points_get_the_true_tree(on_ranks, dimensions, ranks):
    """Whole packets then search as one box."""
    from tests.support.hdbscan_reference import distances, tree_levels

    rng = np.random.default_rng(ranks)
    points = rng.uniform(0, 150, (5, dimensions))[rng.integers(0, 5, 1500)]
    points += rng.normal(size=points.shape)
    points[::50] = rng.uniform(0, 150, (30, dimensions))
    apart = distances(points, points)
    cores = np.sort(apart)[:, 2]
    levels = tree_levels(np.maximum(apart, np.maximum.outer(cores, cores)))
    assert fit(on_ranks, ranks, points, {"min_samples": 3})[4] == pytest.approx(sum(levels), 1e-12)


def test_a_rank_too_far_to_ask_now_is_asked_once_the_lowest_edge_is_higher():
    from mpimine._neighbors.metrics import Geometry
    from mpimine._neighbors.partition_index import tree_of
    from mpimine._neighbors.point_set import PointSet
    from mpimine._neighbors.radius import RadiusTest
    from mpimine.hdbscan.kernels._outgoing import OutgoingSearch

    points = np.arange(5.0)[:, None]
    radius_test = RadiusTest.of(Geometry(), 1, PointSet(points), None)
    search = OutgoingSearch(tree_of(points, radius_test), radius_test, np.zeros(5))
    search.start(np.zeros(5, np.int32), np.zeros(5))
    far = np.full((1, 2, 2), 1000.0), np.zeros((1, 2)), np.ones((1, 2), np.int32)
    asked = [search.askers(*far, np.array([lowest]), 0, 1, 99)[0] for lowest in (1.0, 1e9)]
    assert list(map(len, asked)) == [0, 5]


@pytest.mark.parametrize("dimensions", [2, 16])
def test_the_order_of_rows_and_the_ranks_change_no_bit(on_ranks, dimensions):
    rng = np.random.default_rng(dimensions)
    points, order = clumps(rng, 6000, dimensions).round(1), rng.permutation(6000)
    labels, *numbers, _, weight, _, _ = fit(on_ranks, 1, points, {"min_cluster_size": 8})
    assert labels.max() >= 3
    for ranks in (2, 3, 4):
        found = fit(on_ranks, ranks, points[order], {"min_cluster_size": 8})
        assert len(set(zip(found[0], labels[order], strict=True))) == labels.max() + 1 + any(
            labels < 0
        )
        assert np.array_equal(found[0] < 0, labels[order] < 0)
        assert np.array_equal(found[1:3], [values[order] for values in numbers])
        assert found[4] == weight


@pytest.mark.parametrize(("dimensions", "k", "ranks"), [(12, 1, 1), (24, 6, 3), (40, 70, 4)])
def test_cells_that_rule_out_most_pairs_change_no_bit(on_ranks, dimensions, k, ranks):
    """Clusters of many sizes among strays, with ties and copies; and a sheet of many cells."""
    rng = np.random.default_rng(k)
    points = rng.uniform(0, 12, (40, dimensions))[rng.geometric(0.1, 4000) % 40]
    points += rng.normal(size=points.shape)
    points[::20] = rng.uniform(0, 12, (200, dimensions))
    points[:1500] = rng.uniform(0, 20, (1500, 2)) @ rng.normal(size=(2, dimensions))
    points, new_points = points.round(), points[::9] * rng.choice([1, 1.1, 1e15], (445, 1))
    options = {"min_cluster_size": 10, "min_samples": k}
    expected = fit(on_ranks, 1, points, options, new_points, BY_TREES)
    tuned = BY_GEMM | {"hdbscan_gemm_batch_values": 50_000, "hdbscan_gemm_pause_work": 10**7}
    assert expected[0].max() >= 10
    for ways in (BOTH_WAYS, ONE_WAY):
        found = fit(on_ranks, ranks, points, options, new_points, tuned | ways)
        np.testing.assert_equal(found[:6], expected[:6])


def weight_and_products(comm, points):
    with patch.object(engine, "span_by_gemm", wraps=engine.span_by_gemm) as span:
        model = HDBSCAN(comm=comm, min_samples=4).fit(share(comm, points))
    return model.result_.tree_weight, span.call_args.args[1].pairs


@pytest.mark.parametrize("has_topics", [False, True])
def test_pairs_that_no_bound_rules_out_are_multiplied_about_once(on_ranks, has_topics):
    """Topics about equally far apart are slow to join; without any, the core distances are slow."""
    from tests.support.hdbscan_reference import distances, tree_levels

    rng = np.random.default_rng(0)
    points = rng.normal(size=(1200, 200))
    if has_topics:
        points += 1.4 * rng.normal(size=(20, 200)).repeat(60, axis=0)
    tuned = BY_GEMM | {"hdbscan_gemm_tile_side": 64}
    weights, products = zip(*on_ranks(2, weight_and_products, points, tuned=tuned), strict=True)
    apart = distances(points, points)
    cores = np.sort(apart)[:, 3]
    levels = tree_levels(np.maximum(apart, np.maximum.outer(cores, cores)))
    assert weights[0] == pytest.approx(sum(levels), 1e-12)
    assert sum(products) < 0.8 * len(points) ** 2


def least_distances_and_bounds(comm, points):
    """(blocks, points) twice: each point's least squared distance to each block, and its bound."""
    from mpimine._mpi.team import Team
    from mpimine.hdbscan.algorithm.gemm_index import Cells, GemmIndex, ShellOrder

    team = Team(comm)
    cells = Cells.of(team, points, 1)
    order = ShellOrder.evenly(team, cells, cells.shells_of(points))
    index = GemmIndex(team, order.route.send(points), cells, order)
    points = index.points_at(slice(None))
    apart = np.square(points[:, None] - points).sum(axis=2)
    bounds = [each.copy() for _, each in index.bounds(index.own, index.own_cells, lambda: None)]
    return np.array([apart[block].min(axis=0) for block in index.blocks]), np.array(bounds)


@pytest.mark.parametrize("scale", [1, 2.0**-70, 2.0**70])
def test_the_bound_for_a_block_holds_on_a_line_where_only_its_margin_is_spare(on_ranks, scale):
    rng = np.random.default_rng(0)
    points = np.outer(rng.random(400), rng.normal(size=16)) * scale
    ((least, bounds),) = on_ranks(1, least_distances_and_bounds, points)
    assert (bounds <= least).all()
    assert np.median(bounds[least > 0] / least[least > 0]) > 0.99


@pytest.mark.parametrize("has_gaps", [False, True])
def test_clusters_far_apart_go_by_gemm_and_a_sheet_by_trees(on_ranks, has_gaps):
    """In both, a tree finds a point's nearest with little work."""
    rng = np.random.default_rng(0)
    points = rng.random((6000, 2)) @ rng.normal(size=(2, 40))
    if has_gaps:
        points = rng.uniform(0, 20, (60, 40)).repeat(100, axis=0) + rng.normal(size=points.shape)
    assert fit(on_ranks, 1, points, {})[6] != has_gaps


@pytest.mark.parametrize("is_sheet", [False, True])
def test_points_with_k_copies_go_by_gemm_unless_they_form_a_sheet(on_ranks, is_sheet):
    rng = np.random.default_rng(0)
    axes = 2 if is_sheet else 40
    points = (rng.random((750, axes)) @ rng.normal(size=(axes, 40))).repeat(8, axis=0)
    assert fit(on_ranks, 1, points, {"min_samples": 5})[6] == is_sheet


def heights_after_each_pause(comm, points):
    """The tree's heights in one go and then resumed from each pause; and the kinds of pause."""
    heights, states = [], []

    def span(team, index, k, saved):
        def save(state):
            states.append(deepcopy(state))

        def heights_from(state, is_on):
            pauses = SimpleNamespace(restored=state, is_on=is_on, is_due=lambda: is_on, save=save)
            with patch.object(SpanningTree, "of_links", wraps=SpanningTree.of_links) as made:
                tree = span_by_gemm(team, index, k, pauses)
            heights.append(np.sort(np.concatenate(comm.allgather(made.call_args[0][2]["height"]))))
            return tree

        tree = heights_from({}, True)
        for state in states:
            heights_from(deepcopy(state), False)
        return tree

    with patch.object(engine, "span_by_gemm", span):
        HDBSCAN(comm=comm, min_samples=3).fit(share(comm, points))
    return heights, {(("rdists" in state), bool(state.get("is_full_search"))) for state in states}


def test_gemm_resumes_from_every_pause(on_ranks):
    rng = np.random.default_rng(0)
    points = (3 * rng.normal(size=(12, 16)).repeat(25, axis=0) + rng.normal(size=(300, 16))).round()
    tuned = BY_GEMM | BOTH_WAYS | {"hdbscan_gemm_batch_values": 4000}
    tuned |= {"hdbscan_gemm_pause_work": 200_000, "hdbscan_gemm_tile_side": 64}  # within a batch
    (heights, kinds), *_ = on_ranks(2, heights_after_each_pause, points, tuned=tuned)
    assert kinds == {(True, False), (False, False), (False, True)}
    assert all(np.array_equal(resumed, heights[0]) for resumed in heights[1:])


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_scikit_learn_agrees_where_nothing_ties(on_ranks, metric, method):
    from sklearn import cluster

    points = clumps(np.random.default_rng(1), 2000, 3)
    options = {"min_cluster_size": 15, "min_samples": 1, "metric": metric, "copy": True}
    options["cluster_selection_method"] = method
    peer = cluster.HDBSCAN(**options).fit(points)
    labels, probabilities, *_ = fit(on_ranks, 3, points, options)
    pairs = set(zip(labels, peer.labels_, strict=True))
    assert len(pairs) == len(set(labels)) == len(set(peer.labels_)) > 3
    assert np.array_equal(labels < 0, peer.labels_ < 0)
    np.testing.assert_allclose(probabilities, peer.probabilities_, 1e-9)


def labels_here_and_in_scikit_learn(on_ranks, coordinates, **options):
    from sklearn import cluster

    points = np.array(coordinates, float)[:, None]
    options |= {"min_cluster_size": 3, "min_samples": 1, "copy": True}
    peer = cluster.HDBSCAN(**options).fit(points)
    return fit(on_ranks, 2, points, options)[0].tolist(), peer.labels_.tolist()


def test_max_cluster_size_holds_for_leaves_too_unlike_in_scikit_learn(on_ranks):
    options = {"cluster_selection_method": "leaf", "max_cluster_size": 3}
    own, peer = labels_here_and_in_scikit_learn(on_ranks, [0, 1, 3, 20, 24, 29, 35], **options)
    assert own == [0, 0, 0, -1, -1, -1, -1]
    assert min(peer) == 0


@pytest.mark.parametrize(
    ("options", "own_labels", "peer_labels"),
    [
        ({}, [0, 0, 0, -1, -1], [0, 0, 0, -1, -1]),
        ({"cluster_selection_method": "leaf"}, [0, 0, 0, -1, -1], [-1] * 5),
        ({"max_cluster_size": 4}, [-1] * 5, [0, 0, 0, -1, -1]),
    ],
)
def test_a_root_that_never_splits_is_a_leaf_of_all_points_unlike_in_scikit_learn(
    on_ranks, options, own_labels, peer_labels
):
    found = labels_here_and_in_scikit_learn(
        on_ranks, [0, 1, 3, 7, 15], allow_single_cluster=True, **options
    )
    assert found == (own_labels, peer_labels)


SIDE = 300
STEPS_ALONG = np.arange(SIDE * SIDE, dtype=float)


@pytest.mark.parametrize(
    ("points", "weight"),
    [
        (np.ones((SIDE * SIDE, 2)), 0),
        (np.column_stack(np.divmod(STEPS_ALONG, SIDE)), SIDE * SIDE - 1),
        (np.column_stack([3 * STEPS_ALONG, 4 * STEPS_ALONG]), 5 * (SIDE * SIDE - 1)),
    ],
    ids=["copies", "lattice", "line"],
)
def test_inputs_in_which_all_levels_tie_are_one_cluster(on_ranks, points, weight):
    found = fit(on_ranks, 4, points, {"min_samples": 2, "allow_single_cluster": True})
    assert set(found[0]) == {0}
    assert found[4] == weight
