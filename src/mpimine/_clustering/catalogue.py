"""The catalogue: a row for each cluster. Each rank holds a slab of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from mpimine._clustering.passes import ClusterPasses
from mpimine._clustering.shapes import boxes_and_centres, radii_and_representatives
from mpimine._clustering.statistics import OF_NUMBERS, statistics_of
from mpimine._data.points.aggregates import ClusterAggregator, RowNumbers, as_matrix
from mpimine._data.points.passthrough import (
    chosen,
    is_text,
    send_cells,
    text_blocks,
    with_free_names,
)
from mpimine._data.points.points import Points
from mpimine._data.points.space import Space
from mpimine._io.columns.schema import Column
from mpimine._memory.blocks import column_spans
from mpimine._memory.columns import (
    LazyColumn,
    LongColumn,
    SpilledColumn,
    counting,
    mapped,
    pieces,
    whole,
)
from mpimine._memory.scratch import ScratchFile
from mpimine._memory.workspace import Share, Workspace
from mpimine._mpi.shuffle import Route, send_to
from mpimine._mpi.team import Team
from mpimine._neighbors.metrics import BLOCK_POINTS, Geometry
from mpimine._utils.arrays import Array, spans
from mpimine._utils.records import record
from mpimine._utils.tuning import tuning

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

NAME_CHARACTERS = 60  # of each text in a cluster's name
# The names of the catalogue's arrays. The two of weights are there only if the points have any, and
# the `LAST_ARRAYS` not in a result of an earlier release. In a table, those follow the details.
LAST_ARRAYS = ("radius", "representative")
ARRAYS = ("size", "core", "centre", "lower", "upper", "weight", "weighted_centre", *LAST_ARRAYS)


@record
class Catalogue:
    """This rank's slab of the clusters, from `first_label` on. A long one lies in scratch."""

    axes: list[str]
    first_label: int
    arrays: dict[str, LongColumn]  # by the names in `ARRAYS`: (clusters,) or (clusters, dimensions)
    details: dict[str, LongColumn]  # from the passthrough columns, such as `min time`
    naming: Sequence[str] = ()  # the details that hold the representatives' texts

    def __len__(self) -> int:
        return len(self.arrays["size"])

    def parts(self) -> Iterator["Catalogue"]:
        """This rank's clusters in memory, some at a time. There is at least one part."""
        first, split = self.first_label, len(self.arrays)
        for piece in pieces(*self.arrays.values(), *self.details.values()):
            arrays = dict(zip(self.arrays, piece[:split], strict=True))
            details = dict(zip(self.details, piece[split:], strict=True))
            yield Catalogue(self.axes, first, arrays, details, self.naming)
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
        details = with_free_names(self.details, {"label", "weight", *columns})
        last = {name: columns.pop(name) for name in LAST_ARRAYS if name in columns}
        return columns | details | last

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
        ranked: list[tuple[int, int]] = []  # a negated size, and the row in this slab
        for sizes, rows in pieces(self.arrays["size"], range(len(self))):
            found = _largest_at(sizes, count).tolist()
            ranked = sorted(ranked + [(-int(sizes[at]), rows[at]) for at in found])[:count]
        # Sizes go first, so that a rank needn't unpack every other rank's descriptions. Labels
        # ascend with the ranks, so a stable sort puts the lowest first among equals.
        negated = np.zeros(count, np.int64)
        negated[: len(ranked)] = [size for size, _ in ranked]
        chosen_ranks = np.argsort(team.stacked(negated).ravel(), kind="stable")[:count] // count
        own = [self._shown(row) for _, row in ranked[: np.count_nonzero(chosen_ranks == team.rank)]]
        return _ranked(chain.from_iterable(team.allgather(own)))

    def _shown(self, row: int) -> dict[str, Any]:
        shown: dict[str, Any] = {"label": self.first_label + row}
        for name, values in self.arrays.items():
            if name != "weighted_centre":
                shown[name] = values[row : row + 1][0].tolist()
        if texts := [self.details[name][row : row + 1] for name in self.naming]:
            (shown["name"],) = names_from(texts)
        return shown


def _largest_at(sizes: Array, count: int) -> Array:
    """The positions of at least the `count` greatest sizes, and of equal ones the first."""
    rows = np.flatnonzero(sizes > 1)  # partitioning many equal sizes is slow
    rows = rows if len(rows) >= count else np.arange(len(sizes))
    sizes = sizes[rows]
    least = np.partition(sizes, -count)[-count] if len(sizes) > count else 0
    return np.append(rows[sizes > least], rows[sizes == least][:count])


