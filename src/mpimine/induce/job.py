"""The induce job, as the registry sees it."""

from mpimine._framework.job import SAMPLES, Job, Report, SampleInput, Synthetic
from mpimine._utils.lazy import later
from mpimine.induce import layout
from mpimine.induce.driver import run_induce
from mpimine.induce.options import InduceOptions
from mpimine.induce.report import add_sections, describe, finding

JOB = Job(
    options=InduceOptions,
    run=run_induce,
    describe=describe,
    rows=layout.rows,
    layout=layout.LAYOUT,
    sample=SampleInput(SAMPLES / "machines.csv", {"decision": "fault"}),
    finding=finding,
    shown=later("mpimine.induce.shown", "shown_decision_rules"),
    report=Report("Decision rules", add_sections),
    synthetic=Synthetic(
        30_000_000,
        later("mpimine.generate.decision_table", "synthetic_table"),
        resamples=True,
        counts=["min_coverage"],
    ),
    estimate=later("mpimine.induce.estimate", "estimate"),
    applier=later("mpimine.induce.predict", "DecisionRuleApplier"),
)
