"""HDBSCAN by its definition, on the whole matrix of distances, with none of the product's code."""

from dataclasses import dataclass, field
from fractions import Fraction
from math import inf

import numpy as np
from scipy.sparse.csgraph import connected_components


def distances(first, second, metric="euclidean", periodic=None):
    """Summed axis by axis, as the pair test is. The two spheres agree with it only to rounding."""
    if metric == "haversine":
        (lat, lon), (other_lat, other_lon) = np.radians(first).T[:, :, None], np.radians(second).T
        across = np.cos(lat) * np.cos(other_lat) * np.sin((lon - other_lon) / 2) ** 2
        return 2 * 6371.0088 * np.arcsin(np.sqrt(np.sin((lat - other_lat) / 2) ** 2 + across))
    if metric == "cosine":
        first, second = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (first, second))
        return distances(first, second) ** 2 / 2
    total = np.zeros((len(first), len(second)))
    for axis in range(first.shape[1]):
        step = np.abs(first[:, axis, None] - second[:, axis])
        if periodic and periodic[axis]:
            step = np.minimum(step, periodic[axis] - step)
        if metric == "chebyshev":
            total = np.maximum(total, step)
        else:
            total += step * step if metric == "euclidean" else step
    return np.sqrt(total) if metric == "euclidean" else total


def tree_levels(levels):
    """Those of a minimum spanning tree, by Prim's algorithm."""
    reach, is_out, found = levels[0].copy(), np.arange(len(levels)) > 0, []
    while is_out.any():
        point = np.flatnonzero(is_out)[reach[is_out].argmin()]
        found.append(reach[point])
        reach, is_out[point] = np.minimum(reach, levels[point]), False
    return found


def inverse(level):
    return 0 if level == inf else 1 / Fraction(level) if level else inf


@dataclass(eq=False)
class Cluster:
    points: np.ndarray
    birth: float
    parent: "Cluster | None"
    end: float = 0.0
    stability: Fraction | float = 0
    children: list = field(default_factory=list)

    def family(self):
        return [self, *(each for child in self.children for each in child.family())]

    def lineage(self):
        return [self, *(self.parent.lineage() if self.parent else [])]


class Reference:
    def __init__(self, points, min_cluster_size, min_samples, **space):
        self.points, self.space, self.min_samples = points, space, min_samples
        self.least = min_cluster_size
        apart = distances(points, points, **space)
        cores = np.sort(apart)[:, min_samples - 1]
        self.levels = np.maximum(apart, np.maximum.outer(cores, cores))
        self.weight = sum(tree_levels(self.levels))
        self.last_levels, self.last_clusters = np.zeros(len(points)), [None] * len(points)
        self.root = self._follow(Cluster(np.arange(len(points)), inf, None))

    def _follow(self, cluster):
        """Down through the levels, until it splits or no piece is large enough."""
        left = cluster.points
        for level in sorted(set(tree_levels(self.levels[np.ix_(left, left)])) or {0.0})[::-1]:
            count, piece = connected_components(self.levels[np.ix_(left, left)] < level)
            large = [left[piece == each] for each in range(count)]
            large = [each for each in large if len(each) >= self.least]
            leaving = np.setdiff1d(left, large[0]) if len(large) == 1 else left
            if len(leaving):
                cluster.stability += len(leaving) * (inverse(level) - inverse(cluster.birth))
            for point in leaving:
                self.last_levels[point], self.last_clusters[point] = level, cluster
            if len(large) != 1:
                cluster.end = level
                cluster.children = [self._follow(Cluster(each, level, cluster)) for each in large]
                return cluster
            (left,) = large
        raise AssertionError("the lowest level parts all points")

    def chosen(self, selection="eom", selection_eps=0, allow_single_cluster=False, most=None):
        """In the order of their labels."""
        may_be_root = allow_single_cluster and len(self.points) >= self.least

        def best(cluster):
            below = [each for child in cluster.children for each in best(child)]
            is_allowed = (cluster.parent or may_be_root) and len(cluster.points) <= (most or inf)
            if selection == "leaf":
                wins = not cluster.children
            else:
                wins = cluster.stability >= sum(each.stability for each in below)
            return [cluster] if is_allowed and wins else below

        def widened(cluster):
            while cluster.birth < selection_eps and (cluster.parent.parent or may_be_root):
                cluster = cluster.parent
            return cluster

        found = {widened(cluster) for cluster in best(self.root)}
        found = [each for each in found if not found & set(each.lineage()[1:])]
        return sorted(found, key=lambda cluster: cluster.points.min())

    def judge(self, **choice):
        """Labels, probabilities and outlier scores. It also notes each label's `reaches`."""
        labels, probabilities = np.full(len(self.points), -1), np.zeros(len(self.points))
        self.reaches = []
        for label, cluster in enumerate(self.chosen(**choice)):
            reach = cluster.birth
            if cluster is self.root:
                reach = np.nextafter(choice.get("selection_eps") or cluster.end, inf)
            self.reaches.append(reach)
            for point in cluster.points[self.last_levels[cluster.points] < reach]:
                labels[point] = label
                probabilities[point] = share(
                    cluster.end or self._lowest(cluster), self.last_levels[point]
                )
        deepest = list(map(self._lowest, self.last_clusters))
        self.labels = labels
        return labels, probabilities, 1 - np.array(list(map(share, deepest, self.last_levels)))

    def _lowest(self, cluster):
        """The least positive level under it, which a level of 0 counts as."""
        levels = [*self.last_levels[cluster.points], *(each.end for each in cluster.family())]
        return min(filter(None, levels), default=inf)

    def predict(self, new_points):
        """After `judge`."""
        for apart in distances(new_points, self.points, **self.space):
            nearest = self.labels[apart == apart.min()]
            label = min(nearest[nearest >= 0], default=-1)
            core = np.sort(apart)[max(self.min_samples - 2, 0)]
            yield label if label >= 0 and core < self.reaches[label] else -1


def share(part, whole):
    return part / whole if part < whole else 1.0
