"""Nested clusters in files."""

import json
from dataclasses import fields
from pathlib import Path

import h5py
import numpy as np

from mpimine._clustering.store import Contents, own_rows, read_clustering
from mpimine._data.points.carried import beside, numbered_rows
from mpimine._framework.job import Rows
from mpimine._memory.columns import whole
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array, offsets_of
from mpimine.hdbscan.algorithm.hierarchy import Hierarchy
from mpimine.hdbscan.algorithm.selection import Selection
from mpimine.hdbscan.algorithm.spanning import LINK, SpanningTree
from mpimine.hdbscan.result import Model, NestedClusters

# The datasets with a value for each row, and the result's fields that hold them.
BY_ROW = {
    "probabilities": "probabilities",
    "outlier_scores": "outlier_scores",
    "condensed_tree/last_cluster": "last_clusters",
    "condensed_tree/last_level": "last_levels",
}
LINK_COLUMNS = {"first": "first", "second": "second", "level": "height"}


def rows(result: NestedClusters) -> Rows:
    """This rank's rows for CSV and Parquet."""
    answers = {
        "label": result.labels,
        "probability": result.probabilities,
        "outlier_score": result.outlier_scores,
    }
    return numbered_rows(result.first_row, beside(result.kept, {"row", *answers}) | answers)


def write_hdf5(team: Team, result: NestedClusters, path: Path) -> None:
    """Fill an empty file. Collective."""
    contents = Contents.of(team, result)
    contents.totals |= {"tree_weight": result.tree_weight, "counts": result.counts}
    spread = contents.spread
    spread |= {name: getattr(result, field) for name, field in BY_ROW.items()}
    for group, table in [("condensed_tree", result.hierarchy), ("selection", result.selection)]:
        for name, values in vars(table).items():
            spread[f"{group}/{name}"] = values[_share(team, len(values))]
    if model := result.model:
        links = model.tree.links(team.rank)
        spread |= {"model/points": model.coordinates, "model/serials": model.serials}
        spread |= {f"model/{name}": links[field] for name, field in LINK_COLUMNS.items()}
        if model.masses is not None:
            spread["model/masses"] = model.masses
    contents.write(team, result, path)


def read_hdf5(team: Team, file: h5py.File) -> NestedClusters:
    """What `write_hdf5` wrote, with a slab of the rows, the catalogue and the model. Collective."""
    own = own_rows(team, file)
    by_row = {field: file[name][own.start : own.stop] for name, field in BY_ROW.items()}
    points = int(np.count_nonzero(by_row["last_clusters"] >= 0))
    result = NestedClusters(
        team,
        **read_clustering(team, file),
        **by_row,
        hierarchy=hierarchy_in(file),
        selection=selection_in(file),
        tree_weight=json.loads(file.attrs["totals"])["tree_weight"],
        model=_model(team, file["model"], points) if "model" in file else None,
    )
    if not _within(whole(result.labels), -1, len(result.selection)):
        raise ValueError("its labels are out of range")
    return result


def hierarchy_in(file: h5py.File) -> Hierarchy:
    """All of the condensed tree's clusters."""
    return Hierarchy(*(file["condensed_tree"][field.name][:] for field in fields(Hierarchy)))


def selection_in(file: h5py.File) -> Selection:
    """The chosen ones."""
    return Selection(*(file["selection"][field.name][:] for field in fields(Selection)))


def _share(team: Team, length: int) -> slice:
    own = slab(length, team.rank, team.size)
    return slice(own.start, own.stop)


def _model(team: Team, group: h5py.Group, points: int) -> Model:
    """With this rank's next `points`. It refuses the damage that the kernels would trip over."""
    first_points = team.offsets(points)
    own, total = slice(*first_points[team.rank : team.rank + 2]), int(first_points[-1])
    if [len(group[name]) for name in ("points", "serials", "level")] != [total, total, total - 1]:
        raise ValueError("its model and its rows disagree")
    edges = _share(team, total - 1)
    links = np.empty(edges.stop - edges.start, LINK)
    for name, field in LINK_COLUMNS.items():
        links[field] = group[name][edges]
    coordinates, serials = group["points"][own], group["serials"][_share(team, total)]
    is_sound = all(
        _within(numbers, 0, total) for numbers in (serials, links["first"], links["second"])
    )
    if not (is_sound and _within(links["height"], 0, np.inf) and np.isfinite(coordinates).all()):
        raise ValueError("its model has values that are out of range")
    starts = offsets_of([len(slab(total, rank, team.size)) for rank in range(team.size)])
    masses = group["masses"][own] if "masses" in group else None
    return Model(coordinates, masses, SpanningTree.of_links(team, starts, links), serials)


def _within(values: Array, least: float, stop: float) -> bool:
    return bool(((least <= values) & (values < stop)).all())
