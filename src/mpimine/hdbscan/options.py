"""The options of the HDBSCAN job."""

from math import inf
from numbers import Real
from typing import Any

from mpimine._data.points.options import PointOptions
from mpimine._memory.options import MemoryOptions
from mpimine._neighbors.units import split_unit
from mpimine._utils import options
from mpimine._utils.errors import UserError
from mpimine._utils.options import Options
from mpimine._utils.records import record

MOST_SAMPLES = 2**24


def _as_level(flag: str, value: Any) -> float | str:
    """A distance; one with a unit stays as it was written."""
    number, unit = split_unit(value)
    if not (isinstance(number, Real) and 0 <= float(number) < inf):
        raise UserError(f"{flag} must be a finite distance, not negative, not {value!r}")
    return value if unit else float(number)


@record(frozen=True, kw_only=True)
class SelectionOptions(Options):
    """The options that choose clusters. They can change without a new spanning tree."""

    title = "clusters"

    min_cluster_size: int = options.count("the fewest points that make a cluster", 5, least=2)
    selection: str = options.choice(
        "the most stable clusters, or the smallest", ("eom", "leaf"), "eom"
    )
    selection_eps: float | str = options.option(
        "keep together the clusters that separate only below this distance; "
        "for haversine, as 50m too",
        _as_level,
        "E",
        0.0,
    )
    allow_single_cluster: bool = options.switch("let the root of the tree be chosen too")
    max_cluster_size: int | None = options.count(
        "choose no cluster of more points, unless --selection-eps joins it"
    )


@record(frozen=True, kw_only=True)
class HdbscanOptions(SelectionOptions, PointOptions, MemoryOptions):
    """The options that define density, and whether the model is saved."""

    title = "hdbscan"

    min_samples: int | None = options.count(
        "the neighbour, counting the point itself, whose distance measures its density; "
        "by default --min-cluster-size",
        most=MOST_SAMPLES,
    )
    save_model: bool = options.switch(
        "keep the points and their tree in an HDF5 result, for `apply` and for a new selection"
    )
    weight: str | int | None = options.column("not for HDBSCAN, in which each row counts once")

    def check(self) -> None:
        super().check()
        if self.weight is not None:
            raise UserError(
                "HDBSCAN counts each row once, so --weight can't apply; to weigh the points in "
                "the catalogue alone, give the column as --mass"
            )
        if self.max_cluster_size and self.max_cluster_size < self.min_cluster_size:
            raise UserError("--max-cluster-size is below --min-cluster-size; raise it")

    @property
    def k(self) -> int:
        """--min-samples, or its default."""
        return self.min_samples or self.min_cluster_size