def names_from(columns: list[LongColumn]) -> list[str]:
    """For each row of the `naming` columns, its cluster's name: the start of each text."""
    texts = [
        [text for block in text_blocks(cells) for text in block.to_pylist()] for cells in columns
    ]
    return [" | ".join(_start_of(text) for text in row if text) for row in zip(*texts, strict=True)]


def _start_of(text: str) -> str:
    line = " ".join(text[: 20 * NAME_CHARACTERS].split())
    return line if len(line) <= NAME_CHARACTERS else line[: NAME_CHARACTERS - 3] + "..."


def _ranked(clusters: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(clusters, key=lambda cluster: (-cluster["size"], cluster["label"]))


def describe_clusters(
    team: Team, points: Points, space: Space, labels: LongColumn, is_core: LongColumn, count: int
) -> Catalogue:
    """The catalogue of `count` clusters, given each point's label. Collective."""
    clusters = ClusterPasses(team, labels, count, cluster_bytes(len(points.axes.names)))
    rows = _row_numbers(team, points)
    step = partial(_arrays, space)
    arrays = clusters.each(step, points.coordinates, is_core, points.weights, rows)
    details, naming = _details(clusters, points, rows, arrays["representative"])
    in_order = {name: arrays[name] for name in ARRAYS if name in arrays}
    return Catalogue(points.axes.names, clusters.first_owned, in_order, details, naming)


def cluster_bytes(dimensions: int) -> int:
    """The bytes that each cluster takes while the catalogue is made."""
    return tuning.catalogue_cluster_bytes + tuning.catalogue_axis_bytes * dimensions


def _row_numbers(team: Team, points: Points) -> RowNumbers:
    """Each point's row in the input, where the rows that aren't points count too. Collective."""
    is_point = points.is_point
    starts = team.offsets(len(points.coordinates if is_point is None else is_point))
    own = range(*starts[team.rank : team.rank + 2].tolist())
    return own if is_point is None else chosen(counting(is_point, own.start), is_point)


def _arrays(space: Space, aggregator: ClusterAggregator, *columns: Any) -> Mapping[str, LongColumn]:
    """The catalogue's arrays, from the columns that `_totalled` takes.

    If most clusters are single points, only the others are totalled.
    """
    others = np.flatnonzero(aggregator.sizes != 1)
    starts = aggregator.team.offsets(len(others))
    if starts[-1] >= tuning.catalogue_totalled_share * aggregator.count:
        return _totalled(space, aggregator, *columns)
    of_others, their_columns = aggregator.narrowed(others, starts, *columns)
    totalled = _totalled(space, of_others, *their_columns)
    del of_others, their_columns
    return _with_single_points(space.geometry, aggregator, others, totalled, *columns)


def _with_single_points(
    geometry: Geometry,
    aggregator: ClusterAggregator,
    others: Array,
    totalled: dict[str, Array],
    coordinates: LongColumn,
    is_core: LongColumn,
    weights: LongColumn | None,
    rows: RowNumbers,
) -> dict[str, LongColumn]:
    """What `_totalled` would give for all owned clusters, from what it gave for the `others`."""
    points, workspace = aggregator.any_point(coordinates), aggregator.team.workspace

    def centres(span: slice) -> Array:
        some = points[span]
        found = np.empty(some.shape)
        for block in spans(0, len(some), BLOCK_POINTS):
            found[block] = geometry.centres(geometry.averaged(some[block].astype(float))[:] + 0)
        return found

    def corners(span: slice) -> Array:
        return points[span].astype(float)

    def radii(span: slice) -> Array:
        return np.zeros(len(points[span]))

    made = {"centre": centres, "lower": corners, "upper": corners, "radius": radii}
    arrays: dict[str, LongColumn] = {"size": aggregator.sizes, "core": aggregator.count_of(is_core)}
    representatives = arrays["representative"] = aggregator.last_row(rows)
    representatives[others] = totalled["representative"]
    if weights is not None:
        arrays["weight"] = aggregator.totals(as_matrix(weights))[:, 0]
        weighs = aggregator.any_point(as_matrix(weights)) > 0
        made["weighted_centre"] = lambda span: np.where(weighs[span], centres(span), np.nan)
    return arrays | {
        name: _MostlySingle(workspace, len(points), of_single, others, totalled[name])
        for name, of_single in made.items()
    }


class _MostlySingle(LazyColumn):
    """An array of the catalogue whose rows for clusters of one point are made when they are read.

    `of_single` makes a new array for a slice of the clusters, as if each were a single point.
    The clusters at the ascending positions `others` have the rows `totalled` instead.
    """

    def __init__(
        self,
        workspace: Workspace,
        length: int,
        of_single: Callable[[slice], Array],
        others: Array,
        totalled: Array,
    ) -> None:
        self.workspace, self.row_bytes = workspace, totalled.itemsize * prod(totalled.shape[1:])
        self._length, self._of_single = length, of_single
        self._others, self._totalled = others, totalled

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice) -> Array:
        start, stop, _ = span.indices(self._length)
        within = slice(*np.searchsorted(self._others, [start, stop]))
        rows = self._of_single(span)
        rows[self._others[within] - start] = self._totalled[within]
        return rows


