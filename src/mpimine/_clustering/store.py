"""The part of an HDF5 result that every clustering has."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpimine._clustering.catalogue import ARRAYS, Catalogue
from mpimine._clustering.result import Clustering
from mpimine._data.points.axes import Axes
from mpimine._data.points.standardize import Scaling
from mpimine._data.points.stored_cells import Types, datasets_of, read_cells, read_rows
from mpimine._io.write import hdf5
from mpimine._memory.columns import LongColumn, mapped
from mpimine._memory.workspace import Workspace
from mpimine._mpi.slabs import slab
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine._utils.records import record

EXTRA_GROUPS = ("partitions", "sample")


@record
class Contents:
    """What a file is to hold, as `hdf5.write_hdf5` takes it. A job adds its own."""

    whole: dict[str, Array]
    spread: dict[str, LongColumn]
    totals: dict[str, Any]
    types: Types

    @classmethod
    def of(cls, team: Team, result: Clustering) -> "Contents":
        """Collective."""
        catalogue = result.catalogue
        types: Types = {}
        totals = {
            "columns": result.columns,
            "positions": result.axes.positions,
            "width": result.axes.width,
            "kept": list(result.kept),
            "details": list(catalogue.details),
            "types": types,
        }
        whole, spread = dict(result.extras), {"labels": result.labels}
        spread |= {f"clusters/{name}": values for name, values in catalogue.arrays.items()}
        spread |= datasets_of(team, "cluster_details", catalogue.details, types)
        spread |= datasets_of(team, "kept", result.kept, types)
        if result.is_filtered is not None:
            spread["filtered"] = mapped(lambda some: some.view(np.uint8), result.is_filtered)
        if result.scaling:
            whole |= {"scaling/mean": result.scaling.mean, "scaling/scale": result.scaling.scale}
        return cls(whole, spread, totals, types)

    def write(self, team: Team, result: Clustering, path: Path) -> None:
        """Fill an empty file. Collective."""
        given = result.parameters
        hdf5.write_hdf5(
            team, path, result.job, given, self.whole, self.spread, self.totals, result.inputs
        )


def own_rows(team: Team, file: h5py.File) -> range:
    """The rows that this rank takes."""
    return slab(len(file["labels"]), team.rank, team.size)


def read_clustering(
    team: Team, file: h5py.File, spill_to: Workspace | None = None
) -> dict[str, Any]:
    """The fields of a `Clustering`, with a slab of the rows and of the catalogue."""
    totals, own = json.loads(file.attrs["totals"]), own_rows(team, file)
    is_filtered = None
    if "filtered" in file:
        is_filtered = mapped(partial(np.not_equal, 0), read_rows(file["filtered"], own, spill_to))
    extras = [f"{group}/{name}" for group in EXTRA_GROUPS for name in file.get(group, ())]
    return {
        "parameters": json.loads(file.attrs["parameters"]),
        "axes": _axes(totals),
        "scaling": scaling_in(file),
        "first_row": own.start,
        "labels": read_rows(file["labels"], own, spill_to),
        "is_filtered": is_filtered,
        "kept": read_cells(file, "kept", totals["kept"], own, totals.get("types", {}), spill_to),
        "catalogue": _catalogue(team, file, totals, spill_to),
        "extras": {name: file[name][:] for name in extras},
    }


def scaling_in(file: h5py.File) -> Scaling | None:
    """What --standardize measured, if it was given."""
    if "scaling" not in file:
        return None
    return Scaling(file["scaling/mean"][:], file["scaling/scale"][:])


def _axes(totals: dict[str, Any]) -> Axes:
    names = totals["columns"]
    if "positions" in totals:
        return Axes(names, totals["positions"], totals["width"])
    return Axes(names, list(range(len(names))), len(names))  # an earlier file has only the names


def _catalogue(
    team: Team, file: h5py.File, totals: dict[str, Any], spill_to: Workspace | None
) -> Catalogue:
    group, types = file["clusters"], totals.get("types", {})
    own = slab(len(group["size"]), team.rank, team.size)
    arrays = {name: read_rows(group[name], own, spill_to) for name in ARRAYS if name in group}
    details = read_cells(file, "cluster_details", totals.get("details", []), own, types, spill_to)
    return Catalogue(totals["columns"], own.start, arrays, details)
