"""A part together with the clusters of its core points."""

import numpy as np

from mpimine._utils.arrays import INDEX_ROWS, Array, spans
from mpimine._utils.records import record
from mpimine.dbscan.kernels._part import UNMARKED, Part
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
    """A core point's mark is an index into `clusters`, which are founders or final labels."""

    part: Part
    marks: Array  # by position
    clusters: Array

    def clusters_at(self, positions: Array) -> Array:
        """The clusters of some core points."""
        return self.clusters[self.marks[positions]]

    def relabel(self, labels: Array) -> None:
        """Give each cluster a label, and mark the part anew, so that marks ascend as labels do."""
        self.clusters, new_marks = distinct_of(labels)
        table = np.append(new_marks, UNMARKED).astype(np.int32)
        for span in spans(0, len(self.marks), INDEX_ROWS):
            self.marks[span] = table.take(self.marks[span], mode="clip")
        self.part.mark(self.marks)

    def judge(self, asking: Part, verdicts: Array) -> Array:
        """Fill in the verdicts of the part's own points or of visitors, by id. Relabel it first."""
        label_points(asking, self.part, np.append(self.clusters, -1), verdicts)
        return verdicts