def _totalled(
    space: Space,
    aggregator: ClusterAggregator,
    coordinates: LongColumn,
    is_core: LongColumn,
    weights: LongColumn | None,
    rows: RowNumbers,
) -> dict[str, Array]:
    averaged = space.geometry.averaged(coordinates)
    arrays = boxes_and_centres(space.geometry, aggregator, coordinates, averaged, weights)
    arrays |= {"size": aggregator.sizes, "core": aggregator.count_of(is_core)}
    if weights is not None:
        arrays["weight"] = aggregator.totals(as_matrix(weights))[:, 0]
    radii, nearest = radii_and_representatives(space, aggregator, averaged, rows, arrays["centre"])
    radii[(arrays["lower"] == arrays["upper"]).all(axis=1)] = 0  # a centre on the globe is rounded
    return arrays | {"radius": radii, "representative": nearest}


def _details(
    clusters: ClusterPasses, points: Points, rows: RowNumbers, representatives: LongColumn
) -> tuple[dict[str, LongColumn], list[str]]:
    """The columns that come from the kept, time and group columns, and the names of the texts'."""
    table, roles = points.table, points.roles
    workspace, file, held_bytes = clusters.team.workspace, None, 0

    def stored(cells: LongColumn) -> LongColumn:
        nonlocal file, held_bytes
        if isinstance(cells, LazyColumn):
            return cells
        held_bytes += cells.nbytes
        if workspace.fits(held_bytes, Share.SIDE):
            return cells
        file = file or ScratchFile(workspace)
        return SpilledColumn.of(workspace, [cells], file)

    details: dict[str, LongColumn] = {}
    later: dict[str, LongColumn] = {}  # these follow the groups
    texts = []
    for column in roles.passthrough():
        statistics = {}
        if (column in roles.kept or column in roles.time) and column not in table.schema.nominal:
            statistics = statistics_of(clusters, points, column)
        for name, cells in statistics.items():
            named = later if name in OF_NUMBERS else details
            named[f"{name} {table.names[column]}"] = stored(cells)
        if column in roles.kept and not statistics and is_text(points.passthrough[column]):
            texts.append(column)
    if roles.groups or texts:
        numbers = counting(points.coordinates, rows.start) if isinstance(rows, range) else rows
        is_chosen = mapped(np.equal, clusters.for_points(representatives, -1), numbers)

        def of_representatives(column: int) -> LongColumn:
            return stored(clusters.each(_chosen_cells, is_chosen, points.cells(column))["cells"])

        groups = {table.names[column]: of_representatives(column) for column in roles.groups}
        details |= with_free_names(groups, details)
        later |= {f"representative {table.names[c]}": of_representatives(c) for c in texts}
    details |= with_free_names(later, details)
    return details, list(details)[len(details) - len(texts) :]


def _chosen_cells(
    aggregator: ClusterAggregator, is_chosen: LongColumn, cells: LongColumn
) -> dict[str, Column]:
    """The cell of each owned cluster's one chosen point."""
    team, labels = aggregator.team, whole(chosen(aggregator.labels, is_chosen))
    owners = aggregator.owners(labels)
    order = np.argsort(Route(team, owners).send(labels))
    return {"cells": send_cells(team, whole(chosen(cells, is_chosen)), owners).take(order)}
