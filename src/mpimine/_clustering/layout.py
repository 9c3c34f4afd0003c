"""The part of a stored result that every clustering has."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from mpimine._clustering.catalogue import ARRAYS, Catalogue
from mpimine._clustering.result import Clustering, SweepResult
from mpimine._data.points.axes import Axes
from mpimine._data.points.options import PointOptions
from mpimine._data.points.space import Scaling
from mpimine._data.points.stored_columns import column_path, plan_text, read_cells, stored_rows
from mpimine._framework.layout import (
    Contents,
    Dataset,
    Dimension,
    Entry,
    FilePlan,
    Stored,
    by_entry,
    check_parameters,
)
from mpimine._framework.pickles import as_arrow_stream, from_arrow_stream
from mpimine._memory.columns import LongColumn, mapped, pieces, whole

ResultT = TypeVar("ResultT", bound=Clustering)


class NamedColumns(Entry):
    """A group with a spread dataset for each of the user's columns, which may have any type.

    A file lists their names in the total `names`, and their Arrow types in the total `types`.
    A pickle has a dict of arrays, with an Arrow stream for each column that is no NumPy array.
    """

    def __init__(self, path: str, rows: Dimension, names: str) -> None:
        self.path, self._rows, self._names = path, rows, names

    def plan(self, value: Mapping[str, LongColumn], plan: FilePlan) -> None:
        plan.totals.setdefault(self._names, list(value))
        types = plan.totals.setdefault("types", {})
        for name, cells in value.items():
            path = column_path(self.path, name)
            if isinstance(cells[:0], np.ndarray):
                plan.add_column(path, cells, cells[:0].dtype)
            else:
                datasets, fill = plan_text(plan.team, path, cells, types)
                plan.spread |= datasets
                plan.fills.append(fill)

    def pickled(self, value: Mapping[str, LongColumn]) -> dict[str, Any]:
        return {name: _pickled_cells(whole(cells)) for name, cells in value.items()}

    def of_all_ranks(self, shares: list[dict[str, Any]]) -> dict[str, Any]:
        return {name: _joined_cells([share[name] for share in shares]) for name in shares[0]}

    def check(self, stored: Stored) -> None:
        for name in stored.totals.get(self._names) or () if stored.share is None else ():
            node = stored.node(column_path(self.path, name))
            if node is None or stored_rows(node) != stored.size(self._rows):
                raise ValueError(f"its column {name!r} doesn't match its {self._rows.name}")

    def read(self, stored: Stored) -> dict[str, LongColumn]:
        if stored.share is not None:
            return {
                name: from_arrow_stream(cells)[0] if isinstance(cells, bytes) else cells
                for name, cells in (stored.node(self.path) or {}).items()
            }
        names, types = list(stored.totals.get(self._names, ())), stored.totals.get("types", {})
        own = stored.own(self._rows)
        return read_cells(stored.datasets, self.path, names, own, types, stored.spill_to)


def _pickled_cells(cells: Any) -> Any:
    if isinstance(cells, np.ndarray):
        return cells
    import pyarrow as pa

    return as_arrow_stream(pa.table({"": cells}))


def _joined_cells(shares: list[Any]) -> Any:
    if isinstance(shares[0], np.ndarray):
        return np.concatenate([cells for cells in shares if len(cells)] or shares[:1])
    import pyarrow as pa

    tables = list(map(from_arrow_stream, shares))
    return pa.concat_tables([table for table in tables if len(table)] or tables[:1])[0]


TOTALS = {
    "columns": list,  # the coordinates' names
    "positions": list | None,  # theirs among the input's columns
    "width": int | None,  # the number of those
    "kept": list | None,
    "details": list | None,
    "naming": list | None,  # the details that name the clusters
    "types": dict | None,
    "sweep": dict | None,  # the counts for each swept value
}
ROWS, AXES = Dimension("rows", spread=True), Dimension("coordinates")
_clusters, _sampled = Dimension("clusters", spread=True), Dimension("sampled points")

LABELS = Dataset("labels", np.int64, ROWS)
FILTERED = Dataset("filtered", np.uint8, ROWS, optional=True)
NEAREST = Dataset("nearest", np.int64, ROWS, optional=True)
SWEEP = NamedColumns("sweep", ROWS, names="sweep")
KEPT = NamedColumns("kept", ROWS, names="kept")
CATALOGUE = [  # in the order of `ARRAYS`
    Dataset("clusters/size", np.int64, _clusters),
    Dataset("clusters/core", np.int64, _clusters),
    Dataset("clusters/centre", np.floating, _clusters, AXES),
    Dataset("clusters/lower", np.floating, _clusters, AXES),
    Dataset("clusters/upper", np.floating, _clusters, AXES),
    Dataset("clusters/weight", np.number, _clusters, optional=True),
    Dataset("clusters/weighted_centre", np.floating, _clusters, AXES, optional=True),
    Dataset("clusters/radius", np.floating, _clusters, optional=True),
    Dataset("clusters/representative", np.int64, _clusters, optional=True),
]
DETAILS = NamedColumns("cluster_details", _clusters, names="details")
SCALING = [
    Dataset("scaling/mean", np.floating, AXES, optional=True),
    Dataset("scaling/scale", np.floating, AXES, optional=True),
]
SAMPLE = [  # for reports; rank 0 has it
    Dataset("sample/points", np.float64, _sampled, AXES),
    Dataset("sample/labels", np.int64, _sampled),
]
ENTRIES: list[Entry] = [LABELS, FILTERED, KEPT, *CATALOGUE, DETAILS, *SCALING, *SAMPLE]
ENTRIES += [NEAREST, SWEEP]


def check_clustering(stored: Stored) -> None:
    """Refuse a metric, a box or axes that don't go with the stored coordinates."""
    given, totals, axes = stored.parameters, stored.totals, stored.size(AXES)
    check_parameters(given, PointOptions, ["metric", "periodic"], ["angles", "wrap", "standardize"])
    if given["metric"] is None or (given["metric"] == "haversine" and axes != 2):
        raise ValueError("its metric doesn't match its coordinates")
    if (box := given["periodic"]) is not None and np.shape(box) != (axes,):
        raise ValueError("its box doesn't match its coordinates")
    if bool(given.get("standardize")) != all(each in stored for each in SCALING):
        raise ValueError("its scaling doesn't match its parameters")
    if not all(isinstance(name, str) for name in totals["columns"]):
        raise ValueError("its coordinates have no names")
    positions, width = totals.get("positions", range(axes)), totals.get("width", axes)
    if len(positions) != axes or not all(position in range(width) for position in positions):
        raise ValueError("the positions of its coordinates are out of range")
    details = totals.get("details") or ()
    if stored.share is None and any(name not in details for name in totals.get("naming") or ()):
        raise ValueError("it lacks a column that names its clusters")


