"""The rules job, as the registry sees it."""

from mpimine._framework.job import Job, Report
from mpimine._utils.lazy import later
from mpimine.itemsets.job import JOB as ITEMSETS
from mpimine.rules import layout
from mpimine.rules.driver import estimate_rules, run_rules
from mpimine.rules.options import RuleOptions
from mpimine.rules.result import describe, finding

JOB = Job(
    options=RuleOptions,
    run=run_rules,
    describe=describe,
    rows=layout.rows,
    layout=layout.LAYOUT,
    sample=ITEMSETS.sample,
    finding=finding,
    shown=later("mpimine.rules.shown", "shown_rules"),
    report=Report("Association rules", later("mpimine.rules.report", "add_sections")),
    synthetic=ITEMSETS.synthetic,
    has_checkpoints=True,
    estimate=estimate_rules,
    applier=later("mpimine.rules.predict", "RuleApplier"),
    epilog="With no support, the job takes a first look: up to 200 significant rules that differ. "
    "INPUT may also be the HDF5 result of `itemsets`, with no support option.",
)
