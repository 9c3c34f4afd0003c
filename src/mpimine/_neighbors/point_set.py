"""Points as the neighbour searches take them.

Beside its coordinates a point may have *constraint columns*: whole numbers in which two neighbours
differ by no more than a limit, whatever the metric. A group (`--group-by`) is such a column whose
limit is 0, and a time is one whose limit is `--time-eps`.
"""

import numpy as np

from mpimine._memory.columns import LongColumn, mapped, whole
from mpimine._utils.arrays import INDEX_ROWS, Array, spans
from mpimine._utils.errors import UserError
from mpimine._utils.records import record

MOST_WHOLE = 2**62 - 2**53  # of a group's code or a time, on either side of 0
CONSTRAINT_ZERO = 2**62


@record(frozen=True)
class PointSet:
    """One rank's points, in input order. Each optional array is given on all ranks or on none."""

    coordinates: LongColumn  # (n, dimensions) floats: finite, and embedded by the metric
    groups: LongColumn | None = None  # (n,) integers: a group has the same code on every rank
    times: LongColumn | None = None  # (n,) int64: whole ticks of any one length

    def __len__(self) -> int:
        return len(self.coordinates)

    def without_points(self) -> "PointSet":
        """An empty set with the same axes, which still tells which constraint columns there are."""
        return PointSet(self.coordinates[:0], self.groups, self.times)

    def packed_column(self) -> LongColumn:
        """As `packed`, but points that lie in scratch stay there and are packed when read."""
        return mapped(
            lambda *block: PointSet(*block).packed(), self.coordinates, self.groups, self.times
        )

    def packed(self) -> Array:
        """The points as the kernels take them: (n, width) float64, with constraint columns last.

        A constraint column holds the bits of the int64 `CONSTRAINT_ZERO + value`. Read as floats
        those are positive, finite and in the values' order, so trees and boxes treat all columns
        alike. With no constraint column, float64 points are the caller's own array.
        """
        coordinates: Array = whole(self.coordinates)
        constraints = [whole(values) for values in (self.groups, self.times) if values is not None]
        if not constraints:
            return np.ascontiguousarray(coordinates, float)
        if any(
            max(-int(constraint.min(initial=0)), constraint.max(initial=0)) > MOST_WHOLE
            for constraint in constraints
        ):
            raise UserError(
                f"a time lies over {MOST_WHOLE:.1e} of its smallest units from 0, the limit; "
                "give the times in a coarser unit"
            )
        columns = [*coordinates.T, *constraints]
        dimensions = coordinates.shape[1]
        points = np.empty((len(self), len(columns)))
        for span in spans(0, len(self), INDEX_ROWS):  # so that the rows stay in cache
            for index, column in enumerate(columns):
                if index < dimensions:
                    points[span, index] = column[span]
                else:
                    whole_numbers(points[span, index])[:] = column[span] + np.int64(CONSTRAINT_ZERO)
        return points


def whole_numbers(constraint_columns: Array) -> Array:
    """Constraint columns of packed points as int64, which differ as the codes or times do."""
    return constraint_columns.view(np.int64)