def check_points(stored: Stored, points: LongColumn) -> None:
    """Refuse a model's points that a search couldn't take."""
    needs_direction = stored.parameters["metric"] == "cosine" and SCALING[0] not in stored
    for (some,) in () if stored.is_fresh else pieces(points):
        if not np.isfinite(some).all() or (needs_direction and not some.any(axis=1).all()):
            raise ValueError("a point of its model is out of range")


def pack_clustering(result: Clustering, extras: Sequence[Dataset] = ()) -> Contents:
    """What every clustering stores. A job names its further `extras`, and adds its own values."""
    axes, catalogue = result.axes, result.catalogue
    values: dict[Entry, Any] = {LABELS: result.labels, FILTERED: result.is_filtered}
    values |= {KEPT: result.kept, DETAILS: catalogue.details, NEAREST: result.nearest}
    values |= by_entry(CATALOGUE, map(catalogue.arrays.get, ARRAYS))
    values |= {each: result.extras.get(each.path) for each in [*SAMPLE, *extras]}
    if result.scaling:
        values |= by_entry(SCALING, [result.scaling.mean, result.scaling.scale])
    share = {
        "first_row": result.first_row,
        "first_label": catalogue.first_label,
        "counts": result.counts,
        "largest": result.largest,
        "advice": result.advice,
    }
    totals: dict[str, Any] = {"columns": axes.names}
    totals |= {"positions": axes.positions, "width": axes.width}
    if catalogue.naming:
        totals["naming"] = list(catalogue.naming)
    if sweep := result.sweep:
        values[SWEEP] = sweep.labels
        totals["sweep"] = dict(zip(sweep.labels, sweep.counts, strict=True))
    return Contents(totals, values, share=share.copy)


def unpack_clustering(
    kind: type[ResultT], stored: Stored, extras: Sequence[Dataset] = (), **own: Any
) -> ResultT:
    """A result with slabs of the rows and the catalogue, and a job's `own` fields. Collective."""
    totals, is_filtered = stored.totals, stored[FILTERED]
    names, swept = totals["columns"], totals.get("sweep")
    stored.require_size(AXES, len(names))
    arrays = zip(ARRAYS, CATALOGUE, strict=True)
    result = kind(
        team=stored.team,  # type: ignore[call-arg]  # each job's class takes it
        parameters=stored.parameters,
        # A file of 0.1 has only the names.
        axes=Axes(
            names, totals.get("positions", [*range(len(names))]), totals.get("width", len(names))
        ),
        scaling=scaling_in(stored),
        first_row=stored.own(ROWS).start,
        labels=stored[LABELS],
        nearest=stored[NEAREST],
        sweep=SweepResult(stored[SWEEP], list(swept.values())) if swept else None,
        is_filtered=None if is_filtered is None else mapped(partial(np.not_equal, 0), is_filtered),
        kept=stored[KEPT],
        catalogue=Catalogue(
            names,
            stored.own(_clusters).start,
            {name: stored[dataset] for name, dataset in arrays if dataset in stored},
            stored[DETAILS],
            totals.get("naming") or (),
        ),
        extras={each.path: stored[each] for each in [*SAMPLE, *extras] if each in stored},
        **own,
    )
    result.comm = stored.comm
    if share := stored.share:
        result.first_row, result.catalogue.first_label = share["first_row"], share["first_label"]
        result.counts, result.largest = share["counts"], share["largest"]
        result.advice = share["advice"]
    return result


def scaling_in(stored: Stored) -> Scaling | None:
    """What --standardize measured, if it was given."""
    if SCALING[0] not in stored:
        return None
    mean, scale = stored.read(SCALING)
    if not (np.isfinite([mean, scale]).all() and (scale >= 0).all()):
        raise ValueError("its scaling is out of range")
    return Scaling(mean, scale)
