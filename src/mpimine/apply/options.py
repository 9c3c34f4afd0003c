"""The options of `apply`."""

from mpimine._data.baskets.options import BasketOptions
from mpimine._io.columns.schema import ColumnNames
from mpimine._io.options import ReadOptions
from mpimine._memory.options import MemoryOptions
from mpimine._utils import options
from mpimine._utils.records import record


@record(frozen=True, kw_only=True)
class ApplyOptions(BasketOptions, ReadOptions, MemoryOptions):
    """The options of all kinds of model. Each `Applier` says which of them it takes."""

    title = "applying"

    keep: ColumnNames | None = options.columns("columns of the input to copy into the output")
    top: int = options.count("for rules, the most items to recommend for a basket", 5)
    fill: str | None = options.choice(
        "for rules, top a short list up with the most frequent items, as a recommender does",
        ("popular", "none"),
    )
    rank_by: str | None = options.choice(
        "for rules with --price, rank by confidence times the item's mean value in a basket",
        ("value",),
    )
    evaluate: bool = options.switch(
        "for rules, hide one item of each basket, and count how often it is recommended"
    )
    explain: bool = options.switch("for decision rules, add the rule that decided each row")
    missing: str = options.choice(
        "for clusters, what to do with a point that lacks a coordinate",
        ("refuse", "noise"),
        "refuse",
    )
    angles: str | None = options.choice(
        "for clusters on the globe, the unit of the new points; by default the model's",
        ("degrees", "radians"),
    )
    wrap: bool = options.switch("for clusters in a periodic box, wrap far points into it")
