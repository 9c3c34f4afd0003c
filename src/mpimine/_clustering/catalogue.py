"""The catalogue: a row for each cluster. Each rank holds a slab of it."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine._clustering.passes import ClusterPasses
from mpimine._clustering.statistics import statistics_of
from mpimine._data.points.aggregates import ClusterAggregator, as_matrix
from mpimine._data.points.passthrough import chosen, send_cells, with_free_names
from mpimine._data.points.points import Points
from mpimine._io.columns.schema import Column
from mpimine._memory.blocks import column_spans
from mpimine._memory.columns import (
    LazyColumn,
    LongColumn,
    SpilledColumn,
    counting,
    mapped,
    pieces,
    rewritten,
    whole,
)
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import Share
from mpimine._mpi.shuffle import Route, send_to
from mpimine._mpi.team import Team
from mpimine._neighbors.metrics import BLOCK_POINTS, Geometry
from mpimine._utils.arrays import Array, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


from mpimine._data.points._totals import widen
from mpimine._native.keys import DistinctRows

SECTORS = 1024  # only each sector's extremes travel, so a gap narrower than one may go unseen
MOST_COPIED_SHARE = 0.6  # of the points, to leave out the noise
# The names of the catalogue's arrays. The last two are there only if the points have weights.
ARRAYS = ("size", "core", "centre", "lower", "upper", "weight", "weighted_centre")


@record
class Catalogue:
    """This rank's slab of the clusters, from `first_label` on. A long one lies in scratch."""

    axes: list[str]
    first_label: int
    arrays: dict[str, LongColumn]  # by the names in `ARRAYS`: (clusters,) or (clusters, dimensions)
    details: dict[str, LongColumn]  # from the passthrough columns, such as `min time`

    def __len__(self) -> int:
        return len(self.arrays["size"])

    def parts(self) -> Iterator["Catalogue"]:
        """This rank's clusters in memory, some at a time. There is at least one part."""
        first, split = self.first_label, len(self.arrays)
        for piece in pieces(*self.arrays.values(), *self.details.values()):
            arrays = dict(zip(self.arrays, piece[:split], strict=True))
            details = dict(zip(self.details, piece[split:], strict=True))
            yield Catalogue(self.axes, first, arrays, details)
            first += len(piece[0])

    def columns(self) -> dict[str, Column]:
        """Every column but the label, flat and in memory, with names such as `centre x`."""
        columns = {}
        for name, values in self._loaded().items():
            if values.ndim == 1:
                columns[name] = values
            else:
                names = [f"{name.replace('_', ' ')} {axis}" for axis in self.axes]
                columns |= zip(names, values.T, strict=True)
        return columns | with_free_names(self.details, {"label", "weight", *columns})

    def _loaded(self) -> dict[str, Array]:
        return {name: whole(values) for name, values in self.arrays.items()}

    def to_pandas(self, team: Team) -> "pd.DataFrame":
        """All clusters on rank 0, and none elsewhere. Collective."""
        import pandas as pd

        to_root = np.zeros(len(self), np.uint32)
        arrays = {name: send_to(team, whole(values)) for name, values in self.arrays.items()}
        details = {
            name: send_cells(team, whole(cells), to_root) for name, cells in self.details.items()
        }
        columns = Catalogue(self.axes, 0, {**arrays}, details).columns()
        for name, cells in columns.items():
            columns[name] = cells if isinstance(cells, np.ndarray) else cells.to_pandas()
        return pd.DataFrame(columns).rename_axis("label")

    def blocks(self) -> Iterator["pa.Table"]:
        """This rank's rows for a file, in at least one block. An unweighted point weighs 1."""
        return chain.from_iterable(part._blocks() for part in self.parts())

    def _blocks(self) -> Iterator["pa.Table"]:
        import pyarrow as pa

        columns = self.columns()
        most_bytes, most_rows = tuning.write_block_bytes, tuning.write_block_rows
        blocks = column_spans(*columns.values(), most_bytes=most_bytes, most_rows=most_rows)
        for span in list(blocks) or [slice(0, 0)]:
            sizes = self.arrays["size"][span]
            block = {"label": self.first_label + span.start + np.arange(len(sizes))}
            block |= {"size": sizes, "core": columns["core"][span], "weight": sizes.astype(float)}
            yield pa.table(block | {name: cells[span] for name, cells in columns.items()})

    def largest(self, team: Team, count: int) -> list[dict[str, Any]]:
        """All ranks' largest clusters, the lowest label first among equals. Collective."""
        own: list[dict[str, Any]] = []
        for part in self.parts():
            own = _ranked(own + part._among_largest(count))[:count]
        return _ranked(chain.from_iterable(team.allgather(own)))[:count]

    def _among_largest(self, count: int) -> list[dict[str, Any]]:
        arrays = self._loaded()
        sizes = arrays["size"]
        least = np.partition(sizes, -count)[-count] if len(sizes) > count else 0
        rows = np.append(np.flatnonzero(sizes > least), np.flatnonzero(sizes == least)[:count])
        shown = {name: values for name, values in arrays.items() if name != "weighted_centre"}
        return [
            {"label": self.first_label + row} | {name: shown[name][row].tolist() for name in shown}
            for row in rows.tolist()
        ]


