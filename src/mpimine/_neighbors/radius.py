"""The radius test: which pairs of points are neighbours, in the terms that the kernels know.

The kernels compare *reduced distances* (`rdist`), as scikit-learn's trees do: squared distances
under the Euclidean norm, and plain ones otherwise. Two points are neighbours if their reduced
distance is at most a limit, and no constraint column separates them. distance.h computes that.
"""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mpimine._neighbors.metrics import SQUARES, Geometry
from mpimine._neighbors.point_set import MOST_WHOLE, PointSet
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

SAFE_LENGTHS = (1e-100, 1e100)  # whose squares are far from underflow and overflow
LEAST_GEMM_DIMENSIONS = 12
MOST_GEMM_DIMENSIONS = 2**20  # as far as the proof of the float32 screen's margin holds


@dataclass(frozen=True, eq=False)
class RadiusTest:
    """A metric's norm, and the limits for one eps."""

    dimensions: int
    norm: int
    periods: Array | None  # infinite on an open axis
    radius: float  # as a plain distance between embedded points; may be infinite
    limit: float  # on a pair's reduced distance
    scale: float  # on each difference
    constraint_limits: tuple[int, ...]
    has_groups: bool  # if so, they are the first constraint column

    @classmethod
    def of(
        cls, metric: Geometry, eps: float, point_set: PointSet, time_eps: int | None
    ) -> "RadiusTest":
        """The test for `eps`, in the metric's own unit, on points with the columns of this set."""
        radius = metric.radius(eps)
        scale = safe_scale(metric.norm, radius)
        limit = metric.limit(eps) if scale == 1 else (radius * scale) * (radius * scale)
        constraint_limits = [] if point_set.groups is None else [0]
        if point_set.times is not None:
            constraint_limits.append(min(int(time_eps or 0), 2 * MOST_WHOLE))
        lengths = metric.lengths
        return cls(
            dimensions=point_set.coordinates[:0].shape[1],
            norm=metric.norm,
            periods=np.where(lengths > 0, lengths, np.inf) if lengths.any() else None,
            radius=radius,
            limit=min(limit, sys.float_info.max),
            scale=scale,
            constraint_limits=tuple(constraint_limits),
            has_groups=point_set.groups is not None,
        )

    @property
    def width(self) -> int:
        """The columns of a packed point."""
        return self.dimensions + len(self.constraint_limits)

    @property
    def suits_gemm(self) -> bool:
        """Whether the distance is plain Euclidean, in enough dimensions for matrix products."""
        is_plain = self.norm == SQUARES and self.periods is None and self.scale == 1
        return is_plain and LEAST_GEMM_DIMENSIONS <= self.dimensions <= MOST_GEMM_DIMENSIONS

    def distances(self, rdists: Array) -> Array:
        """The plain distances, between embedded points, that some reduced distances stand for."""
        return np.sqrt(rdists) / self.scale if self.norm == SQUARES else rdists

    @cached_property
    def column_scales(self) -> "ColumnScales":
        """The proportions in which to cut space for searches with this radius test."""
        stretches = [self.radius / limit if limit else math.inf for limit in self.constraint_limits]
        return ColumnScales(self.constraint_limits, tuple(stretches))


@record(frozen=True)
class ColumnScales:
    """How wide each constraint column is beside a coordinate. It shapes cuts, never answers."""

    floors: tuple[int, ...] = ()  # a constraint column that is no wider than this isn't cut
    stretches: tuple[float, ...] = ()  # the distance that one step of a constraint column counts as


def safe_scale(norm: int, length: float) -> float:
    """A power of two for differences of about `length`, so that their squares stay in range."""
    least, most = SAFE_LENGTHS
    if norm != SQUARES or least <= length <= most or length in (0, math.inf):
        return 1.0
    return math.ldexp(1, min(max(-math.frexp(length)[1], -1000), 1000))
