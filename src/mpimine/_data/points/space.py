"""From the coordinates that were read to those that the searches compare."""

from collections.abc import Mapping
from typing import Any

from mpimine._data.points.standardize import Scaling
from mpimine._neighbors.metrics import Cosine, Geometry, geometry_of
from mpimine._utils.arrays import Array
from mpimine._utils.errors import UserError
from mpimine._utils.records import record


@record(frozen=True)
class Space:
    """A metric, and the scaling that --standardize puts before it."""

    geometry: Geometry
    scaling: Scaling | None

    @classmethod
    def of(cls, given: Mapping[str, Any], scaling: Scaling | None) -> "Space":
        """From a job's settled options or a result's parameters."""
        return cls(geometry_of(given["metric"], given["periodic"], given.get("angles")), scaling)

    def embed(self, coordinates: Array) -> Array:
        """As `Geometry.embed`."""
        if self.scaling is None:
            return self.geometry.embed(coordinates)
        scaled = self.scaling.apply(coordinates)
        if isinstance(self.geometry, Cosine) and not scaled.any(axis=1).all():
            raise UserError(
                "a point lies exactly at the mean, so that --standardize leaves it no cosine "
                "distance; drop that point, or use another --metric"
            )
        return self.geometry.embed(scaled)
