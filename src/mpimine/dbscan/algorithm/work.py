"""How much work DBSCAN will have, as far as a sample shows. No answer depends on it."""

import math

import numpy as np

from mpimine._neighbors.kernels._nearest import NearestSearch
from mpimine._neighbors.kernels._radius import RadiusSearch
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.partition_index import tree_of
from mpimine._neighbors.radius import RadiusTest
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning
from mpimine.dbscan.algorithm.partitions import NO_CLUSTERS, LocalClusters
from mpimine.dbscan.kernels._partition_tree import NO_LOCAL_LABEL, PartitionTree

NEAREST = 6  # sampled points, itself included, that show the density round a place

# The work of a point by its neighbours over --min-samples, as measured in two and three dimensions.
# It peaks where points only just fail to be core: those search everything in reach, twice.
CROWDING = [0.05, 0.2, 0.5, 1, 2, 5, 100]
WORK = [0.5, 1, 1.5, 1.35, 0.8, 0.4, 0.2]

PROBED_POINTS = 4096
PROBED_LEAVES = 16


def estimate_work(
    radius_test: RadiusTest, min_samples: int, sample: Array, places: Array, points_each: float
) -> Array:
    """A `partition.WorkEstimate`, once the first two arguments are given."""
    tree = _tree_of(sample, len(sample), radius_test)
    rdists = NearestSearch(tree, radius_test, NEAREST).nearest(places, np.full(len(places), np.inf))
    spacing = radius_test.distances(rdists.max(axis=1))
    with np.errstate(all="ignore"):
        neighbours = (
            (NEAREST - 2) * points_each * (radius_test.radius / spacing) ** radius_test.dimensions
        )
        crowding = np.nan_to_num((1 + neighbours) / min_samples)
        return np.interp(np.log(crowding), np.log(CROWDING), WORK)


def trees_would_be_slow(
    radius_tests: list[RadiusTest], min_samples: int, sample: Array, total: int
) -> bool:
    """Whether matrix products are likely to be quicker for `total` points like the sample's."""
    if total <= min(radius_tests[0].dimensions, PROBED_POINTS):
        return True  # so few pairs cost less than ghost points would
    fine = _tree_of(sample, PROBED_POINTS, radius_tests[-1])
    coarse = _tree_of(sample, len(fine) // 4 + 1, radius_tests[-1])
    for radius_test in dict.fromkeys([radius_tests[-1], radius_tests[0]]):
        # Each fourfold growth of the tree is taken to prune as much more as the last one did.
        unpruned = _unpruned_share(fine, radius_test)
        gain = min(unpruned / _unpruned_share(coarse, radius_test), 1)
        compared = total * unpruned * gain ** math.log(total / len(fine), 4)
        enough = tuning.dbscan_break_even * math.sqrt(total)
        if compared >= enough:
            # A tree also skips the pairs within one dense cluster.
            dense = _largest_cluster_share(
                coarse, radius_test, 2 * min_samples * len(coarse) // total + 2
            )
            if compared * (1 - dense * dense) >= enough:
                return True
    return False


def _tree_of(sample: Array, most_points: int, radius_test: RadiusTest) -> Tree:
    picks = np.linspace(0, len(sample) - 1, min(len(sample), most_points)).astype(int)
    return tree_of(sample[picks], radius_test)


def _unpruned_share(tree: Tree, radius_test: RadiusTest) -> float:
    """The share of the points that lie within reach of a typical leaf's box."""
    leaves = tree.leaves()
    boxes = tree.node_boxes()[leaves[:: len(leaves) // PROBED_LEAVES + 1]]
    _, counts = RadiusSearch(tree, radius_test).reaching(boxes, np.ones(len(tree), np.uint8))
    return counts.mean() / len(tree)


def _largest_cluster_share(tree: Tree, radius_test: RadiusTest, min_samples: int) -> float:
    """The share of the points that are core in the tree's largest cluster."""
    partition = PartitionTree(tree, radius_test, None, min_samples)
    local_labels = np.empty(len(tree), np.int32)
    local = LocalClusters(partition, local_labels, NO_CLUSTERS)
    local.mark_cores(local.lacking_weights())
    local.join_cores()
    return np.bincount(local_labels[local_labels != NO_LOCAL_LABEL], minlength=1).max() / len(tree)
