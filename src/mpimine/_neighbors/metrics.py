"""The five metrics, each turned into one of the three norms that the kernels know.

A metric *embeds* the input's coordinates, and translates eps to the embedded points. Cosine takes
unit vectors, and haversine takes points on the unit sphere; both then use the Euclidean norm.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from mpimine._memory.columns import LongColumn, mapped
from mpimine._neighbors.kernels._directions import unit_vectors
from mpimine._neighbors.units import EARTH_KM
from mpimine._utils.arrays import Array, column_range, spans

SQUARES, SUM, LARGEST = range(3)  # as in distance.h
LONGITUDE = 1  # haversine's axis after the latitude
BLOCK_POINTS = 1 << 14  # keeps the temporaries in cache


class Geometry:
    """Euclidean, Manhattan and Chebyshev distance, perhaps in a periodic box."""

    def __init__(self, norm: int = SQUARES, lengths: Sequence[float] | None = None) -> None:
        self.norm, self.lengths = norm, np.array(lengths or [])
        self.wrapped_axes = np.flatnonzero(self.lengths)

    def embed(self, points: Array) -> Array:
        """The float64 coordinates that the kernels compare. They may be `points` itself."""
        return self._in_box(points)

    def keeps(self, bounds: Sequence[tuple[float, float]]) -> bool:
        """Whether `embed` changes no value of points with these bounds, which may be unknown."""
        return type(self) is Geometry and all(
            bounds and bounds[axis][0] >= 0 and bounds[axis][1] < length
            for axis, length in self.periods().items()
        )

    def _in_box(self, points: Array) -> Array:
        if not len(self.wrapped_axes) or not len(points):
            return points.astype(float, copy=False)
        wrapped = points.astype(float)
        least, greatest = column_range(points)
        for axis, length in self.periods().items():
            if least[axis] >= 0 and float(greatest[axis]) < length:
                continue
            values = wrapped[:, axis]
            outside = np.flatnonzero((values < 0) | (values >= length))
            values[outside] = values[outside] % length % length  # -1e-20 % 1 rounds to 1
        return wrapped

    def radius(self, eps: float) -> float:
        """The plain distance between embedded points that lie `eps` apart."""
        return eps

    def limit(self, eps: float) -> float:
        """What the pair test compares with: the radius, squared under the norm of squares."""
        return eps * eps if self.norm == SQUARES else eps

    def distances(self, embedded: Array) -> Array:
        """Distances between embedded points, in the user's own unit."""
        return embedded

    def periods(self) -> dict[int, float]:
        """The length of each of the input's axes that wraps."""
        return {int(axis): float(self.lengths[axis]) for axis in self.wrapped_axes}

    def averaged(self, points: LongColumn) -> LongColumn:
        """The values whose mean gives a cluster's centre. Off the globe, they are `points`."""
        return points

    def centres(self, means: Array) -> Array:
        """The centres, from the means of `averaged` over clusters that cross no periodic wrap."""
        return self._in_box(means)


class Cosine(Geometry):
    """Between unit vectors, the squared chord is twice 1 - cos."""

    def embed(self, points: Array) -> Array:
        directions = np.empty(points.shape)
        unit_vectors(np.ascontiguousarray(points), directions)
        return directions

    def radius(self, eps: float) -> float:
        return math.sqrt(self.limit(eps))

    def limit(self, eps: float) -> float:
        return 2 * eps if eps < 2 else math.inf

    def distances(self, embedded: Array) -> Array:
        return embedded**2 / 2


class Haversine(Geometry):
    """Chords of the unit sphere, which know no date line and no pole."""

    def __init__(self, in_radians: bool = False) -> None:
        """Degrees go with kilometres, and radians with radians."""
        super().__init__()
        self._in_radians = in_radians
        self._sphere = 1.0 if in_radians else EARTH_KM  # its radius

    def embed(self, points: Array) -> Array:
        on_sphere = np.empty((len(points), 3))
        to_radians: Callable[..., Array] = np.array if self._in_radians else np.radians
        for span in spans(0, len(points), BLOCK_POINTS):
            latitude, longitude = to_radians(points[span].T, dtype=float, order="C")
            across = np.cos(latitude)
            on_sphere[span, 0] = across * np.cos(longitude)
            on_sphere[span, 1] = across * np.sin(longitude)
            on_sphere[span, 2] = np.sin(latitude)
        return on_sphere

    def radius(self, eps: float) -> float:
        return 2 * math.sin(eps / self._sphere / 2) if eps < math.pi * self._sphere else math.inf

    def limit(self, eps: float) -> float:
        return self.radius(eps) ** 2

    def distances(self, embedded: Array) -> Array:
        arcs = 2 * self._sphere * np.arcsin(np.minimum(embedded / 2, 1))
        return np.where(np.isinf(embedded), np.inf, arcs)

    def periods(self) -> dict[int, float]:
        return {LONGITUDE: math.tau if self._in_radians else 360.0}

    def averaged(self, points: LongColumn) -> LongColumn:
        return mapped(self.embed, points)

    def centres(self, means: Array) -> Array:
        x, y, z = means.T
        radians = np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        return radians if self._in_radians else np.degrees(radians)


def geometry_of(
    metric: str, lengths: Sequence[float] | None, angles: str | None = None
) -> Geometry:
    """The geometry that --metric, --periodic and --angles name."""
    if metric == "haversine":
        return Haversine(in_radians=angles == "radians")
    if metric == "cosine":
        return Cosine()
    return Geometry({"euclidean": SQUARES, "manhattan": SUM, "chebyshev": LARGEST}[metric], lengths)
