"""The `apply` job, as the registry sees it."""

from mpimine._framework.job import Job, Report, SampleInput
from mpimine._utils.lazy import later
from mpimine.apply import layout
from mpimine.apply.driver import SAMPLE, estimate_apply, run_apply
from mpimine.apply.options import ApplyOptions
from mpimine.apply.result import Applied, describe, finding

JOB = Job(
    options=ApplyOptions,
    run=run_apply,
    estimate=estimate_apply,
    describe=describe,
    rows=Applied.blocks,
    layout=layout.LAYOUT,
    sample=SampleInput(SAMPLE, {}),
    finding=finding,
    shown=later("mpimine.apply.shown", "shown_answers"),
    report=Report("A model, applied", later("mpimine.apply.report", "add_sections")),
    inputs="MODEL.h5 INPUT",
    epilog="MODEL.h5 is what another job wrote with -o. Columns match by name; cuts, scales "
    "and context columns come from the model.",
)
