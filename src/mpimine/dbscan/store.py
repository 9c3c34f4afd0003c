"""Clusters in files."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mpimine._clustering.store import Contents, own_rows, read_clustering
from mpimine._data.points.carried import beside, numbered_rows
from mpimine._data.points.stored_cells import datasets_of, read_cells, read_rows
from mpimine._framework.job import Rows
from mpimine._memory.columns import LongColumn, count_where, mapped, pieces
from mpimine._memory.workspace import Workspace
from mpimine._mpi.team import Team
from mpimine._utils.arrays import Array
from mpimine.dbscan.result import CORE, KINDS, NOISE, Clusters, Cores, Sweep

FILTERED = len(KINDS)  # a fourth kind in rows, which the flags don't have


def rows(result: Clusters) -> Rows:
    """This rank's rows for CSV and Parquet."""
    import pyarrow as pa

    kinds = result.flags
    if result.is_filtered is not None:
        kinds = mapped(_with_filtered, kinds, result.is_filtered)
    swept = result.sweep.labels if result.sweep else {}
    answers = {"label": result.labels, "kind": kinds}
    answers |= {f"label {eps}": labels for eps, labels in swept.items()}
    columns = beside(result.kept, {"row", *answers}) | answers
    spellings = pa.array([*KINDS, "filtered"])
    for block in numbered_rows(result.first_row, columns):
        place = block.column_names.index("kind")
        yield block.set_column(place, "kind", spellings.take(block[place]))


def _with_filtered(flags: Array, is_filtered: Array) -> Array:
    return np.where(is_filtered, np.uint8(FILTERED), flags)


def write_hdf5(team: Team, result: Clusters, path: Path) -> None:
    """Fill an empty file. Collective."""
    contents, cores = Contents.of(team, result), result.cores
    spread, totals, types = contents.spread, contents.totals, contents.types
    spread["flags"], totals["suggested_eps"] = result.flags, result.suggested_eps
    if result.sweep:
        totals["sweep"] = dict(zip(result.sweep.labels, result.sweep.counts, strict=True))
        spread |= datasets_of(team, "sweep", result.sweep.labels, types)
    if cores:
        totals["groups"] = list(cores.groups)
        spread["core_points"] = cores.points
        spread |= datasets_of(team, "core_groups", cores.groups, types)
        if cores.times is not None:
            spread["core_times"] = cores.times
    contents.write(team, result, path)


def read_hdf5(team: Team, file: h5py.File) -> Clusters:
    """What `write_hdf5` wrote, with a slab of the rows and of the catalogue. Collective."""
    totals, own = json.loads(file.attrs["totals"]), own_rows(team, file)
    may_hold = team.workspace.may_hold(file.id.get_filesize() // team.size)
    spill_to = None if may_hold else team.workspace
    shared = read_clustering(team, file, spill_to)
    if "k_distances" in file:
        shared["extras"]["k_distances"] = file["k_distances"][:]
    flags = read_rows(file["flags"], own, spill_to)
    sweep = None
    if swept := totals.get("sweep"):
        labels = read_cells(file, "sweep", list(swept), own, totals["types"], spill_to)
        sweep = Sweep(labels, list(swept.values()))
    result = Clusters(
        team,
        **shared,
        flags=flags,
        cores=_cores(team, file, flags, totals, spill_to) if "core_points" in file else None,
        sweep=sweep,
        suggested_eps=totals["suggested_eps"],
    )
    _require_sound(file, result)
    return result


def _require_sound(file: h5py.File, result: Clusters) -> None:
    """Refuse the damage that HDF5 can't see and that labelling would trip over."""
    cores = result.cores
    if len(file["flags"]) != len(file["labels"]):
        raise ValueError("its labels and flags disagree")
    for labels, flags in pieces(result.labels, result.flags):
        if ((labels >= 0) != (flags != NOISE)).any():
            raise ValueError("its labels and flags disagree")
        if flags.max(initial=0) > CORE or labels.max(initial=-1) >= result.counts["clusters"]:
            raise ValueError("its labels or flags are out of range")
    if cores and file["core_points"].shape != (result.counts["core"], len(result.columns)):
        raise ValueError("its core points and flags disagree")
    if cores and not all(np.isfinite(some).all() for (some,) in pieces(cores.points)):
        raise ValueError("a core point is not finite")


def _cores(
    team: Team,
    file: h5py.File,
    flags: LongColumn,
    totals: dict[str, Any],
    spill_to: Workspace | None,
) -> Cores:
    starts = team.offsets(count_where(partial(np.equal, CORE), flags))
    own, types = range(starts[team.rank], starts[team.rank + 1]), totals.get("types", {})
    return Cores(
        read_rows(file["core_points"], own, spill_to),
        read_cells(file, "core_groups", totals.get("groups", []), own, types, spill_to),
        read_rows(file["core_times"], own, spill_to) if "core_times" in file else None,
    )
