"""The weights that decide which points are core, and the answer for one eps.

Kernels and ranks pass a point's answer as one integer, its *packed label*: 2 * label + is_core. So
7 is a core point of cluster 3, 6 is a border point of it, and -2 is noise.
"""

import numpy as np

from mpimine._memory.columns import LongColumn, mapped
from mpimine._utils.arrays import Array
from mpimine._utils.records import record
from mpimine.dbscan.kernels._search import cores_in, labels_in


@record(frozen=True)
class Density:
    """A point is core if its neighbours, itself included, weigh at least `threshold`."""

    weights: LongColumn | None  # int64, none above the threshold; None weighs each point as 1
    threshold: int

    @classmethod
    def of(cls, weights: LongColumn | None, min_samples: int) -> "Density":
        """Weights become integers, whose sum is the same in any order.

        They are rounded up, by under 2^-44 of the threshold, so that ten of 0.1, or three of 1/3,
        weigh 1.
        """
        if weights is None:
            return cls(None, int(min_samples))
        scale = 2 ** max(45 - int(min_samples).bit_length(), 0)

        def whole(some: Array) -> Array:
            return np.ceil(np.minimum(some, min_samples) * scale).astype(np.int64)

        return cls(mapped(whole, weights), int(min_samples) * scale)


@record(frozen=True)
class Labelling:
    """The answer for one eps. The two columns cover this rank's points, in their order."""

    labels: LongColumn  # int64, -1 for noise
    is_core: LongColumn  # bool
    count: int  # of clusters, on all ranks
    partitions: dict[str, Array]  # as `describe_partitions` gives them
    least_size: int = 1  # clusters of fewer points have become noise

    @classmethod
    def of(
        cls,
        packed_labels: LongColumn,
        count: int,
        partitions: dict[str, Array],
        least_size: int = 1,
    ) -> "Labelling":
        """From the kernels' packed labels."""
        labels, is_core = mapped(labels_in, packed_labels), mapped(cores_in, packed_labels)
        return cls(labels, is_core, count, partitions, least_size)


def describe_partitions(
    boxes: Array, sizes: Array, owners: Array, dimensions: int
) -> dict[str, Array]:
    """The result's `/partitions`: every partition's two corners, its size and its rank. The corners
    leave out the constraint columns that `boxes` may have.
    """
    lower, upper = (corner[:, :dimensions].copy() for corner in np.hsplit(boxes, 2))
    return {"lower": lower, "upper": upper, "points": sizes, "rank": owners}