def _ranked(clusters: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(clusters, key=lambda cluster: (-cluster["size"], cluster["label"]))


def describe_clusters(
    team: Team,
    points: Points,
    geometry: Geometry,
    labels: LongColumn,
    is_core: LongColumn,
    count: int,
) -> Catalogue:
    """The catalogue of `count` clusters, given each point's label. Collective."""
    clusters = ClusterPasses(team, labels, count, cluster_bytes(len(points.axes.names)))
    arrays = clusters.each(partial(_arrays, geometry), points.coordinates, is_core, points.weights)
    return Catalogue(points.axes.names, clusters.first_owned, arrays, _details(clusters, points))


def cluster_bytes(dimensions: int) -> int:
    """The bytes that each cluster takes while the catalogue is made."""
    return tuning.catalogue_cluster_bytes + tuning.catalogue_axis_bytes * dimensions


def _arrays(
    geometry: Geometry,
    aggregator: ClusterAggregator,
    coordinates: LongColumn,
    is_core: LongColumn,
    weights: LongColumn | None,
) -> dict[str, Array]:
    """The catalogue's arrays. If most clusters are single points, only the others are totalled."""
    team, others = aggregator.team, np.flatnonzero(aggregator.sizes != 1)
    starts = team.offsets(len(others))
    if starts[-1] >= tuning.catalogue_totalled_share * aggregator.count:
        return _totalled(geometry, aggregator, coordinates, is_core, weights)
    numbers = np.full(len(aggregator.owned), -1)
    numbers[others] = starts[team.rank] + np.arange(len(others))
    labels = rewritten(np.asarray, aggregator.for_points(numbers, -1))
    of_others = ClusterAggregator(team, labels, int(starts[-1]), starts)
    totalled = _totalled(geometry, of_others, coordinates, is_core, weights)
    del numbers, labels, of_others
    arrays = _as_single_points(geometry, aggregator, coordinates, is_core, weights)
    for name, rows in totalled.items():
        arrays[name][others] = rows
    return arrays


def _as_single_points(
    geometry: Geometry,
    aggregator: ClusterAggregator,
    coordinates: LongColumn,
    is_core: LongColumn,
    weights: LongColumn | None,
) -> dict[str, Array]:
    """Arrays whose rows for clusters of one point are exactly those of `_totalled`."""
    points = aggregator.any_point(coordinates)
    centres = np.empty_like(points)
    for span in spans(0, len(points), BLOCK_POINTS):
        centres[span] = geometry.centres(points[span], lambda values: values[:] + 0)
    arrays = {
        "size": aggregator.sizes,
        "core": aggregator.count_of(is_core),
        "centre": centres,
        "lower": points,
        "upper": points.copy(),
    }
    if weights is not None:
        arrays["weight"] = aggregator.totals(as_matrix(weights))[:, 0]
        weighs = aggregator.any_point(as_matrix(weights)) > 0
        arrays["weighted_centre"] = np.where(weighs, centres, np.nan)
    return arrays


def _totalled(
    geometry: Geometry,
    aggregator: ClusterAggregator,
    coordinates: LongColumn,
    is_core: LongColumn,
    weights: LongColumn | None,
) -> dict[str, Array]:
    labels = aggregator.labels
    if (
        geometry.periods()
        and isinstance(labels, np.ndarray)
        and isinstance(coordinates, np.ndarray)
    ):
        # Each point on a circle takes a sine and a cosine, so much noise is worth leaving out.
        is_clustered = labels >= 0
        if np.count_nonzero(is_clustered) <= MOST_COPIED_SHARE * len(labels):
            rows = np.flatnonzero(is_clustered)
            aggregator = aggregator.of_points(rows)
            coordinates, is_core = (column[:].take(rows, 0) for column in (coordinates, is_core))
            weights = None if weights is None else weights[:].take(rows)
            del rows
    lower, means, upper = aggregator.spread(coordinates)
    for axis, period in geometry.periods().items():
        _wrap_boxes(aggregator, coordinates, axis, period, lower[:, axis], upper[:, axis])
    arrays = {
        "size": aggregator.sizes,
        "core": aggregator.count_of(is_core),
        "centre": geometry.centres(coordinates, aggregator.mean, means),
        "lower": lower,
        "upper": upper,
    }
    if weights is not None:
        mean = aggregator.weighted_mean(weights)
        arrays["weight"] = aggregator.totals(as_matrix(weights))[:, 0]
        arrays["weighted_centre"] = geometry.centres(coordinates, mean)
    return arrays


def _details(clusters: ClusterPasses, points: Points) -> dict[str, LongColumn]:
    """The statistics of the kept and time columns, and each cluster's group."""
    table, roles = points.table, points.roles
    details: dict[str, LongColumn] = {}
    workspace, file, held_bytes = clusters.team.workspace, None, 0
    for column in roles.passthrough():
        is_measured = column in roles.kept or column in roles.time
        if is_measured and column not in table.schema.nominal:
            statistics = statistics_of(clusters, points.cells(column), table, column)
            for name, cells in statistics.items():
                if not isinstance(cells, LazyColumn):
                    held_bytes += cells.nbytes
                    if not workspace.fits(held_bytes, Share.SIDE):
                        file = file or ScratchFile(workspace)
                        cells = SpilledColumn.of(workspace, [cells], file)
                details[f"{name} {table.names[column]}"] = cells
    if not roles.groups:
        return details
    names = [table.names[column] for column in roles.groups]
    groups = clusters.each(partial(_of_first_points, names), *map(points.cells, roles.groups))
    return details | with_free_names(groups, details)


def _of_first_points(
    names: list[str], aggregator: ClusterAggregator, *columns: LongColumn
) -> dict[str, Column]:
    """The cells of each owned cluster's first point."""
    team, labels = aggregator.team, aggregator.labels
    indexes = counting(labels, team.offsets(len(labels))[team.rank])
    firsts = aggregator.extremes(as_matrix(indexes))[0][:, 0]
    is_first = mapped(np.equal, aggregator.for_points(firsts, -1), indexes)
    labels = whole(chosen(labels, is_first))
    owners = aggregator.owners(labels)
    order = np.argsort(Route(team, owners).send(labels))
    return {
        name: send_cells(team, whole(chosen(cells, is_first)), owners).take(order)
        for name, cells in zip(names, columns, strict=True)
    }


def _wrap_boxes(
    aggregator: ClusterAggregator,
    points: LongColumn,
    axis: int,
    period: float,
    lower: Array,
    upper: Array,
) -> None:
    """Correct each owned cluster's `lower` and `upper` on an axis that wraps. Collective.

    On a periodic axis or the longitude, a cluster's box is the circle less the widest gap between
    its points. If that gap lies between the least and the greatest coordinate, the box crosses the
    wrap and has `lower` above `upper`. With the period 100, the points 1, 3 and 98 have the box
    from 98 to 3.
    """
    extents = upper - lower
    may_wrap = extents > period / 2  # or else the gap outside is the widest
    if not aggregator.team.max(bool(may_wrap.any())):
        return
    is_chosen = aggregator.by_slot(may_wrap, False)
    # Coordinates keep their own convention, such as -180 to 180, unless they span several periods.
    has_laps = aggregator.by_slot(extents > period, False)
    origins = aggregator.by_slot(np.where(extents > period, 0, lower), 0)

    keys, lows, highs = np.empty(0, np.int64), np.empty(0), np.empty(0)
    for slots, labels, some in pieces(aggregator.slots, aggregator.labels, points):
        chosen = np.flatnonzero(is_chosen.take(slots))
        slots, values = slots[chosen], some[chosen, axis].astype(float)
        values[has_laps[slots]] %= period
        sectors = np.minimum((values - origins[slots]) / period * SECTORS, SECTORS - 1)
        more = labels[chosen].astype(np.int64) * SECTORS + sectors.astype(np.int64)
        keys, lows, highs = _by_key(np.r_[keys, more], np.r_[lows, values], np.r_[highs, values])
    route = Route(aggregator.team, aggregator.owners(keys // SECTORS))
    keys, lows, highs = _by_key(route.send(keys), route.send(lows), route.send(highs))
    order = np.argsort(keys)
    lower[may_wrap], upper[may_wrap] = _around_widest_gap(
        keys[order] // SECTORS, lows[order], highs[order], period
    )


def _by_key(keys: Array, lows: Array, highs: Array) -> tuple[Array, Array, Array]:
    """The distinct keys, with the least of each one's `lows` and the greatest of its `highs`."""
    distinct = DistinctRows(np.int64)
    slots = distinct.add(keys).astype(np.int64)
    least = np.full((len(distinct), 1), np.inf)
    greatest = -least
    widen(slots, lows[:, None], highs[:, None], least, greatest)
    return distinct.rows(), least[:, 0], greatest[:, 0]


def _around_widest_gap(
    clusters: Array, lows: Array, highs: Array, period: float
) -> tuple[Array, Array]:
    """Each cluster's two bounds, from its occupied sectors in ascending order."""
    firsts = np.flatnonzero(np.diff(clusters, prepend=-1))
    lasts = np.flatnonzero(np.diff(clusters, append=-1))
    before = np.arange(len(clusters)) - 1  # the sector before each, round the circle
    before[firsts] = lasts
    gaps = lows - highs[before]
    gaps[firsts] += period
    gaps[gaps < period / SECTORS] = 0  # a cluster that fills the circle gets a plain box
    widest = np.lexsort((-gaps, clusters))[firsts]
    return lows[widest] + 0, highs[before[widest]] + 0
