"""Which pairs of points are neighbours, in the terms that the kernels know."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mpimine._neighbors.cloud import MOST_WHOLE, Cloud
from mpimine._neighbors.metrics import SQUARES, Geometry
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

SAFE_LENGTHS = (1e-100, 1e100)  # whose squares are far from underflow and overflow
LEAST_GEMM_DIMENSIONS = 12
MOST_GEMM_DIMENSIONS = 2**20  # as far as the proof of the float32 screen's margin holds


@dataclass(frozen=True, eq=False)
class Ball:
    """A metric's norm, a limit on it, and the gates' limits. distance.h has the pair test."""

    dimensions: int
    norm: int
    periods: Array | None  # infinite on an open axis
    radius: float  # as a plain distance between embedded points; may be infinite
    limit: float  # on a pair's total
    scale: float  # on each difference
    gate_limits: tuple[int, ...]
    has_groups: bool  # if so, they are the first gate

    @classmethod
    def of(cls, metric: Geometry, eps: float, cloud: Cloud, time_eps: int | None) -> "Ball":
        """The neighbours within `eps`, in the metric's own unit, among points like the cloud's."""
        radius = metric.radius(eps)
        scale = safe_scale(metric.norm, radius)
        limit = metric.limit(eps) if scale == 1 else (radius * scale) * (radius * scale)
        gate_limits = [] if cloud.groups is None else [0]
        if cloud.times is not None:
            gate_limits.append(min(int(time_eps or 0), 2 * MOST_WHOLE))
        lengths = metric.lengths
        return cls(
            dimensions=cloud.coordinates.shape[1],
            norm=metric.norm,
            periods=np.where(lengths > 0, lengths, np.inf) if lengths.any() else None,
            radius=radius,
            limit=min(limit, sys.float_info.max),
            scale=scale,
            gate_limits=tuple(gate_limits),
            has_groups=cloud.groups is not None,
        )

    @property
    def width(self) -> int:
        """The columns of a packed point."""
        return self.dimensions + len(self.gate_limits)

    @property
    def suits_gemm(self) -> bool:
        """Whether the distance is plain Euclidean, in enough dimensions for matrix products."""
        is_plain = self.norm == SQUARES and self.periods is None and self.scale == 1
        return is_plain and LEAST_GEMM_DIMENSIONS <= self.dimensions <= MOST_GEMM_DIMENSIONS

    def distances(self, totals: Array) -> Array:
        """The plain distances that some pairs' totals stand for."""
        return np.sqrt(totals) / self.scale if self.norm == SQUARES else totals

    @cached_property
    def grain(self) -> "Grain":
        """The proportions in which to cut space for searches with this ball."""
        stretches = [self.radius / limit if limit else math.inf for limit in self.gate_limits]
        return Grain(self.gate_limits, tuple(stretches))


@record(frozen=True)
class Grain:
    """How the width of each gate compares with a coordinate's. It shapes cuts, never answers."""

    floors: tuple[int, ...] = ()  # a gate that is no wider than this isn't cut
    stretches: tuple[float, ...] = ()  # the distance that one step of a gate counts as


def safe_scale(norm: int, length: float) -> float:
    """A power of two for differences of about `length`, so that their squares stay in range."""
    least, most = SAFE_LENGTHS
    if norm != SQUARES or least <= length <= most or length in (0, math.inf):
        return 1.0
    return math.ldexp(1, min(max(-math.frexp(length)[1], -1000), 1000))
