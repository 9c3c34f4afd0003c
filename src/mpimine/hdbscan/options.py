"""The options of the HDBSCAN job."""

from collections.abc import Iterable, Set
from contextlib import suppress
from math import inf
from numbers import Real
from typing import Any

from mpimine._data.points.options import PointOptions
from mpimine._memory.options import MemoryOptions
from mpimine._neighbors.units import split_unit
from mpimine._utils import options
from mpimine._utils.errors import UserError, require_count
from mpimine._utils.options import Options
from mpimine._utils.records import record

MOST_SAMPLES = 2**24
MOST_SIZE = 2**62
MOST_SWEPT = 100
DEFAULT_SIZE = 5


def _as_level(flag: str, value: Any) -> float | str:
    """A distance; one with a unit stays as it was written."""
    number, unit = split_unit(value)
    if not (isinstance(number, Real) and 0 <= float(number) < inf):
        raise UserError(f"{flag} must be a finite distance, not negative, not {value!r}")
    return value if unit else float(number)


def _as_sizes(flag: str, value: Any) -> int | tuple[int, ...]:
    """One size, or those of a sweep."""
    if isinstance(value, str):
        with suppress(ValueError):
            sizes = [int(word) for word in value.split(",")]
            value = sizes if len(sizes) > 1 else sizes[0]
    if isinstance(value, str) or not isinstance(value, Iterable) or getattr(value, "ndim", 1) == 0:
        require_count(flag, value, 2, MOST_SIZE)
        return int(value)
    sizes = list(value)
    for size in sizes:
        require_count(flag, size, 2, MOST_SIZE)
    if len(set(sizes)) < len(sizes) or not 0 < len(sizes) <= MOST_SWEPT:
        raise UserError(f"{flag} takes from 1 to {MOST_SWEPT} sizes, each once")
    return tuple(map(int, sorted(sizes) if isinstance(value, Set) else sizes))


@record(frozen=True, kw_only=True)
class SelectionOptions(Options):
    """The options that choose clusters. They can change without a new spanning tree."""

    title = "clusters"

    min_cluster_size: int | tuple[int, ...] = options.option(
        "the fewest points that make a cluster; several make a sweep on one tree",
        _as_sizes,
        "N[,N...]",
        DEFAULT_SIZE,
    )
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

    @property
    def sizes(self) -> tuple[int, ...]:
        """Each --min-cluster-size: one, or those of a sweep."""
        given = self.min_cluster_size
        return given if isinstance(given, tuple) else (given,)


@record(frozen=True, kw_only=True)
class HdbscanOptions(SelectionOptions, PointOptions, MemoryOptions):
    """The options that define density, and whether the model is saved."""

    title = "hdbscan"

    min_samples: int | None = options.count(
        "the neighbour, counting the point itself, whose distance measures its density; "
        "by default the first --min-cluster-size",
        most=MOST_SAMPLES,
    )
    assign_noise: bool = options.switch(
        "add the column `nearest`, in which noise has the label of the nearest clustered point"
    )
    validity: bool = options.switch("score the clusters from -1 to 1, as a sweep does")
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
        if self.max_cluster_size and self.max_cluster_size < max(self.sizes):
            raise UserError("--max-cluster-size is below --min-cluster-size; raise it")

    @property
    def k(self) -> int:
        """--min-samples, or its default."""
        return self.min_samples or self.sizes[0]

    @property
    def is_sweep(self) -> bool:
        """Whether --min-cluster-size is a list."""
        return isinstance(self.min_cluster_size, tuple)

    @property
    def is_scored(self) -> bool:
        """Whether the validity is wanted."""
        return self.validity or self.is_sweep
