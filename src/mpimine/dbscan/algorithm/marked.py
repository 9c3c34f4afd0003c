"""A partition together with the clusters of its core points."""

import numpy as np

from mpimine._utils.arrays import INDEX_ROWS, Array, spans
from mpimine._utils.records import record
from mpimine.dbscan.kernels._partition_tree import NO_LOCAL_LABEL, PartitionTree
from mpimine.dbscan.kernels._search import label_points

MOST_TABLE_GAPS = 8  # for each value, beyond which sorting is quicker than a table


def distinct_of(values: Array) -> tuple[Array, Array]:
    """As `np.unique(values, return_inverse=True)`, with no sort for integers that lie densely."""
    if not len(values) or np.ptp(values) > MOST_TABLE_GAPS * len(values):
        return np.unique(values, return_inverse=True)
    offsets = values - values.min()
    is_present = np.zeros(offsets.max() + 1, bool)
    is_present[offsets] = True
    places = np.cumsum(is_present, dtype=np.uint32)[offsets] - np.int64(1)
    return np.flatnonzero(is_present) + values.min(), places


@record
class Marked:
    """A core point's local label indexes `clusters`, which are representatives or final labels."""

    partition: PartitionTree
    local_labels: Array  # by tree index
    clusters: Array

    def clusters_at(self, tree_indices: Array) -> Array:
        """The clusters of some core points."""
        return self.clusters[self.local_labels[tree_indices]]

    def relabel(self, labels: Array) -> None:
        """Give each cluster a label, and renumber the local labels to ascend as the labels do."""
        self.clusters, new_local_labels = distinct_of(labels)
        table = np.append(new_local_labels, NO_LOCAL_LABEL).astype(np.int32)
        for span in spans(0, len(self.local_labels), INDEX_ROWS):
            self.local_labels[span] = table.take(self.local_labels[span], mode="clip")
        self.partition.set_local_labels(self.local_labels)

    def judge(self, asking: PartitionTree, packed_labels: Array) -> Array:
        """Fill in the packed labels of own points or of visitors, by id. Call `relabel` first."""
        label_points(asking, self.partition, np.append(self.clusters, -1), packed_labels)
        return packed_labels
