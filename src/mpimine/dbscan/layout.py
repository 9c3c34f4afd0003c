"""Stored clusters. With its core points, the result is a model."""

from functools import partial

import numpy as np

from mpimine._clustering import layout as clustering
from mpimine._clustering.layout import AXES, ROWS, NamedColumns
from mpimine._data.points.passthrough import numbered_rows, with_free_names
from mpimine._framework.job import Rows
from mpimine._framework.layout import Contents, Dataset, Dimension, ResultLayout, Stored, by_entry
from mpimine._memory.columns import LongColumn, count_where, mapped, pieces
from mpimine._utils.arrays import Array
from mpimine.dbscan.result import CORE, KINDS, NOISE, Clusters, CorePoints, EpsSweep

FILTERED = len(KINDS)  # a fourth kind in rows, which the flags don't have

TOTALS = clustering.TOTALS | {
    "suggested_eps": float | int | None,
    "sweep": dict | None,  # the counts for each eps
    "groups": list | None,
}
_cores = Dimension("core points", spread=True)
_partitions, _embedded = Dimension("partitions"), Dimension("coordinates of partitions")

FLAGS = Dataset("flags", np.uint8, ROWS)
SWEEP = NamedColumns("sweep", ROWS, names="sweep")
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
    if sweep := result.sweep:
        contents.values[SWEEP] = sweep.labels
        contents.totals["sweep"] = dict(zip(sweep.labels, sweep.counts, strict=True))
    if cores := result.cores:
        contents.values |= by_entry(CORES, [cores.points, cores.groups, cores.times])
    return contents


def unpack(stored: Stored) -> Clusters:
    """The reverse of `pack`, with a slab of the rows and of the catalogue. Collective."""
    stored.spill_if_large()
    flags, swept = stored[FLAGS], stored.totals.get("sweep")
    result = clustering.unpack_clustering(
        Clusters,
        stored,
        EXTRAS,
        flags=flags,
        cores=_own_cores(stored, flags) if CORES[0] in stored else None,
        sweep=EpsSweep(stored[SWEEP], list(swept.values())) if swept else None,
        suggested_eps=stored.totals["suggested_eps"],
    )
    for labels, some_flags in pieces(result.labels, flags):
        if ((labels >= 0) != (some_flags != NOISE)).any():
            raise ValueError("its labels and flags disagree")
        if some_flags.max(initial=0) > CORE or labels.max(initial=-1) >= result.counts["clusters"]:
            raise ValueError("its labels or flags are out of range")
    return result


def _own_cores(stored: Stored, flags: LongColumn) -> CorePoints:
    stored.claim(_cores, count_where(partial(np.equal, CORE), flags))
    cores = CorePoints(*stored.read(CORES))
    if not all(np.isfinite(some).all() for (some,) in pieces(cores.points)):
        raise ValueError("a core point is not finite")
    return cores


def rows(result: Clusters) -> Rows:
    """This rank's rows for CSV and Parquet."""
    import pyarrow as pa

    kinds = result.flags
    if result.is_filtered is not None:
        kinds = mapped(_with_filtered, kinds, result.is_filtered)
    swept = result.sweep.labels if result.sweep else {}
    answers = {"label": result.labels, "kind": kinds}
    answers |= {f"label {eps}": labels for eps, labels in swept.items()}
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
    entries=[*clustering.ENTRIES, FLAGS, SWEEP, *CORES, *EXTRAS],
    pack=pack,
    unpack=unpack,
)
