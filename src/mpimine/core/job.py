"""The core job, as the registry sees it."""

from mpimine._framework.job import SAMPLES, Job, Report, SampleInput, Synthetic
from mpimine._utils.lazy import later
from mpimine.core import layout
from mpimine.core.driver import run_core
from mpimine.core.options import CoreOptions
from mpimine.core.report import add_sections, describe, finding

JOB = Job(
    options=CoreOptions,
    run=run_core,
    describe=describe,
    rows=layout.rows,
    layout=layout.LAYOUT,
    side_files={"regions": layout.region_rows},
    estimate=later("mpimine.core.estimate", "estimate"),
    applier=later("mpimine.core.predict", "ReductApplier"),
    sample=SampleInput(SAMPLES / "machines.csv", {"decision": "fault"}),
    finding=finding,
    shown=later("mpimine.core.shown", "shown_attributes"),
    report=Report("Rough-set core", add_sections),
    synthetic=Synthetic(
        30_000_000, later("mpimine.generate.decision_table", "synthetic_table"), resamples=True
    ),
)
