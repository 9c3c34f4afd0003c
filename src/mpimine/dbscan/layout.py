"""The datasets that only DBSCAN stores. With its core points, the result is a model.

`/labels` and the catalogue are declared in `_clustering/layout.py`. `Result.write` calls `pack`,
and gives its values to `_io/write/hdf5.py`.
"""

from functools import partial

import numpy as np

from mpimine._clustering import layout as clustering
from mpimine._clustering.layout import AXES, ROWS, NamedColumns
from mpimine._data.points.passthrough import numbered_rows, with_free_names
from mpimine._framework.job import Rows
from mpimine._framework.layout import (
    Contents,
    Dataset,
    Dimension,
    ResultLayout,
    Stored,
    by_entry,
    check_parameters,
)
from mpimine._memory.columns import LongColumn, count_where, mapped, pieces
from mpimine._utils.arrays import Array
from mpimine.dbscan.options import DbscanOptions
from mpimine.dbscan.result import CORE, KINDS, NOISE, Clusters, CorePoints

FILTERED = len(KINDS)  # a fourth kind in rows, which the flags don't have

TOTALS = clustering.TOTALS | {
    "suggested_eps": float | int | None,
    "groups": list | None,
}
_cores = Dimension("core points", spread=True)
_partitions, _embedded = Dimension("partitions"), Dimension("coordinates of partitions")

FLAGS = Dataset("flags", np.uint8, ROWS)
CORES = [
    Dataset("core_points", np.floating, _cores, AXES, optional=True),
    NamedColumns("core_groups", _cores, names="groups"),
    Dataset("core_times", np.int64, _cores, optional=True),
]
EXTRAS = [  # for reports
    Dataset("partitions/points", np.int64, _partitions),
    Dataset("partitions/rank", np.int64, _partitions),
    Dataset("partitions/lower", np.floating, _partitions, _embedded),
    Dataset("partitions/upper", np.floating, _partitions, _embedded),
    Dataset("k_distances", np.floating, Dimension("k-distances"), optional=True),
]


def pack(result: Clusters) -> Contents:
    """This rank's rows, clusters and core points."""
    contents = clustering.pack_clustering(result, EXTRAS)
    contents.values[FLAGS], contents.totals["suggested_eps"] = result.flags, result.suggested_eps
    if cores := result.cores:
        contents.values |= by_entry(CORES, [cores.points, cores.groups, cores.times])
    return contents


def check(stored: Stored) -> None:
    """Refuse parameters that no search could have had."""
    clustering.check_clustering(stored)
    given = stored.parameters
    later = ["min_cluster_size", "time", "time_eps", "min_duration", "spelling", "date_format"]
    check_parameters(given, DbscanOptions, ["eps", "min_samples"], [*later, "linking_length"])
    if not isinstance(given["eps"], float | int) or isinstance(given.get("time_eps"), str):
        raise ValueError("its eps is no number")
    has_times = {given.get(name) is not None for name in ("time", "time_eps")}
    if CORES[0] in stored:
        has_times.add(CORES[2] in stored)
        if bool(given.get("group_by")) > bool(stored.totals.get("groups") or stored.share):
            raise ValueError("it lacks the groups of its core points")
    if len(has_times) > 1:
        raise ValueError("its times don't match its parameters")


def unpack(stored: Stored) -> Clusters:
    """The reverse of `pack`, with a slab of the rows and of the catalogue. Collective."""
    stored.spill_if_large()
    flags = stored[FLAGS]
    result = clustering.unpack_clustering(
        Clusters,
        stored,
        EXTRAS,
        flags=flags,
        cores=_own_cores(stored, flags) if CORES[0] in stored else None,
        suggested_eps=stored.totals["suggested_eps"],
    )
    for labels, some_flags in () if stored.is_fresh else pieces(result.labels, flags):
        if ((labels >= 0) != (some_flags != NOISE)).any():
            raise ValueError("its labels and flags disagree")
        are_labels = (labels >= -1) & (labels < result.counts["clusters"])
        if some_flags.max(initial=0) > CORE or not are_labels.all():
            raise ValueError("its labels or flags are out of range")
    return result


def _own_cores(stored: Stored, flags: LongColumn) -> CorePoints:
    stored.claim(_cores, count_where(partial(np.equal, CORE), flags))
    cores = CorePoints(*stored.read(CORES))
    clustering.check_points(stored, cores.points)
    return cores


def rows(result: Clusters) -> Rows:
    """This rank's rows for CSV and Parquet."""
    import pyarrow as pa

    kinds = result.flags
    if result.is_filtered is not None:
        kinds = mapped(_with_filtered, kinds, result.is_filtered)
    answers = {"label": result.labels, "kind": kinds} | result.further_columns
    columns = with_free_names(result.kept, {"row", *answers}) | answers
    spellings = pa.array([*KINDS, "filtered"])
    for block in numbered_rows(result.first_row, columns):
        place = block.column_names.index("kind")
        yield block.set_column(place, "kind", spellings.take(block[place]))


def _with_filtered(flags: Array, is_filtered: Array) -> Array:
    return np.where(is_filtered, np.uint8(FILTERED), flags)


LAYOUT = ResultLayout(
    result_type=Clusters,
    totals=TOTALS,
    entries=[*clustering.ENTRIES, FLAGS, *CORES, *EXTRAS],
    pack=pack,
    unpack=unpack,
    check=check,
)
