"""The DBSCAN job, as the registry sees it."""

from pathlib import Path

from mpimine._clustering.exports import LAS_SUFFIXES, check_las_output, write_geojson, write_las
from mpimine._clustering.summary import finding
from mpimine._framework.job import SAMPLES, Job, Report, SampleInput, Synthetic
from mpimine._io.write.formats import HDF5_SUFFIXES
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine._utils.lazy import later
from mpimine.dbscan import layout
from mpimine.dbscan.driver import run_dbscan
from mpimine.dbscan.options import DbscanOptions
from mpimine.dbscan.result import describe


def _check_command(
    team: Team, options: DbscanOptions, inputs: list[Path], output: Path | None
) -> None:
    suffix = output.suffix.lower() if output else None
    if options.save_cores and suffix not in HDF5_SUFFIXES:
        raise UserError("--save-cores needs an HDF5 result, such as -o labels.h5")
    check_las_output(team, options, inputs, output)


def _options_for_clusters(rows: int) -> dict[str, float]:
    """With this eps, a point has as many neighbours whatever the number of rows."""
    return {"eps": float(f"{(1000 / rows) ** 0.5:.4g}"), "min_samples": 20}


JOB = Job(
    options=DbscanOptions,
    run=run_dbscan,
    describe=describe,
    rows=layout.rows,
    layout=layout.LAYOUT,
    sample=SampleInput(SAMPLES / "points.csv", {"eps": 0.35, "min_samples": 8}, ["linking_length"]),
    finding=finding,
    shown=later("mpimine._clustering.shown", "shown_labels"),
    report=Report("DBSCAN clusters", later("mpimine.dbscan.report", "add_sections")),
    synthetic=Synthetic(
        1_000_000,
        later("mpimine._clustering.synthetic", "five_clusters"),
        options=_options_for_clusters,
        copies=later("mpimine.dbscan.copies", "copies"),
        is_spatial=True,
    ),
    side_files={"clusters": lambda result: result.catalogue.blocks()},
    side_shown={"clusters": later("mpimine._clustering.shown", "shown_clusters")},
    side_writers={".geojson": write_geojson},
    writers=dict.fromkeys(LAS_SUFFIXES, write_las),
    has_checkpoints=True,
    estimate=later("mpimine.dbscan.estimate", "estimate"),
    applier=later("mpimine.dbscan.predict", "ClusterApplier"),
    check_command=_check_command,
    as_loaded=later("mpimine.dbscan.api", "estimator_of"),
)
