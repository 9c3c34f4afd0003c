"""The options that the itemsets and rules jobs share."""

from math import ceil

from mpimine._data.baskets.options import BasketOptions, SalesOptions
from mpimine._io.options import ReadOptions
from mpimine._memory.options import MemoryOptions
from mpimine._utils import options
from mpimine._utils.errors import Number, UserError, exact
from mpimine._utils.records import record

METHODS = ("auto", "son", "prefix")
TARGETS = ("frequent", "closed", "maximal")
# The `target` of itemsets that were mined only for some rules, so that nothing takes them for all.
SELECTED = "selected"
THRESHOLDS = ("min_support", "min_count", "top_k")
MAX_RESULTS = 50_000_000
SALES_ORDERS = {
    "value": "--price COL",
    "p_difference": "--compare 'COL OP VALUE'",
}  # and their needs


@record(frozen=True, kw_only=True)
class ItemsetOptions(SalesOptions, BasketOptions, ReadOptions, MemoryOptions):
    """Which itemsets to find, and how."""

    title = "itemsets (give one of the first three; `rules` can choose its own)"

    min_support: Number | None = options.exact_number(
        "the least share of baskets, such as 0.01", "S"
    )
    min_count: int | None = options.count("the least number of baskets")
    top_k: int | None = options.count(
        "take the highest count that keeps at least this many itemsets", metavar="K"
    )
    target: str = options.choice("which itemsets to give", TARGETS, "frequent")
    method: str = options.choice("split the data (son) or the search (prefix)", METHODS, "auto")
    min_length: int = options.count("the fewest items", 1)
    max_length: int | None = options.count("the most items")
    max_results: int = options.count("stop past this many results", MAX_RESULTS)
    sort: str | None = options.choice(
        "sort by value, highest first, or by p_difference, lowest first", SALES_ORDERS
    )

    def check(self) -> None:
        super().check()
        if self.min_support is not None and not exact("--min-support", self.min_support):
            raise UserError(
                "--min-support must be above 0; "
                "for every itemset that occurs, give --min-count 1 in its place"
            )
        if self.max_length and self.min_length > self.max_length:
            raise UserError(
                f"--min-length {self.min_length} is above --max-length {self.max_length}"
            )
        if self.top_k and self.top_k > self.max_results:
            raise UserError(
                f"--top-k {self.top_k} is above --max-results {self.max_results}; raise that too"
            )

    def require_threshold(self) -> None:
        """Require one threshold. `check` can't, since rules from mined itemsets need none."""
        given = self.given(THRESHOLDS)
        if len(given) > 1:
            raise UserError(f"give exactly one of {' and '.join(given)}: each sets the least count")
        if not given:
            raise UserError(
                "give exactly one of --min-support, --min-count and --top-k; "
                "if unsure, try --top-k 100 --min-length 2, or the job `rules`, which needs none"
            )

    @property
    def needs_second_pass(self) -> bool:
        """Whether the itemsets get values, or counts in two groups."""
        return self.price is not None or self.compare is not None

    @property
    def order(self) -> str | None:
        """The column that the result is sorted by."""
        return self.sort or (None if self.compare is None else "p_difference")

    def require_sorted_column(self) -> None:
        """Refuse to sort by a column that a job on baskets won't have."""
        needed = {"value": self.price, "p_difference": self.compare}
        if self.sort in needed and needed[self.sort] is None:
            raise UserError(f"--sort {self.sort} needs {SALES_ORDERS[self.sort]}")

    def count_among(self, transactions: int) -> int:
        """The least count that --min-count or --min-support allows."""
        return self.min_count or ceil(exact("--min-support", self.min_support or 0) * transactions)
