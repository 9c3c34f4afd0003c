"""Choose clusters from the condensed tree, and say how their points are labelled."""

import numpy as np

from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.hdbscan.algorithm.hierarchy import Hierarchy
from mpimine.hdbscan.kernels._select import highest_chosen, outweighs, pass_up
from mpimine.hdbscan.options import SelectionOptions

ROOT = 0

# How to score the points that fall out of cluster `number`. Those that fall out below the distance
# `reach` get the `label`. `end` is the distance at which the chosen cluster ends, for their
# probability, and `deepest` is this cluster's entry of `lowest_distances`, for their outlier score.
LABEL_RULE = np.dtype(
    [("reach", "f8"), ("end", "f8"), ("deepest", "f8"), ("label", "i4"), ("number", "i4")]
)


@record
class Selection:
    """The chosen clusters, by label."""

    clusters: Array  # rows of the hierarchy
    reaches: Array  # a point belongs to one only below this distance

    def __len__(self) -> int:
        return len(self.clusters)


def select(tree: Hierarchy, options: SelectionOptions, lowest: Array) -> tuple[Selection, Array]:
    """The chosen clusters, and a `LABEL_RULE` for each cluster of the tree.

    `lowest` is the tree's `lowest_distances`.
    """
    eps = float(options.selection_eps)  # its unit is gone by now
    owners = _owners(tree, options, eps)
    chosen = np.flatnonzero(owners == np.arange(len(tree)))
    chosen = chosen[np.argsort(tree.first_point[chosen])]
    reaches = tree.birth[chosen]
    if owners[ROOT] == ROOT:  # all points ever belonged to it, so it keeps only its dense ones
        reaches[:] = np.nextafter(eps or tree.end[ROOT], np.inf)

    labels = np.full(len(tree) + 1, -1, np.int32)  # the last is for no owner
    labels[chosen] = np.arange(len(chosen))
    label_rules = np.empty(len(tree), LABEL_RULE)
    label_rules["label"] = labels[owners]
    label_rules["reach"] = np.append(reaches, 0)[label_rules["label"]]
    label_rules["end"], label_rules["deepest"] = (
        np.where(tree.end > 0, tree.end, lowest)[owners],
        lowest,
    )
    label_rules["number"] = np.arange(len(tree))
    return Selection(chosen, reaches), label_rules


def _owners(tree: Hierarchy, options: SelectionOptions, eps: float) -> Array:
    """For each cluster, the chosen cluster that is it or one of its ancestors, or -1."""
    may_be_root = options.allow_single_cluster and tree.size[ROOT] >= options.sizes[0]
    is_chosen = tree.size <= (options.max_cluster_size or tree.size[ROOT])
    is_chosen[ROOT] &= may_be_root
    if options.selection == "leaf":
        is_chosen[tree.parent[1:]] = False
    else:
        is_chosen = outweighs(tree.parent, tree.stability, is_chosen.view(np.uint8))
    owners = highest_chosen(tree.parent, is_chosen.view(np.uint8))
    if eps:
        is_chosen = owners == np.arange(len(tree))
        yields = (tree.birth < eps) & ((tree.parent != ROOT) | may_be_root)
        pass_up(tree.parent, is_chosen.view(np.uint8), yields.view(np.uint8))
        owners = highest_chosen(tree.parent, is_chosen.view(np.uint8))
    if owners[ROOT] == ROOT and 0 < eps < tree.end.min():
        owners[:] = -1  # the root keeps no point
    return owners
