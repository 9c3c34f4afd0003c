"""How much work DBSCAN will have, as far as a sample shows. No answer depends on it."""

import math

import numpy as np

from mpimine._neighbors.ball import Ball
from mpimine._neighbors.kernels._nearest import CoreSearch
from mpimine._neighbors.kernels._radius import RadiusSearch
from mpimine._neighbors.kernels._tree import Tree
from mpimine._neighbors.parts import tree_of
from mpimine._utils.arrays import Array
from mpimine._utils.tuning import tuning
from mpimine.dbscan.kernels._join import join_cores, plant_forest
from mpimine.dbscan.kernels._part import UNMARKED, Part
from mpimine.dbscan.kernels._search import find_lacking

NEAREST = 6  # sampled points, itself included, that show the density round a place

# The work of a point by its neighbours over --min-samples, as measured in two and three dimensions.
# It peaks where points only just fail to be core: those search everything in reach, twice.
CROWDING = [0.05, 0.2, 0.5, 1, 2, 5, 100]
WORK = [0.5, 1, 1.5, 1.35, 0.8, 0.4, 0.2]

PROBED_POINTS = 4096
PROBED_LEAVES = 16


def estimate_work(
    ball: Ball, min_samples: int, sample: Array, places: Array, points_each: float
) -> Array:
    """A `partition.Estimate`, once the first two arguments are given."""
    tree = _tree_of(sample, len(sample), ball)
    rdists = CoreSearch(tree, ball, NEAREST).nearest(places, np.full(len(places), np.inf))
    spacing = ball.distances(rdists.max(axis=1))
    with np.errstate(all="ignore"):
        neighbours = (NEAREST - 2) * points_each * (ball.radius / spacing) ** ball.dimensions
        crowding = np.nan_to_num((1 + neighbours) / min_samples)
        return np.interp(np.log(crowding), np.log(CROWDING), WORK)


def trees_would_be_slow(balls: list[Ball], min_samples: int, sample: Array, total: int) -> bool:
    """Whether matrix products are likely to be quicker for `total` points like the sample's."""
    if total <= min(balls[0].dimensions, PROBED_POINTS):  # so few pairs cost less than ghosts
        return True
    fine = _tree_of(sample, PROBED_POINTS, balls[-1])
    coarse = _tree_of(sample, len(fine) // 4 + 1, balls[-1])
    for ball in dict.fromkeys([balls[-1], balls[0]]):
        # Each fourfold growth of the tree is taken to prune as much more as the last one did.
        unpruned = _unpruned_share(fine, ball)
        gain = min(unpruned / _unpruned_share(coarse, ball), 1)
        compared = total * unpruned * gain ** math.log(total / len(fine), 4)
        enough = tuning.dbscan_break_even * math.sqrt(total)
        if compared >= enough:
            # A tree also skips the pairs within one dense cluster.
            dense = _largest_cluster_share(coarse, ball, 2 * min_samples * len(coarse) // total + 2)
            if compared * (1 - dense * dense) >= enough:
                return True
    return False


def _tree_of(sample: Array, most_points: int, ball: Ball) -> Tree:
    picks = np.linspace(0, len(sample) - 1, min(len(sample), most_points)).astype(int)
    return tree_of(sample[picks], ball)


def _unpruned_share(tree: Tree, ball: Ball) -> float:
    """The share of the points that lie within reach of a typical leaf's box."""
    leaves = tree.leaves()
    boxes = tree.node_boxes()[leaves[:: len(leaves) // PROBED_LEAVES + 1]]
    _, counts = RadiusSearch(tree, ball).reaching(boxes, np.ones(len(tree), np.uint8))
    return counts.mean() / len(tree)


def _largest_cluster_share(tree: Tree, ball: Ball, min_samples: int) -> float:
    """The share of the points that are core in the tree's largest cluster."""
    part = Part(tree, ball, None, min_samples)
    lacking, marks = np.zeros(len(tree), np.int64), np.empty(len(tree), np.int32)
    find_lacking(part, part, lacking)
    plant_forest(marks, lacking, 0)
    join_cores(part, marks)
    return np.bincount(marks[marks != UNMARKED], minlength=1).max() / len(tree)
