"""The itemsets job, as the registry sees it."""

from mpimine._framework.job import SAMPLES, Job, Report, SampleInput, Synthetic
from mpimine._io.sampling import Source
from mpimine._mpi.team import Team
from mpimine._utils.lazy import later
from mpimine.itemsets import layout
from mpimine.itemsets.driver import run_itemsets
from mpimine.itemsets.options import THRESHOLDS, ItemsetOptions
from mpimine.itemsets.result import Itemsets, describe, finding


def _run(team: Team, source: Source, options: ItemsetOptions) -> Itemsets:
    if not options.needs_second_pass:
        return run_itemsets(team, source, options)
    from mpimine.itemsets.sales_driver import run_with_sales

    return run_with_sales(team, source, options)


def _options_for_farms(rows: int) -> dict[str, str]:
    return {"min_support": "0.001" if rows >= 100_000 else "0.02"}


JOB = Job(
    options=ItemsetOptions,
    run=_run,
    describe=describe,
    rows=layout.rows,
    layout=layout.LAYOUT,
    sample=SampleInput(SAMPLES / "baskets.csv", {"min_support": "0.05"}, instead=THRESHOLDS),
    finding=finding,
    shown=later("mpimine.itemsets.shown", "shown_itemsets"),
    report=Report("Itemsets", later("mpimine.itemsets.report", "add_sections")),
    has_checkpoints=True,
    estimate=later("mpimine.itemsets.algorithm.estimating", "estimate_itemsets"),
    synthetic=Synthetic(
        rows=1_561_632,
        data=later("mpimine.itemsets.synthetic", "farms"),
        records=later("mpimine.itemsets.synthetic", "farm_records"),
        options=_options_for_farms,
        counts=["min_count"],
        copies=later("mpimine.scaling.basket_copies", "basket_copies"),
    ),
)
