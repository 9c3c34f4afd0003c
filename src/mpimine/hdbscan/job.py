"""The HDBSCAN job, as the registry sees it."""

from pathlib import Path

from mpimine._clustering.exports import LAS_SUFFIXES, check_las_output, write_geojson, write_las
from mpimine._clustering.summary import finding
from mpimine._framework.job import SAMPLES, Job, Report, SampleInput, Synthetic
from mpimine._io.write.formats import HDF5_SUFFIXES
from mpimine._mpi.team import Team
from mpimine._utils.errors import UserError
from mpimine._utils.lazy import later
from mpimine.hdbscan import layout
from mpimine.hdbscan.driver import estimate, run_hdbscan
from mpimine.hdbscan.options import HdbscanOptions
from mpimine.hdbscan.result import describe


def _check_command(
    team: Team, options: HdbscanOptions, inputs: list[Path], output: Path | None
) -> None:
    if options.save_model and not (output and output.suffix.lower() in HDF5_SUFFIXES):
        raise UserError("--save-model needs an HDF5 result, such as -o model.h5")
    check_las_output(team, options, inputs, output)


def _options_for_clusters(rows: int) -> dict[str, int]:
    return {"min_cluster_size": 100, "min_samples": 10}


JOB = Job(
    options=HdbscanOptions,
    run=run_hdbscan,
    describe=describe,
    rows=layout.rows,
    layout=layout.LAYOUT,
    sample=SampleInput(SAMPLES / "points.csv", {"min_cluster_size": 25}),
    finding=finding,
    shown=later("mpimine._clustering.shown", "shown_labels"),
    report=Report("HDBSCAN clusters", later("mpimine.hdbscan.report", "add_sections")),
    synthetic=Synthetic(
        1_000_000,
        later("mpimine._clustering.synthetic", "five_clusters"),
        options=_options_for_clusters,
        copies=later("mpimine.hdbscan.copies", "copies"),
        is_spatial=True,
    ),
    side_files={"clusters": lambda result: result.catalogue.blocks()},
    side_shown={"clusters": later("mpimine._clustering.shown", "shown_clusters")},
    side_writers={".geojson": write_geojson},
    writers=dict.fromkeys(LAS_SUFFIXES, write_las),
    applier=later("mpimine.hdbscan.predict", "NearestApplier"),
    check_command=_check_command,
    as_loaded=later("mpimine.hdbscan.api", "estimator_of"),
    has_checkpoints=True,
    estimate=estimate,
    epilog="INPUT may also be a result saved with --save-model: a new selection needs no new tree.",
)
